"""What a worker is given, and what it reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlrun.envs.stack import Task
from rlrun.store.records import RunRecord
from rlrun.training.settings import TrainingSettings


@dataclass(frozen=True)
class Provenance:
    command: str
    versions: dict[str, str]
    hardware: dict[str, str]
    git_commit: str | None


@dataclass(frozen=True)
class Job:
    """One configuration, ready to train."""

    settings: TrainingSettings
    task: Task
    folder: Path
    provenance: Provenance
    code: dict[str, str]  # the hashes of the training code when the job was planned
    evaluation: str  # a hash of the final evaluation's settings and code
    changes: tuple[str, ...] = ()  # what differs from when the folder was made
    stop_at: int | None = None  # train only this far, with the schedules of the whole budget

    @property
    def end(self) -> int:
        return min(self.stop_at or self.settings.budget, self.settings.budget)


class Progress(NamedTuple):
    steps: int
    recent_returns: dict[int, float]  # by seed, for the seeds that are still training


Report = Progress | RunRecord | str  # a seed has ended; a string is a notice for the user
