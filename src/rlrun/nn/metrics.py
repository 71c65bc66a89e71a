"""Running means of training metrics, kept on the device so that an update never waits."""

import torch
from torch import Tensor

from rlrun.base.experience import Array
from rlrun.base.state import Stateful


class Metrics(Stateful):
    def __init__(self, names: tuple[str, ...], seeds: int, device: torch.device) -> None:
        self.names = names
        self.totals = torch.zeros(seeds, len(names), device=device)
        self.counts = torch.zeros(seeds, len(names), device=device)

    def add(self, active: Tensor | None = None, **values: Tensor) -> None:
        """Count one value for each seed, or for each `active` seed, under each name."""
        for name, value in values.items():
            column = self.names.index(name)
            counted = value.detach() if active is None else torch.where(active, value.detach(), 0)
            self.totals[:, column].add_(counted)
            self.counts[:, column].add_(1 if active is None else active)

    def drain(self) -> tuple[Array, Array]:
        """Return the [seed, metric] means since the last call, and where there was any value."""
        means = (self.totals / self.counts.clamp(min=1)).cpu().numpy()
        counted = (self.counts > 0).cpu().numpy()
        self.totals.zero_()
        self.counts.zero_()
        return means, counted
