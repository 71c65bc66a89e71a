"""What a CPU replay consists of: calls into a library, and elementwise steps that may be fused."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np
import torch

from rlrun.base.experience import Array

Call = Callable[[], object]

BFLOAT16 = np.dtype("V2")  # numpy has no such type, so these arrays only say where it lies


class Elementwise(NamedTuple):
    """`out` is computed element by element from operands that broadcast to its shape.

    "gate" is the third operand where the first exceeds the second, and elsewhere zero.
    """

    function: np.ufunc | Literal["copy", "where", "gate"]
    operands: tuple[Array, ...]
    out: Array


Step = Call | Elementwise


def as_array(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(BFLOAT16)
    return tensor.numpy()


def as_tensor(array: Array) -> torch.Tensor:
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def unfused(step: Step) -> list[Call]:
    """The step as calls with all their arguments bound."""
    if not isinstance(step, Elementwise):
        return [step]
    function, operands, out = step
    if function == "where":
        condition, chosen, otherwise = operands
        fill = partial(out.__setitem__, ..., otherwise)
        return [fill, partial(np.copyto, out, chosen, "unsafe", condition)]
    if function == "gate":  # as integers, since zero times an infinite float would be NaN
        bits, passed = (each.view(f"i{out.itemsize}") for each in (out, operands[2]))
        return [partial(np.greater, *operands[:2], bits), partial(np.multiply, bits, passed, bits)]
    if function == "copy":
        if BFLOAT16 in (out.dtype, operands[0].dtype):
            return [partial(as_tensor(out).copy_, as_tensor(operands[0]))]
        return [partial(out.__setitem__, ..., *operands)]
    if function in (np.minimum, np.maximum):  # these deprecate a positional `out`
        return [partial(function, *(_spread(each, out) for each in operands), out=out)]
    return [partial(function, *operands, out)]


_full = lru_cache(np.full)  # the parts of a CNN's batch would each get zeros of their own


def _spread(operand: Array, out: Array) -> Array:
    """A constant in long rows: numpy vectorises minimum and maximum only between whole arrays."""
    if operand.ndim or operand.base is not None:  # a view of a tensor, which may change
        return operand
    return _full(out.shape[1:] if out.size > 4096 else out.shape, operand.item(), operand.dtype)
