"""The numpy steps that stand for torch operations in a CPU replay.

numpy costs a third of torch's overhead for each call, and multiplies a stack one matrix at a
time, so a seed's bits do not depend on the stack's size. An operation with no entry here, or
whose entry returns None, is replayed by torch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from rlrun.base.experience import Array
from rlrun.nn.capture.recording import leaves
from rlrun.nn.capture.steps import BFLOAT16, Elementwise, Step, as_tensor

Steps = list[Step] | None
Operand = Array | float

_SHORT_AXIS = 6  # up to here, a pass for each entry beats numpy's reduction


def numpy_steps(name: str, out: Array, args: Sequence[Any], kwargs: dict[str, Any]) -> Steps:
    arrays = leaves([out, args], np.ndarray)
    if not all(each.size for each in arrays):
        return None
    has_bfloat16 = any(each.dtype == BFLOAT16 for each in arrays)
    kernel = (_BFLOAT16_KERNELS if has_bfloat16 else _KERNELS).get(name)
    return None if kernel is None else kernel(out, *args, **kwargs)


def _arrays(operands: Sequence[Operand], dtype: Any) -> tuple[Array, ...]:
    """Convert Python numbers once here, and not at each call."""
    return tuple(
        each if isinstance(each, np.ndarray) else np.array(each, dtype) for each in operands
    )


def _ufunc(function: np.ufunc, out: Array, *operands: Operand) -> Step:
    dtype = out.dtype if out.dtype.kind == "f" else np.result_type(*operands)
    return Elementwise(function, _arrays(operands, dtype), out)


def _elementwise(function: np.ufunc) -> Callable[..., Steps]:
    def kernel(out: Array, *operands: Operand, **options: Any) -> Steps:
        plain = len(operands) == function.nin and options in ({}, {"alpha": 1})
        if not plain:
            return None
        if function.nin == 1 and out.dtype.kind == "f" != np.result_type(*operands).kind:
            return [_assign(out, *operands), _ufunc(function, out, out)]  # as torch does
        return [_ufunc(function, out, *operands)]

    return kernel


def _assign(out: Array, source: Operand) -> Step:
    return Elementwise("copy", _arrays([source], out.dtype), out)


def _clone(out: Array, source: Array, **_: Any) -> Steps:
    return [_assign(out, source)]


def _copy(out: Array, _: Array, source: Operand, *__: Any) -> Steps:
    return [_assign(out, source)]


def _reverse_subtract(out: Array, right: Array, left: Operand, alpha: float = 1) -> Steps:
    return [_ufunc(np.subtract, out, left, right)] if alpha == 1 else None


def _power(out: Array, base: Operand, exponent: Operand) -> Steps:
    if isinstance(exponent, np.ndarray) or exponent not in (1, 2):
        return [_ufunc(np.power, out, base, exponent)]
    return [_assign(out, base) if exponent == 1 else _ufunc(np.square, out, base)]


def _clamp(
    out: Array, values: Array, low: Operand | None = None, high: Operand | None = None
) -> Steps:
    steps = []
    for function, bound in ((np.maximum, low), (np.minimum, high)):
        if bound is not None:
            steps.append(_ufunc(function, out, values, bound))
            values = out
    return steps


def _where(out: Array, condition: Array, chosen: Operand, otherwise: Operand) -> Steps:
    return [Elementwise("where", (condition, *_arrays([chosen, otherwise], out.dtype)), out)]


def _tanh_backward(out: Array, gradient: Array, result: Array) -> Steps:
    return [
        _ufunc(np.square, out, result),
        _ufunc(np.subtract, out, 1, out),
        _ufunc(np.multiply, out, out, gradient),
    ]


def _relu_backward(out: Array, gradient: Array, result: Array, threshold: float) -> Steps:
    return [Elementwise("gate", _arrays([result, threshold, gradient], out.dtype), out)]


def _matmul(out: Array, left: Array, right: Array) -> list[Step]:
    if left.shape[-1] == 1:  # an outer product, for which matmul has no fast loop
        return [_ufunc(np.multiply, out, left, right)]
    return [partial(np.matmul, left, right, out)]


def _bfloat16_matmul(out: Array, left: Array, right: Array) -> Steps:
    matrices = zip(*map(as_tensor, (out, left, right)), strict=True)
    return [partial(torch.mm, *operands, out=result) for result, *operands in matrices]


def _affine(out: Array, bias: Array, left: Array, right: Array, **scales: float) -> Steps:
    if scales or np.shares_memory(out, bias):
        return None
    return [*_matmul(out, left, right), _ufunc(np.add, out, out, bias)]


def _reduce(function: np.ufunc, out: Array, values: Array, axes: Any, keep: bool) -> list[Step]:
    if not values.ndim:
        return [_assign(out, values)]
    axes = tuple(sorted(axis % values.ndim for axis in axes)) if axes else (*range(values.ndim),)
    kept = out if keep else np.expand_dims(out, axes)
    long_axes = [axis for axis in axes if values.shape[axis] > 1]
    if not long_axes:
        return [_assign(kept, values)]
    axis, last = long_axes[0], values.ndim - 1
    if len(long_axes) == 1 and axis > 0 and values.ndim > 2 and values.dtype == out.dtype:
        length = values.shape[axis]
        summing = function is np.add and out.dtype == np.float32
        if summing and axis == last - 1:
            return _matmul(kept, np.ones((1, length), out.dtype), values)
        if summing and axis == last == 2:
            return _matmul(kept, values, np.ones((length, 1), out.dtype))
        if length <= _SHORT_AXIS:
            first, second, *others = np.split(values, length, axis)
            rest = [_ufunc(function, kept, kept, each) for each in others]
            return [_ufunc(function, kept, first, second), *rest]
    return [partial(function.reduce, values, axes, out.dtype, kept, keepdims=True)]


def _sum(out: Array, values: Array, axes: Any = None, keep: bool = False, **_: Any) -> list[Step]:
    return _reduce(np.add, out, values, axes, keep)


def _mean(out: Array, values: Array, *args: Any, **options: Any) -> Steps:
    count = values.size // out.size
    return [*_sum(out, values, *args, **options), _ufunc(np.divide, out, out, count)]


def _extreme(
    function: np.ufunc, out: Array, values: Array, axes: Any = None, keep: Any = False
) -> Steps:
    return _reduce(function, out, values, axes, keep)


def _argmax(out: Array, values: Array, axis: int | None = None, keep: bool = False) -> Steps:
    return [partial(values.argmax, axis, out, keepdims=keep)]


def _concatenate(out: Array, parts: list[Array], axis: int = 0) -> Steps:
    ends = np.cumsum([each.shape[axis] for each in parts])
    return [*map(_assign, np.split(out, ends[:-1], axis), parts)]


def _stack(out: Array, parts: list[Array], axis: int = 0) -> Steps:
    return _concatenate(out, [np.expand_dims(each, axis) for each in parts], axis)


def _index_select(out: Array, values: Array, axis: int, indices: Array) -> Steps:
    return [partial(values.take, indices, axis, out, "clip")]  # "raise" would buffer the result


_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative,
    "abs": np.absolute, "sgn": np.sign, "sign": np.sign, "reciprocal": np.reciprocal,
    "remainder": np.remainder, "floor_divide": np.floor_divide,
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "tanh": np.tanh,
    "minimum": np.minimum, "maximum": np.maximum,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal,
    "gt": np.greater, "ge": np.greater_equal,
    "logical_and": np.logical_and, "logical_or": np.logical_or, "logical_not": np.logical_not,
    "bitwise_and": np.bitwise_and, "bitwise_or": np.bitwise_or, "bitwise_not": np.invert,
}  # fmt: skip

_KERNELS: dict[str, Callable[..., Steps]] = {
    **{name: _elementwise(function) for name, function in _UFUNCS.items()},
    "clone": _clone,
    "_to_copy": _clone,
    "copy": _copy,
    "rsub": _reverse_subtract,
    "pow": _power,
    "clamp": _clamp,
    "relu": lambda out, values: _clamp(out, values, 0),
    "where": _where,
    "masked_fill": lambda out, values, mask, fill: _where(out, mask, fill, values),
    "tanh_backward": _tanh_backward,
    "threshold_backward": _relu_backward,
    "bmm": _matmul,
    "baddbmm": _affine,
    "sum": _sum,
    "mean": _mean,
    "amax": partial(_extreme, np.maximum),
    "amin": partial(_extreme, np.minimum),
    "argmax": _argmax,
    "cat": _concatenate,
    "stack": _stack,
    "index_select": _index_select,
    "fill": lambda out, _, value: [_assign(out, value)],
}
_BFLOAT16_KERNELS: dict[str, Callable[..., Steps]] = {"_to_copy": _clone, "bmm": _bfloat16_matmul}
