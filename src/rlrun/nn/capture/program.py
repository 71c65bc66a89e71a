"""Turn a recording into calls on fixed CPU buffers."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

import torch

from rlrun.nn.capture.kernels import Call, numpy_calls
from rlrun.nn.capture.recording import Buffer, Operation, View, leaves, map_leaves

Memory = dict[Buffer, torch.UntypedStorage]


class Program:
    """The recorded operations, less those that are unused or always give the same value."""

    def __init__(self, operations: list[Operation]) -> None:
        buffers = {buffer for each in operations for buffer in each.reads + each.writes}
        memory = {each: storage for each in buffers if (storage := each.storage()) is not None}
        operations = _without_unused(operations, set(memory))
        operations = _without_constant(operations, memory)
        _share_scratch(operations, memory)
        self.calls = [call for each in operations for call in _calls(each, memory)]

    def replay(self) -> None:
        for call in self.calls:
            call()


def _without_unused(operations: list[Operation], needed: set[Buffer]) -> list[Operation]:
    kept = []
    for operation in reversed(operations):
        if not needed.isdisjoint(operation.writes):
            needed.update(operation.reads)
            kept.append(operation)
    return kept[::-1]


def _without_constant(operations: list[Operation], memory: Memory) -> list[Operation]:
    """Run now what depends on constants alone, and return the rest."""
    writers = Counter(buffer for each in operations for buffer in each.writes)
    rest = []
    for operation in operations:
        private = all(writers[each] == 1 and each not in memory for each in operation.writes)
        if private and all(each.constant for each in operation.reads):
            for buffer in operation.writes:
                buffer.constant = True
                memory[buffer] = _allocate(buffer)
            for call in _calls(operation, memory):
                call()
        else:
            rest.append(operation)
    return rest


def _share_scratch(operations: list[Operation], memory: Memory) -> None:
    """Give each temporary the memory freed most recently, which is likely still in the cache."""
    last_use = {
        buffer: operation
        for operation in operations
        for buffer in operation.reads + operation.writes
        if buffer not in memory
    }
    free: dict[int, list[torch.UntypedStorage]] = defaultdict(list)
    for operation in operations:
        for buffer in operation.writes:
            if buffer not in memory:
                spare = free[buffer.size]
                memory[buffer] = spare.pop() if spare else _allocate(buffer)
        for buffer in dict.fromkeys(operation.reads + operation.writes):
            if last_use.get(buffer) is operation:
                free[buffer.size].append(memory[buffer])


def _allocate(buffer: Buffer) -> torch.UntypedStorage:
    return torch.empty(buffer.size, dtype=torch.uint8).untyped_storage()


def _calls(operation: Operation, memory: Memory) -> list[Call]:
    def tensor(view: View) -> torch.Tensor:
        empty = torch.empty(0, dtype=view.dtype)
        return empty.set_(memory[view.buffer], view.offset, view.shape, view.strides)

    args, kwargs, changed, results = map_leaves(
        tensor, (operation.args, operation.kwargs, operation.changed, operation.results), View
    )
    if len(changed + results) == 1 and "out" not in kwargs:
        arrays, options = map_leaves(torch.Tensor.numpy, (args, kwargs), torch.Tensor)
        name = operation.function.overloadpacket.__name__.rstrip("_")
        calls = numpy_calls(name, (changed + results)[0].numpy(), arrays, options)
        if calls is not None:
            return calls
    return [partial(_run_in_torch, partial(operation.function, *args, **kwargs), results)]


def _run_in_torch(function: Any, results: list[torch.Tensor]) -> None:
    values = leaves(function(), torch.Tensor)
    for result, value in zip(results, values[len(values) - len(results) :], strict=True):
        result.copy_(value)
