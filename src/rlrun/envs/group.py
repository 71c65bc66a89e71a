"""The Gymnasium envs that one process steps, one after another."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlrun.base.errors import describe
from rlrun.base.experience import Array
from rlrun.base.state import State
from rlrun.envs.instability import UNSTABLE
from rlrun.envs.replayable import ReplayableEnv
from rlrun.envs.spaces import ActionCodec
from rlrun.envs.stack import Failure, Task

Failures = list[tuple[int, Failure]]  # by slot

_TIMED_STEPS, _TIMED_SECONDS = 30, 0.1  # at most


class Outputs(NamedTuple):
    """What steps write, with a row for each env."""

    obs: Array
    reward: Array
    raw_reward: Array
    terminated: Array
    truncated: Array

    def rows(self, first: int, end: int) -> "Outputs":
        return Outputs(*(each[first:end] for each in self))


class EnvGroup:
    """Holds the envs from slot `first` on, one for each of `seeds`."""

    def __init__(self, task: Task, first: int, seeds: Sequence[int], outputs: Outputs) -> None:
        self.first, self.outputs = first, outputs
        self.envs = [ReplayableEnv(task, *each) for each in zip(outputs.obs, seeds, strict=True)]
        self._codec = ActionCodec(self.envs[0].env.action_space)

    def reset(self, slot: int, seed: int) -> Failures:
        try:
            self.envs[slot - self.first].reset(seed)
        except Exception as error:
            return [(slot, Failure("failed", f"reset raised {describe(error)}"))]
        return []

    def step(self, slots: Sequence[int], actions: Array) -> Failures:
        """`actions` has a row for each env of the group, also for those that are not stepped."""
        decoded = self._codec.decode(actions)
        encoded, size = decoded.tobytes(), decoded.nbytes // len(decoded)
        split, failures = self._codec.split(decoded), []
        _, reward, raw_reward, terminated, truncated = self.outputs
        for slot in slots:
            env = self.envs[row := slot - self.first]
            try:
                result = env.step(split[row], encoded[row * size : (row + 1) * size])
            except Exception as error:
                failures.append((slot, Failure("failed", f"step raised {describe(error)}")))
                continue
            reward[row], raw_reward[row], terminated[row], truncated[row] = result
            if env.counters is not None and np.count_nonzero(env.counters):
                failures.append((slot, UNSTABLE))
        return failures

    def save(self, slot: int) -> State:
        return self.envs[slot - self.first].save()

    def restore(self, slot: int, state: State) -> bool:
        return self.envs[slot - self.first].restore(state, self._codec)

    def forget(self, slot: int) -> None:
        """Abandon the episode under way."""
        self.envs[slot - self.first].logs = []

    def close(self) -> None:
        for each in self.envs:
            each.env.close()


def seconds_a_step(task: Task, outputs: Outputs) -> float:
    """Time a throwaway env under random actions. One that fails counts as quick."""
    group, rng = EnvGroup(task, 0, [0], outputs), np.random.default_rng(0)
    times: list[float] = []
    try:
        failures = group.reset(0, 0)
        while not failures and len(times) < _TIMED_STEPS and sum(times) < _TIMED_SECONDS:
            action = task.spaces.random_action(rng.random((1, task.spaces.action_size)))
            began = time.perf_counter()
            failures = group.step([0], action)
            times.append(time.perf_counter() - began)
            if outputs.terminated[0] or outputs.truncated[0]:
                failures += group.reset(0, len(times))
    finally:
        group.close()
    return 0.0 if failures else float(np.median(times))
