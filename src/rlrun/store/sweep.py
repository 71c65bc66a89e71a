"""The folder of one sweep: a list of its runs, which lie elsewhere, and its report."""

import os
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from rlrun.store.records import SweepJob, SweepRecord


class SweepFolder:
    RECORD = "sweep.json"

    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return (self.path / self.RECORD).exists()

    def read(self) -> list[SweepJob]:
        """The jobs, with folders as seen from the working folder."""
        jobs = SweepRecord.read(self.path / self.RECORD).jobs
        base = self.path.resolve()
        shown = os.fspath if self.path.is_absolute() else os.path.relpath
        for job in jobs:
            job.folder = shown(os.path.normpath(base / job.folder))
        return jobs

    def write(self, command: str, jobs: Sequence[SweepJob]) -> None:
        """Folders are stored relative to this one, so that the output folder can be moved."""
        self.path.mkdir(parents=True, exist_ok=True)
        base = self.path.resolve()
        relative = [
            job.model_copy(update={"folder": os.path.relpath(os.path.realpath(job.folder), base)})
            for job in jobs
        ]
        with FileLock(self.path / ".lock"):
            SweepRecord(command=command, jobs=relative).write(self.path / self.RECORD)
