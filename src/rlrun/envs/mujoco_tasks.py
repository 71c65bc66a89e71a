"""The rules of Gymnasium's v5 tasks at their default settings, for all simulations at once.

Tests hold them to Gymnasium bit for bit, so the order and the types of the arithmetic matter.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import mujoco
import numpy as np
from mujoco.batch import Batch

from rlrun.base.experience import Array

Rows = int | slice


class Rules(ABC):
    reset_noise: ClassVar[float]
    normal_velocity_noise: ClassVar[bool] = False
    needs_contact_forces: ClassVar[bool] = False

    def __init__(self, batch: Batch, dt: float) -> None:
        self.batch, self.dt = batch, dt
        self.qpos, self.qvel = batch.bind("qpos"), batch.bind("qvel")
        self.forces = np.zeros((batch.nsim, batch.model.nbody, 6))

    def position(self) -> Array:
        """How far forward each body is; its change over a step is rewarded."""
        return np.asarray(self.qpos[:, 0])

    def observe(self, rows: Rows, out: Array) -> None:
        skipped = self.qpos.shape[1] + self.qvel.shape[1] - out.shape[-1]
        np.concatenate([self.qpos[rows, skipped:], self.qvel[rows]], -1, out)

    @abstractmethod
    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        """Return the reward and whether the episode terminated."""

    def measure_forces(self, sims: list[int], scratch: Any) -> None:
        # Binding cfrc_ext would give stale values: a step does not compute it.
        for sim in sims:
            mujoco.mj_rnePostConstraint(self.batch.model, self.batch.get_data(sim, scratch))
            self.forces[sim] = scratch.cfrc_ext


def _squares(values: Array) -> Array:
    return np.asarray(np.add.reduce(values * values, -1))


class Swimmer(Rules):
    reset_noise = 0.1

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        return velocity - 1e-4 * _squares(action), False


class HalfCheetah(Rules):
    reset_noise = 0.1
    normal_velocity_noise = True

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        return velocity - 0.1 * _squares(action), False


class Walker2d(Rules):
    reset_noise = 5e-3

    def __init__(self, batch: Batch, dt: float) -> None:
        super().__init__(batch, dt)
        self.height, self.angle = self.qpos[:, 1], self.qpos[:, 2]

    def observe(self, rows: Rows, out: Array) -> None:
        velocity = np.minimum(np.maximum(self.qvel[rows], -10.0), 10.0)
        np.concatenate([self.qpos[rows, 1:], velocity], -1, out)

    def healthy(self) -> Array:
        return np.asarray((self.height > 0.8) & (self.height < 2.0) & (np.abs(self.angle) < 1.0))

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        healthy = self.healthy()
        return velocity + healthy - 1e-3 * _squares(action), ~healthy


class Hopper(Walker2d):
    def healthy(self) -> Array:
        state = np.concatenate([self.qpos[:, 2:], self.qvel], 1)
        calm = np.maximum.reduce(np.abs(state), 1) < 100.0
        return np.asarray(calm & (self.height > 0.7) & (np.abs(self.angle) < 0.2))


class InvertedPendulum(Rules):
    reset_noise = 0.01

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        fallen = np.abs(self.qpos[:, 1]) > 0.2
        return ~fallen, fallen


def _flat(values: Array) -> Array:
    """Join the [body, quantity] axes, leaving out the world body."""
    values = values[..., 1:, :]
    return values.reshape(*values.shape[:-2], math.prod(values.shape[-2:]))


class Ant(Rules):
    reset_noise = 0.1
    normal_velocity_noise = True
    needs_contact_forces = True

    def __init__(self, batch: Batch, dt: float) -> None:
        super().__init__(batch, dt)
        self.xpos = batch.bind("xpos")

    def position(self) -> Array:
        return np.asarray(self.xpos[:, 1, 0])

    def observe(self, rows: Rows, out: Array) -> None:
        forces = _flat(self.forces[rows]).clip(-1.0, 1.0)
        np.concatenate([self.qpos[rows, 2:], self.qvel[rows], forces], -1, out)

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        healthy = (self.qpos[:, 2] >= 0.2) & (self.qpos[:, 2] <= 1.0)
        contact = 5e-4 * _squares(self.forces.clip(-1.0, 1.0).reshape(len(action), -1))
        return velocity + healthy - (0.5 * _squares(action) + contact), ~healthy


class Humanoid(Rules):
    reset_noise = 1e-2
    needs_contact_forces = True

    def __init__(self, batch: Batch, dt: float) -> None:
        super().__init__(batch, dt)
        fields = ("xipos", "cinert", "cvel", "qfrc_actuator")
        self.xipos, self.cinert, self.cvel, self.actuation = map(batch.bind, fields)

    def position(self) -> Array:
        mass = self.batch.model.body_mass
        moments = np.array([np.einsum("b,bj->j", mass, each)[0] for each in self.xipos])
        return np.asarray(moments / mass.sum())

    def observe(self, rows: Rows, out: Array) -> None:
        bodies = [_flat(self.cinert[rows]), _flat(self.cvel[rows]), self.actuation[rows, 6:]]
        parts = [self.qpos[rows, 2:], self.qvel[rows], *bodies, _flat(self.forces[rows])]
        np.concatenate(parts, -1, out)

    def score(self, velocity: Array, action: Array) -> tuple[Array, Array | bool]:
        healthy = (self.qpos[:, 2] > 1.0) & (self.qpos[:, 2] < 2.0)
        contact = np.minimum(5e-7 * _squares(self.forces.reshape(len(action), -1)), 10.0)
        control = 0.1 * _squares(action.astype(np.float64))
        return 1.25 * velocity + 5.0 * healthy - (control + contact), ~healthy


RULES: dict[str, type[Rules]] = {
    f"{rules.__name__}-v5": rules
    for rules in (Ant, HalfCheetah, Hopper, Humanoid, InvertedPendulum, Swimmer, Walker2d)
}
