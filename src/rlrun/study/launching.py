"""Launchers decide where a study's stacks run. This one keeps them on this machine."""

from collections.abc import Sequence
from typing import Protocol

import torch

from rlrun.study.planning import Configuration, Plan, make_plan
from rlrun.study.pool import Outcome, Pool
from rlrun.tracking.mirror import Mirror
from rlrun.tracking.progress import Display


class Launcher(Protocol):
    def has_gpu(self) -> bool:
        """Whether jobs will find a GPU, which is part of a run's identity."""

    def plan(self, configurations: Sequence[Configuration]) -> Plan:
        """Check and share out the work that is missing. Nothing is written."""

    def launch(self, plan: Plan, display: Display, mirror: Mirror) -> Outcome:
        """Return once all of it has ended, or has been stopped."""


class LocalLauncher:
    def has_gpu(self) -> bool:
        return torch.cuda.is_available()

    def plan(self, configurations: Sequence[Configuration]) -> Plan:
        return make_plan(configurations)

    def launch(self, plan: Plan, display: Display, mirror: Mirror) -> Outcome:
        return Pool(plan, display, mirror).run()
