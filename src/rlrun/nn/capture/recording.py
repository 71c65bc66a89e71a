"""Run a function once and note each tensor operation, the backward pass included."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten

# These read only the shape of their tensor argument, so their result is a constant.
_SHAPE_ONLY = frozenset(
    {"ones_like", "zeros_like", "full_like", "empty_like"}
    | {"new_ones", "new_zeros", "new_full", "new_empty", "new_empty_strided"}
)


class CaptureError(RuntimeError):
    """The function does something that a replay could not repeat."""


@dataclass(eq=False)
class Buffer:
    """A block of memory. One whose storage outlives the recording is state or a result."""

    size: int
    storage: Callable[[], torch.UntypedStorage | None]
    external: bool
    constant: bool = False


@dataclass(frozen=True)
class View:
    """Where a tensor lies in its buffer."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass
class Operation:
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    changed: list[View]  # arguments written in place
    results: list[View]

    @property
    def reads(self) -> list[Buffer]:
        return [view.buffer for view in leaves((self.args, list(self.kwargs.values())), View)]

    @property
    def writes(self) -> list[Buffer]:
        return [view.buffer for view in self.changed + self.results]


def leaves(tree: Any, kind: type) -> list[Any]:
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves(branch, kind)]
    return [tree] if isinstance(tree, kind) else []


def map_leaves(function: Callable[[Any], Any], tree: Any, kind: type | tuple[type, ...]) -> Any:
    """Apply `function` to each `kind` inside nested lists, tuples, named tuples and dicts."""
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, dict):
        return {key: map_leaves(function, branch, kind) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return getattr(tree, "_make", type(tree))(map_leaves(function, each, kind) for each in tree)
    return tree


class Recorder(TorchDispatchMode):
    """Notes operations, and on leaving undoes what they did to tensors that existed before."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations: list[Operation] = []
        self._buffers: weakref.WeakKeyDictionary[Any, Buffer] = weakref.WeakKeyDictionary()
        self._undo: list[tuple[torch.Tensor, torch.Tensor]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports torch's compiler, which takes seconds

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        while self._undo:
            tensor, before = self._undo.pop()
            tensor.detach().copy_(before)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        _check_repeatable(func, args)
        if torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        if func is aten.lift_fresh.default:
            func = aten.clone.default  # a literal, which later operations may overwrite
        view_args, view_kwargs = map_leaves(self._view, (args, kwargs), torch.Tensor)
        changed = _written_arguments(func, args, kwargs)
        self._undo += [(each, each.clone()) for each in changed if self._view(each).buffer.external]

        result = func(*args, **kwargs)

        tensors = leaves(result, torch.Tensor)
        fresh = [each for each in tensors if each.untyped_storage() not in self._buffers]
        results = [self._view(each, external=False) for each in fresh]
        operation = Operation(func, view_args, view_kwargs, [*map(self._view, changed)], results)
        if results and (func.overloadpacket.__name__ in _SHAPE_ONLY or not operation.reads):
            value = self._view(result.clone())
            value.buffer.constant = True
            operation = Operation(aten.clone.default, (value,), {}, [], results)
        if operation.writes:  # anything else only makes a view, which needs no replay
            self.operations.append(operation)
        return result

    def _view(self, tensor: torch.Tensor, external: bool = True) -> View:
        storage = tensor.untyped_storage()
        if storage not in self._buffers:
            reference = (lambda: storage) if external else weakref.ref(storage)
            self._buffers[storage] = Buffer(storage.nbytes(), reference, external)
        shape = tuple(tensor.shape)
        # Torch leaves the stride of a length-one axis arbitrary, but numpy picks kernels by it.
        strides, packed = list(tensor.stride()), 1
        for axis in reversed(range(len(shape))):
            if shape[axis] == 1:
                strides[axis] = packed
            packed = max(packed, strides[axis] * shape[axis])
        offset = int(tensor.storage_offset())
        return View(self._buffers[storage], tensor.dtype, offset, shape, tuple(strides))


def _written_arguments(func: Any, args: tuple[Any, ...], kwargs: Any) -> list[torch.Tensor]:
    written = [
        args[position] if position < len(args) else kwargs.get(argument.name)
        for position, argument in enumerate(func._schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    ]
    return leaves(written, torch.Tensor)


def _check_repeatable(func: Any, args: tuple[Any, ...]) -> None:
    if torch.Tag.nondeterministic_seeded in func.tags:
        raise CaptureError(f"{func} draws random numbers: pass noise in as an argument")
    data_dependent = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    if func is aten.index.Tensor:
        reads_values = any(each.dtype == torch.bool for each in leaves(args[1], torch.Tensor))
    else:
        reads_values = not data_dependent.isdisjoint(func.tags)
    if reads_values:
        raise CaptureError(f"{func} lets tensor values steer Python or a shape: use torch.where")
