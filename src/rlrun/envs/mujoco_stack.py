"""MuJoCo tasks stepped in one call for all envs, through `mujoco.batch`."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from rlrun.base.experience import Array
from rlrun.envs.instability import UNSTABLE, unstable_counters
from rlrun.envs.making import make_env
from rlrun.envs.mujoco_tasks import RULES
from rlrun.envs.spaces import ActionCodec
from rlrun.envs.stack import EnvStack, Failure, Task

_EVERY = slice(None)


class MujocoStack(EnvStack):
    def __init__(self, task: Task, seeds: Sequence[int], width: int, evaluation: bool) -> None:
        super().__init__(task, seeds, width, evaluation)
        template: Any = make_env(task.settings)[0].unwrapped
        rules = RULES[task.settings.id]
        self._batch = Batch(template.model, len(seeds) * width, 1, rules.needs_contact_forces)
        self._rules = rules(self._batch, template.dt)
        self._template = template
        self._codec = ActionCodec(template.action_space)
        self._ctrl = self._batch.bind("ctrl")
        self._unstable = unstable_counters(self._batch.warning[..., 1])
        self._flat_obs = self.obs.reshape(self._batch.nsim, -1)
        self.physics = self._batch.state.reshape(len(seeds), width, -1, copy=False)
        self.position = np.zeros((len(seeds), width))
        flat = (self.position, self.reward, self.terminated)
        self._position, self._reward, self._terminated = (each.reshape(-1) for each in flat)

    def _reset(self, slot: int, seed: int) -> None:
        rules, template, rng = self._rules, self._template, np.random.default_rng(seed)
        noise, model = rules.reset_noise, template.model
        # Without this reset, the solver's warm start would leak in from the last episode.
        self._batch.reset([slot], stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        rules.qpos[slot] = template.init_qpos + rng.uniform(-noise, noise, model.nq)
        if rules.normal_velocity_noise:
            rules.qvel[slot] = template.init_qvel + noise * rng.standard_normal(model.nv)
        else:
            rules.qvel[slot] = template.init_qvel + rng.uniform(-noise, noise, model.nv)
        self._batch.forward([slot])
        rules.forces[slot] = 0
        rules.observe(slot, self._flat_obs[slot])
        self._position[slot] = rules.position()[slot]

    def _advance(self, actions: Array) -> None:
        rules, slots = self._rules, self._slots
        action = self._codec.decode(actions)
        self._ctrl[...] = action
        try:
            self._batch.step(
                None if len(slots) == len(action) else slots, self._template.frame_skip
            )
        except SimulationError as error:
            for slot in error.ids.tolist():
                cause = f"MuJoCo raised: {self._batch.error(slot)}"
                self.fail(slot // self._width, Failure("failed", cause))
        if rules.needs_contact_forces:
            rules.measure_forces(slots, self._template.data)
        position = rules.position()
        velocity = (position - self._position) / rules.dt
        self._position[...] = position
        self._reward[...], self._terminated[...] = rules.score(velocity, action)
        rules.observe(_EVERY, self._flat_obs)
        np.greater_equal(self.lengths, (self._task.spaces.time_limit or np.inf) - 1, self.truncated)
        if np.count_nonzero(self._unstable):
            for slot in set(slots).intersection(np.flatnonzero(self._unstable.any(1)).tolist()):
                self.fail(slot // self._width, UNSTABLE)
