"""Proportional priorities for a replay (Schaul et al. 2016), in a sum tree for each seed."""

import torch
from torch import Tensor

from rlrun.base.state import Stateful
from rlrun.ops.rows import pick

_FAN_OUT = 16  # a wide, shallow tree needs few tensor operations
_FLOOR = 1e-6  # keeps a row with no error from never being drawn again


class Priorities(Stateful):
    def __init__(self, seeds: int, capacity: int, alpha: float, device: torch.device) -> None:
        self._alpha = alpha
        groups = [-(-capacity // _FAN_OUT)]
        while groups[-1] > 1:
            groups.append(-(-groups[-1] // _FAN_OUT))
        # All levels lie in one tensor of sibling groups: the leaves first, the top group last.
        self._starts = [sum(groups[:level]) for level in range(len(groups))]
        self.tree = torch.zeros(seeds, sum(groups), _FAN_OUT, device=device)
        self.highest = torch.ones(seeds, 1, device=device)

    def choose(self, uniform: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        """Draw a row from each equal slice of the total; return them with importance weights."""
        count = uniform.shape[1]
        share = ((torch.arange(count, device=uniform.device) + uniform) / count).float()
        mass = share[..., None] * self.tree[:, -1:].sum(-1, keepdim=True)
        node = torch.zeros_like(uniform, dtype=torch.int64)
        for start in reversed(self._starts):
            sums = pick(self.tree, node + start).cumsum(-1)
            # Rounding must not carry the search past the last child that has any mass.
            mass = torch.minimum(mass, sums[..., -1:] * (1 - 1e-6))
            passed = sums[..., :-1] <= mass
            mass = mass - (sums[..., :-1] * passed).amax(-1, keepdim=True)
            node = node * _FAN_OUT + passed.sum(-1)
        log_priority = pick(self.tree.flatten(1), node).log()
        # (N P)^-beta over its maximum in the batch; N and the total priority cancel.
        return node, (beta * (log_priority.amin(1, keepdim=True) - log_priority)).exp()

    def update(self, rows: Tensor, error: Tensor) -> None:
        priority = (self._alpha * (error.abs() + _FLOOR).log()).exp()
        # A diverged seed must still give valid rows, or it would stop the whole stack.
        priority = torch.where(priority < 1e20, priority, 1)
        self.highest.copy_(torch.maximum(self.highest, priority.amax(1, keepdim=True)))
        self._set(rows, priority)

    def admit(self, rows: Tensor) -> None:
        """Give new rows the highest priority so far, so that each is soon replayed."""
        self._set(rows, self.highest.expand(rows.shape))

    def drop(self, rows: Tensor) -> None:
        """Never draw these rows again, until they are admitted anew."""
        self._set(rows, torch.zeros_like(self.highest).expand(rows.shape))

    def _set(self, nodes: Tensor, values: Tensor) -> None:
        for start in self._starts:
            self.tree.flatten(1).scatter_(1, nodes + start * _FAN_OUT, values)
            nodes = nodes // _FAN_OUT
            values = pick(self.tree, nodes + start).sum(-1)  # summed afresh, so no error builds up
