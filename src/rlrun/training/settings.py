"""The settings of one configuration, checked and complete."""

from typing import Literal

from pydantic import SerializeAsAny

from rlrun.algos.agent import AlgoSettings
from rlrun.base.settings import Count, CountOrZero, Positive, Settings, added_later
from rlrun.envs.settings import EnvSettings, ObsNormSettings, RewardNormSettings
from rlrun.nn.capture import Precision


class EvalSettings(Settings):
    episodes: CountOrZero  # of each evaluation; 0 turns evaluation off
    every: Count | None  # environment steps between evaluations; null is only the final one
    max_steps: Count  # ends an episode of a task that has no time limit


class CheckpointSettings(Settings):
    every_seconds: Positive | Literal["auto"]


class TrainingSettings(Settings):
    algo: SerializeAsAny[AlgoSettings]
    env: EnvSettings
    obs_norm: ObsNormSettings
    reward_norm: RewardNormSettings
    steps: Count  # environment steps for each seed
    eval: EvalSettings
    checkpoint: CheckpointSettings
    device: Literal["auto", "cpu", "cuda"]
    precision: Precision = added_later("float32")  # of large matrix products

    @property
    def budget(self) -> int:
        """`steps`, rounded up to a multiple of the parallel envs."""
        return -(-self.steps // self.algo.num_envs) * self.algo.num_envs
