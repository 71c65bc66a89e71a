"""Selection and statistics over the rows of [seed, row, ...] tensors, seed by seed."""

import torch
from torch import Tensor


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """Take from each seed its own `rows`, which is shaped [seed, ...]."""
    seeds, count = values.shape[:2]
    starts = torch.arange(0, seeds * count, count, device=rows.device)
    flat_rows = (rows.flatten(1) + starts[:, None]).flatten()
    return values.flatten(0, 1).index_select(0, flat_rows).view(*rows.shape, *values.shape[2:])


def variance(values: Tensor) -> Tensor:
    return (values - values.mean(1, keepdim=True)).square().mean(1)


def standardize(values: Tensor) -> Tensor:
    """Subtract the mean and divide by the sample deviation. A single row is left as it is."""
    count = values.shape[1]
    if count == 1:
        return values
    centred = values - values.mean(1, keepdim=True)
    return centred / ((centred.square().sum(1, keepdim=True) / (count - 1)).sqrt() + 1e-8)


def explained_variance(prediction: Tensor, target: Tensor) -> Tensor:
    """1 for a perfect prediction, 0 for one no better than a constant or if the target is one."""
    spread = variance(target)
    return torch.where(spread > 1e-12, 1 - variance(target - prediction) / spread, 0)
