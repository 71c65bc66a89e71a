"""MuJoCo tasks stepped in one call for all envs, through `mujoco.batch`."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError

from rlrun.base import cores
from rlrun.base.experience import Array
from rlrun.envs.instability import UNSTABLE, unstable_counters
from rlrun.envs.making import make_env
from rlrun.envs.mujoco_pairs import with_listed_pairs
from rlrun.envs.mujoco_tasks import RULES
from rlrun.envs.spaces import ActionCodec
from rlrun.envs.stack import EnvStack, Failure, Task
from rlrun.nn.capture import Captured

_EVERY = slice(None)
_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value
_SIMULATIONS_A_THREAD = 2  # at least; waking a thread takes as long as a small model's step


class MujocoStack(EnvStack):
    def __init__(self, task: Task, seeds: Sequence[int], width: int, evaluation: bool) -> None:
        super().__init__(task, seeds, width, evaluation)
        template: Any = make_env(task.settings)[0].unwrapped
        rules, count = RULES[task.settings.id], len(seeds) * width
        threads = max(1, min(cores.count(), count // _SIMULATIONS_A_THREAD))
        model = with_listed_pairs(template.fullpath)
        self._scratch = mujoco.MjData(model)
        self._batch = Batch(model, count, threads, rules.reads_derived_fields)
        self._rules = rules(self._batch)
        self._template = template
        self._codec = ActionCodec(template.action_space)
        self._ctrl, self._qpos, self._qvel = map(self._batch.bind, ("ctrl", "qpos", "qvel"))
        self._unstable = unstable_counters(self._batch.warning[..., 1])
        self.physics = self._batch.state.reshape(len(seeds), width, -1, copy=False)
        self.position = np.zeros((len(seeds), width))
        self._new_position = np.zeros(count)
        self._observe = Captured(lambda: torch.cat(self._rules.observe(), 1))
        outcome = (self.obs, self.reward, self.terminated, self.truncated, self.position)
        views = [torch.from_numpy(each).flatten(0, 1) for each in (*outcome, self.lengths)]
        views += map(torch.from_numpy, (self._new_position, self._ctrl))
        self._conclude = Captured(lambda: self._conclude_step(*views))

    def _reset(self, slot: int, seed: int) -> None:
        rules, template, rng = self._rules, self._template, np.random.default_rng(seed)
        noise, qpos, qvel = rules.reset_noise, template.init_qpos, template.init_qvel
        # Without this reset, the solver's warm start would leak in from the last episode.
        self._batch.reset([slot], stage=_NO_STAGE)
        self._qpos[slot] = qpos + rng.uniform(-noise, noise, len(qpos))
        if rules.normal_velocity_noise:
            self._qvel[slot] = qvel + noise * rng.standard_normal(len(qvel))
        else:
            self._qvel[slot] = qvel + rng.uniform(-noise, noise, len(qvel))
        if rules.reads_derived_fields:
            self._batch.forward([slot])
            rules.forces[slot] = 0
        place = divmod(slot, self._width)
        self.obs[place] = self._observe.numpy()[slot]
        self.position[place] = rules.position(slice(slot, slot + 1))[0]

    def _advance(self, actions: Array) -> None:
        rules, slots = self._rules, self._slots
        self._ctrl[...] = self._codec.decode(actions)
        try:
            self._batch.step(
                None if len(slots) == len(actions) else slots, self._template.frame_skip
            )
        except SimulationError as error:
            for slot in error.ids.tolist():
                cause = f"MuJoCo raised: {self._batch.error(slot)}"
                self.fail(slot // self._width, Failure("failed", cause))
        if rules.reads_derived_fields:
            rules.measure_forces(slots, self._scratch)
        self._new_position[...] = rules.position(_EVERY)
        self._conclude.run()
        if np.count_nonzero(self._unstable):
            for slot in set(slots).intersection(np.flatnonzero(self._unstable.any(1)).tolist()):
                self.fail(slot // self._width, UNSTABLE)

    def _conclude_step(self, *views: torch.Tensor) -> None:
        obs, reward, terminated, truncated, before, lengths, now, ctrl = views
        earned, fell = self._rules.score((now - before) / self._template.dt, ctrl.float())
        reward.copy_(earned)
        terminated.copy_(fell)
        before.copy_(now)
        if limit := self._task.spaces.time_limit:
            truncated.copy_(lengths >= limit - 1)
        obs.copy_(torch.cat(self._rules.observe(), 1))
