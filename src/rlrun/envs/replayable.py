"""One Gymnasium env that can be restored, by playing its episode again."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlrun.base.experience import Array
from rlrun.base.state import State, prefixed, under
from rlrun.base.streams import derive
from rlrun.envs.images import write_bytes
from rlrun.envs.instability import unstable_counters
from rlrun.envs.making import as_float, is_stock, make_env
from rlrun.envs.randomness import PrivateRandomness
from rlrun.envs.spaces import ActionCodec, observation_writer
from rlrun.envs.stack import Task

_LONGEST_REPLAY = 100_000  # steps; bounds the memory of an env that never ends


@dataclass
class _Log:
    """Enough to play an episode again, and to tell whether it then went the same way."""

    seed: int
    actions: bytearray = field(default_factory=bytearray)
    length: int = 0
    reward: float = 0.0  # the sum that the learner saw
    last_obs: Array | None = None

    def save(self) -> State:
        return {
            "seed": np.array(self.seed),
            "actions": np.frombuffer(bytes(self.actions), np.uint8),
            "length": np.array(self.length),
            "reward": np.array(self.reward),
            "last_obs": np.asarray(self.last_obs),
        }

    @classmethod
    def load(cls, state: Mapping[str, Array]) -> "_Log":
        seed, length, reward = (state[name].item() for name in ("seed", "length", "reward"))
        return cls(seed, bytearray(state["actions"]), length, reward, state["last_obs"])


class ReplayableEnv:
    """One env, with the logs of its current episode and of the one before."""

    def __init__(self, task: Task, obs: Array, seed: int) -> None:
        self.randomness = None if is_stock(task.settings) else PrivateRandomness()
        if self.randomness:  # what a constructor draws is the same for all of a seed's envs
            self.randomness.seed(derive(seed, "construction"))
        self.env, self.tap = make_env(task.settings)
        self.obs = obs
        self.write_obs = observation_writer(self.env.observation_space)[1]
        if task.spaces.byte_image:
            self.write_obs = write_bytes
        self.logs: list[_Log] = []
        data, mujoco = getattr(self.env.unwrapped, "data", None), sys.modules.get("mujoco")
        self.data = data if mujoco and isinstance(data, mujoco.MjData) else None
        self.counters = None if self.data is None else unstable_counters(self.data.warning.number)

    def reset(self, seed: int) -> None:
        base = self.env.unwrapped
        if type(base).__module__ == "gymnasium.envs.box2d.bipedal_walker":
            # Its physics world would otherwise carry contacts over from the episode before.
            type(base).__init__(
                base, *vars(base)["_ezpickle_args"], **vars(base)["_ezpickle_kwargs"]
            )
        if self.randomness:
            self.randomness.seed(seed, base)
        self.write_obs(self.env.reset(seed=seed)[0], self.obs)
        self.logs = [*self.logs[-1:], _Log(seed)]

    def step(self, action: Any, encoded: bytes) -> tuple[float, float, bool, bool]:
        """Return the learner's reward, the task's own, and the two flags."""
        if self.randomness:
            self.randomness.activate()
        if self.tap:
            self.tap.total = 0.0
        obs, reward, terminated, truncated, _ = self.env.step(action)
        self.write_obs(obs, self.obs)
        if type(reward) is not float:
            reward = as_float(reward)
        log = self.logs[-1]
        log.length += 1
        log.reward += reward
        if log.length <= _LONGEST_REPLAY:
            log.actions += encoded
        if terminated or truncated:
            log.last_obs = self.obs.copy()
        return reward, self.tap.total if self.tap else reward, bool(terminated), bool(truncated)

    def save(self) -> State:
        state: State = {}
        for age, log in enumerate(reversed(self.logs)):
            state |= prefixed(str(age), log.save() | ({} if age else {"last_obs": self.obs}))
        return state

    def restore(self, state: Mapping[str, Array], codec: ActionCodec) -> bool:
        """Replay the last two episodes: the first exposes state that outlives a reset."""
        logs = [_Log.load(saved) for age in "10" if (saved := under(age, state))]
        try:
            same = [self._replay(log, codec) for log in logs]
        except Exception:  # actions that were legal the first time may not be now
            return False
        return all(same)

    def _replay(self, log: _Log, codec: ActionCodec) -> bool:
        if log.length > _LONGEST_REPLAY:
            return False
        self.reset(log.seed)
        rows = np.frombuffer(log.actions, self.env.action_space.dtype).reshape(-1, codec.size)
        for row, action in zip(rows, codec.split(rows.copy()), strict=True):
            if self.logs[-1].last_obs is not None:  # it ended sooner this time
                return False
            self.step(action, row.tobytes())
        return self.logs[-1].reward == log.reward and np.array_equal(self.obs, log.last_obs)  # type: ignore[arg-type]
