"""Losses, row by row. The caller averages them within a seed."""

import torch
from torch import Tensor


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """min(ratio * advantage, clip(ratio) * advantage), to be maximised."""
    plain = ratio * advantage
    clipped = ratio.detach().clamp(1 - clip, 1 + clip) * advantage  # binds only where it is flat
    return torch.where(clipped < plain, clipped, plain)


def value_error(value: Tensor, target: Tensor, old_value: Tensor, clip: float | None) -> Tensor:
    """The squared error or, with `clip`, the worse of it and that of a value held near the old."""
    error = value - target
    if clip is None:
        return error * error
    clipped_error = old_value + (value - old_value).clamp(-clip, clip) - target
    return torch.maximum(error * error, clipped_error * clipped_error)


def huber(error: Tensor) -> Tensor:
    """Half the square within 1 of zero, and linear beyond."""
    slope = error.detach().clamp(-1, 1)
    return slope * (error - 0.5 * slope)
