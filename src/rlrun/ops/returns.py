"""Returns and advantages of unrolls shaped [seed, time, env]."""

import torch
from torch import Tensor


def discounted_sums(values: Tensor, decay: Tensor) -> Tensor:
    """Solve sums[t] = values[t] + decay[t] * sums[t + 1], with nothing after the last step.

    Each pass doubles the horizon, so 2048 steps take 11 passes and not 2048.
    """
    sums, decay = values.clone(), decay.clone()
    span = 1
    while span < values.shape[1]:
        sums[:, :-span].add_(decay[:, :-span] * sums[:, span:])
        decay[:, :-span].copy_(decay[:, :-span] * decay[:, span:])
        span *= 2
    return sums


def generalized_advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """Termination stops the bootstrap; either ending cuts the trace."""
    errors = reward + gamma * torch.where(terminated, 0, next_value) - value
    continues = (~(terminated | truncated)).to(errors.dtype)
    return discounted_sums(errors, gamma * gae_lambda * continues)


def n_step_return(
    reward: Tensor, terminated: Tensor, follows: Tensor, gamma: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Sum rewards along the last axis for as long as each step `follows` from the one before.

    Returns the sum, the discount of the value to bootstrap from, and the number of further steps
    that were used. `terminated` and `follows` are 0 or 1; `follows[..., 0]` is not read.
    """
    total = reward[..., 0]
    discount = gamma * (1 - terminated[..., 0])
    going, further = torch.ones_like(total), torch.zeros_like(total)
    for step in range(1, reward.shape[-1]):
        going = going * follows[..., step]
        total = total + going * discount * reward[..., step]
        discount = torch.where(going > 0, discount * gamma * (1 - terminated[..., step]), discount)
        further = further + going
    return total, discount, further
