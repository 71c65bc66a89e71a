"""Transpose the memory of temporaries that would otherwise be read across their rows.

A second derivative, as in TRPO, adds transposed products to plain ones. A matrix product reads
and writes either layout at full speed, but elementwise work on a mix is several times slower.
"""

from collections import defaultdict
from dataclasses import replace

import torch

from rlrun.nn.capture.recording import Buffer, Operation, View, leaves, map_leaves


def straighten(operations: list[Operation], temporaries: set[Buffer]) -> list[Operation]:
    # For each use of a buffer: whether it lies by columns, or None if it is no whole matrix stack.
    uses: dict[Buffer, set[bool | None]] = defaultdict(set)
    shapes: dict[Buffer, set[tuple[int, ...]]] = defaultdict(set)  # of a matrix, as it lies
    for operation in operations:
        views = leaves([operation.args, [*operation.kwargs.values()], operation.results], View)
        for view in views:
            by_columns = _lies_by_columns(view)
            shapes[view.buffer].add(view.shape[:0:-1] if by_columns else view.shape[1:])
            if by_columns is None or operation.function is not torch.ops.aten.bmm.default:
                uses[view.buffer].add(by_columns)
    turned = {each for each in temporaries if uses[each] == {True} and len(shapes[each]) == 1}

    def turn(view: View) -> View:
        if view.buffer not in turned:
            return view
        _, rows, columns = view.shape
        strides = (columns, 1) if _lies_by_columns(view) else (1, rows)
        return replace(view, strides=(rows * columns, *strides))

    return [Operation(**map_leaves(turn, vars(each), View)) for each in operations]


def _lies_by_columns(view: View) -> bool | None:
    if len(view.shape) != 3 or view.offset or 1 in view.shape[1:]:
        return None
    seeds, rows, columns = view.shape
    if seeds * rows * columns * view.dtype.itemsize != view.buffer.size:
        return None
    size = rows * columns
    return {(size, 1, rows): True, (size, columns, 1): False}.get(view.strides)  # type: ignore[arg-type]
