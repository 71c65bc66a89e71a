"""Any Gymnasium env, stepped in this process or, if it is slow and cores are spare, in several."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from rlrun.base.experience import Array
from rlrun.base.state import State, prefixed, under
from rlrun.envs.group import EnvGroup, Failures, Outputs
from rlrun.envs.hosts import RemoteGroup, hosts_worth_using
from rlrun.envs.stack import EnvStack, Task


class GymnasiumStack(EnvStack):
    def __init__(self, task: Task, seeds: Sequence[int], width: int, evaluation: bool) -> None:
        super().__init__(task, seeds, width, evaluation)
        if task.spaces.byte_image:
            self.obs = np.zeros(self.obs.shape, np.uint8)
        self._raw_reward = np.zeros_like(self.reward)
        arrays = (self.obs, self.reward, self._raw_reward, self.terminated, self.truncated)
        outputs = Outputs(*(each.reshape(-1, *each.shape[2:]) for each in arrays))
        owners = [seed for seed in seeds for _ in range(width)]
        hosts = hosts_worth_using(task, outputs)
        cuts = [-(-len(owners) * part // (len(hosts) + 1)) for part in range(len(hosts) + 2)]
        own, *others = [
            (task, first, owners[first:end], outputs.rows(first, end))
            for first, end in pairwise(cuts)
        ]
        self._own = EnvGroup(*own)
        self._remote = [RemoteGroup(host, *each) for host, each in zip(hosts, others, strict=True)]
        self._groups: list[EnvGroup | RemoteGroup] = [self._own, *self._remote]
        self._group_of = [group for group in self._groups for _ in group.outputs.obs]
        self._loaded: dict[int, State] = {}

    def save(self, index: int) -> State:
        state = super().save(index)
        for number, slot in enumerate(self._slots_of(index)):
            state |= prefixed(f"env{number}", self._group_of[slot].save(slot))
        return state

    def load(self, index: int, state: Mapping[str, Array]) -> None:
        super().load(index, state)
        for number, slot in enumerate(self._slots_of(index)):
            self._loaded[slot] = under(f"env{number}", state)

    def resume(self, index: int) -> bool:
        super().resume(index)
        slots = self._slots_of(index)
        exact = [self._group_of[slot].restore(slot, self._loaded.pop(slot)) for slot in slots]
        for slot in () if all(exact) else slots:
            self._group_of[slot].forget(slot)
        return all(exact)

    def close(self) -> None:
        for group in self._groups:
            group.close()

    def _reset(self, slot: int, seed: int) -> None:
        self._fail_all(self._group_of[slot].reset(slot, seed))

    def _advance(self, actions: Array) -> None:
        if not self._remote:
            self._fail_all(self._own.step(self._slots, actions))
            return
        for group in self._remote:
            group.begin_step(*self._share_of(group, actions))
        failures = self._own.step(*self._share_of(self._own, actions))
        self._fail_all(failures + [each for group in self._remote for each in group.end_step()])

    def _share_of(self, group: EnvGroup | RemoteGroup, actions: Array) -> tuple[list[int], Array]:
        first, end, active = group.first, group.first + len(group.outputs.obs), self._slots
        return active[bisect_left(active, first) : bisect_left(active, end)], actions[first:end]

    def _fail_all(self, failures: Failures) -> None:
        for slot, failure in failures:
            self.fail(slot // self._width, failure)

    def _slots_of(self, index: int) -> range:
        return range(index * self._width, (index + 1) * self._width)
