"""The rules of Gymnasium's v5 tasks at their default settings, for all simulations at once.

Tests hold them to Gymnasium bit for bit, so the order and the types of the arithmetic matter.
`observe` and `score` are captured, and read tensors that are views of the simulator's memory.
"""

import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from rlrun.base.experience import Array


class Rules(ABC):
    reset_noise: ClassVar[float]
    normal_velocity_noise: ClassVar[bool] = False
    reads_derived_fields: ClassVar[bool] = False  # such as contact forces

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.qpos, self.qvel = self.bind("qpos"), self.bind("qvel")
        self.forces = np.zeros((batch.nsim, batch.model.nbody, 6))
        self.body_forces = torch.from_numpy(self.forces)
        self._forward: Array = batch.bind("qpos")[:, 0]

    def bind(self, field: str) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # that derived fields are read-only
            return torch.from_numpy(self.batch.bind(field))

    def position(self, sims: slice) -> Array:
        """How far forward each body is; its change over a step is rewarded."""
        return self._forward[sims]

    def observe(self) -> list[Tensor]:
        """The parts of the observation."""
        return [self.qpos, self.qvel]

    @abstractmethod
    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Return the reward and whether the episode terminated."""

    def measure_forces(self, sims: list[int], scratch: Any) -> None:
        # Binding cfrc_ext would give stale values: a step does not compute it.
        for sim in sims:
            mujoco.mj_rnePostConstraint(self.batch.model, self.batch.get_data(sim, scratch))
            self.forces[sim] = scratch.cfrc_ext


def _squares(values: Tensor) -> Tensor:
    return (values * values).flatten(1).sum(1)


def _bodies(values: Tensor) -> Tensor:
    """Join the [body, quantity] axes, leaving out the world body."""
    return values[:, 1:].flatten(1)


class HalfCheetah(Rules):
    reset_noise = 0.1
    normal_velocity_noise = True
    control_cost = 0.1
    unobserved = 1  # leading coordinates, which say where in the world the body is

    def observe(self) -> list[Tensor]:
        return [self.qpos[:, self.unobserved :], self.qvel]

    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        never = torch.zeros_like(velocity, dtype=torch.bool)
        return velocity - self.control_cost * _squares(action), never


class Swimmer(HalfCheetah):
    normal_velocity_noise = False
    control_cost = 1e-4
    unobserved = 2


class Walker2d(Rules):
    reset_noise = 5e-3

    def observe(self) -> list[Tensor]:
        return [self.qpos[:, 1:], self.qvel.clamp(-10, 10)]

    def healthy(self, height: Tensor, angle: Tensor) -> Tensor:
        return (height > 0.8) & (height < 2.0) & (angle.abs() < 1.0)

    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        cost, healthy = 1e-3 * _squares(action), self.healthy(self.qpos[:, 1], self.qpos[:, 2])
        return velocity + healthy - cost, ~healthy


class Hopper(Walker2d):
    def healthy(self, height: Tensor, angle: Tensor) -> Tensor:
        calm = torch.cat([self.qpos[:, 2:], self.qvel], 1).abs().amax(1) < 100.0
        return calm & (height > 0.7) & (angle.abs() < 0.2)


class InvertedPendulum(Rules):
    reset_noise = 0.01

    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        fallen = self.qpos[:, 1].abs() > 0.2
        return ~fallen, fallen


class Ant(Rules):
    reset_noise = 0.1
    normal_velocity_noise = True
    reads_derived_fields = True

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._forward = batch.bind("xpos")[:, 1, 0]

    def observe(self) -> list[Tensor]:
        return [self.qpos[:, 2:], self.qvel, _bodies(self.body_forces).clamp(-1, 1)]

    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        healthy = (self.qpos[:, 2] >= 0.2) & (self.qpos[:, 2] <= 1.0)
        contact = 5e-4 * _squares(self.body_forces.clamp(-1, 1))
        return velocity + healthy - (0.5 * _squares(action) + contact), ~healthy


class Humanoid(Rules):
    reset_noise = 1e-2
    reads_derived_fields = True

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.cinert, self.cvel, self.actuation = map(self.bind, ("cinert", "cvel", "qfrc_actuator"))
        self._xipos, self._mass = batch.bind("xipos"), batch.model.body_mass

    def position(self, sims: slice) -> Array:
        moments = np.array(
            [np.einsum("b,bj->j", self._mass, each)[0] for each in self._xipos[sims]]
        )
        return np.asarray(moments / self._mass.sum())

    def observe(self) -> list[Tensor]:
        bodies = [_bodies(self.cinert), _bodies(self.cvel), self.actuation[:, 6:]]
        return [self.qpos[:, 2:], self.qvel, *bodies, _bodies(self.body_forces)]

    def score(self, velocity: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        healthy = (self.qpos[:, 2] > 1.0) & (self.qpos[:, 2] < 2.0)
        contact = (5e-7 * _squares(self.body_forces)).clamp(max=10)
        control = 0.1 * _squares(action.double())
        return 1.25 * velocity + 5.0 * healthy - (control + contact), ~healthy


RULES: dict[str, type[Rules]] = {
    f"{rules.__name__}-v5": rules
    for rules in (Ant, HalfCheetah, Hopper, Humanoid, InvertedPendulum, Swimmer, Walker2d)
}
