"""A ring of transitions for each seed, sampled uniformly, with n-step returns."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.base.experience import Array, Scaling, Spaces, Unroll
from rlrun.base.state import State, Stateful, copy_into
from rlrun.ops.returns import n_step_return
from rlrun.ops.rows import pick


class Sample(NamedTuple):
    """Fields are [seed, row, ...]. The target is `reward + discount * value(next_obs)`."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_obs: Tensor


class Replay(Stateful):
    """Holds raw values and normalises them when sampled, so that old rows never go stale.

    Rows are in time order with the envs interleaved: an env's next step is `num_envs` rows on.
    """

    def __init__(
        self,
        spaces: Spaces,
        seeds: int,
        num_envs: int,
        capacity: int,
        gamma: float,
        n_step: int,
        device: torch.device,
    ) -> None:
        self._num_envs, self._gamma, self._n_step = num_envs, gamma, n_step
        self.capacity = -(-capacity // num_envs) * num_envs
        # obs, action, next_obs, reward, terminated, first
        self._widths = [spaces.obs_size, spaces.action_size, spaces.obs_size, 1, 1, 1]
        self._rows = torch.empty(seeds, self.capacity, sum(self._widths), device=device)
        self._added = torch.zeros((), dtype=torch.int64, device=device)
        self._scalings: dict[str, Scaling[Tensor]] = {}
        self.added = 0

    def add(self, unroll: Unroll) -> None:
        raw = unroll.raw
        flags = [each[..., None] for each in (raw.reward, raw.terminated, unroll.first)]
        rows = np.concatenate([raw.obs, raw.action, raw.next_obs, *flags], -1, dtype=np.float32)
        new = torch.from_numpy(rows.reshape(len(rows), -1, rows.shape[-1]))
        count, start = new.shape[1], self.added % self.capacity
        fits = min(count, self.capacity - start)
        self._rows[:, start : start + fits].copy_(new[:, :fits])
        if fits < count:
            self._rows[:, : count - fits].copy_(new[:, fits:])
        self.added += count
        self._added.fill_(self.added)
        self._keep_scaling("obs", unroll.obs_scaling)
        self._keep_scaling("reward", unroll.reward_scaling)

    def choose(self, uniform: Tensor) -> Tensor:
        """Turn uniform numbers into row indices."""
        return (uniform * self._added.clamp(max=self.capacity)).long()

    def newest(self, count: int) -> Tensor:
        """The indices of the last `count` rows added."""
        back = torch.arange(count, device=self._rows.device)
        rows = (self._added - 1 - back).clamp(min=0) % self.capacity
        return rows.expand(len(self._rows), count)

    def sample(self, rows: Tensor) -> Sample:
        obs, action, next_obs, reward, terminated, first = self._fields(rows)
        if self._n_step == 1:
            reward, follows = self._normalize("reward", reward), first
        else:
            ahead = torch.arange(self._n_step, device=rows.device) * self._num_envs
            written = ahead <= ((self._added - 1 - rows) % self.capacity)[..., None]
            later = (rows[..., None] + ahead * written) % self.capacity
            reward, terminated, first = (each[..., 0] for each in self._fields(later)[3:])
            reward, follows = self._normalize("reward", reward), written * (1 - first)
        total, discount, further = n_step_return(reward, terminated, follows, self._gamma)
        if self._n_step > 1:
            next_obs = self._fields((rows + further.long() * self._num_envs) % self.capacity)[2]
        obs, next_obs = self._normalize("obs", obs), self._normalize("obs", next_obs)
        return Sample(obs, action, total, discount, next_obs)

    def save(self, index: int) -> State:
        return super().save(index) | {"rows": self._rows[index, : self.added].cpu().numpy()}

    def load(self, index: int, state: Mapping[str, Array]) -> None:
        super().load(index, state)
        copy_into(self._rows[index, : self.added], state["rows"])

    def size_in_bytes(self) -> int:
        return super().size_in_bytes() + self._rows.nbytes

    def _fields(self, rows: Tensor) -> tuple[Tensor, ...]:
        return torch.split(pick(self._rows, rows), self._widths, -1)

    def _keep_scaling(self, name: str, scaling: Scaling[Array] | None) -> None:
        if scaling is None:
            return
        if name not in self._scalings:
            shift = self._rows.new_empty(scaling.shift.shape)
            self._scalings[name] = Scaling(shift, torch.empty_like(shift), scaling.clip)
        copy_into(self._scalings[name].shift, scaling.shift)
        copy_into(self._scalings[name].scale, scaling.scale)

    def _normalize(self, name: str, values: Tensor) -> Tensor:
        return self._scalings[name].apply(values) if name in self._scalings else values
