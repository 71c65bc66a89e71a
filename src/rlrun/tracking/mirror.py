"""Mirroring run folders to wandb from a process of its own, which training never waits for."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from rlrun.base.errors import InputError
from rlrun.tracking.settings import WandbSettings

READY = "ready"
_PATIENCE_AFTER_A_STOP = 10.0  # seconds


class Target(BaseModel):
    folder: Path  # of a configuration
    seeds: tuple[int, ...]
    wandb: WandbSettings


class Order(BaseModel):
    """The first line that the process reads."""

    targets: list[Target]


class Event(BaseModel):
    """Each later line. An empty one ends them, since an env's child may hold the pipe open."""

    folder: Path
    seeds: list[int]
    before: int | None  # the rows before this step are on disk; None says that the seeds ended


class Mirror:
    """On leaving, every run of the targets that has started is brought up to date."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._targets = {each.folder: each for each in targets if each.wandb.mode_in_force != "off"}
        self._process: subprocess.Popen[str] | None = None
        self.hurry = False  # set it when the user has asked to stop
        self.summary = ""
        self.complete = True

    def __enter__(self) -> Self:
        if not self._targets:
            return self
        process = self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlrun.tracking.mirror_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,  # Ctrl-C is for the workers, whose last rows must still go out
        )
        self._send(Order(targets=[*self._targets.values()]))
        assert process.stdout is not None
        try:
            answer = process.stdout.readline().strip()
            if answer != READY:
                raise InputError(answer or "wandb's process ended at its start.")
        except BaseException:
            self._kill()
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if not self._process:
            return
        self.complete = False
        try:
            patience = _PATIENCE_AFTER_A_STOP if self.hurry or error_type else None
            with suppress(subprocess.TimeoutExpired):
                self.summary = self._process.communicate("\n", patience)[0].strip()
                self.complete = self._process.returncode == 0
        finally:
            self._kill()

    def advance(self, folder: Path, seeds: Iterable[int], before: int | None) -> None:
        if folder in self._targets:
            self._send(Event(folder=folder, seeds=list(seeds), before=before))

    def _send(self, message: BaseModel) -> None:
        assert self._process is not None and self._process.stdin is not None
        with suppress(BrokenPipeError):  # its exit code will tell
            print(message.model_dump_json(), file=self._process.stdin, flush=True)

    def _kill(self) -> None:
        assert self._process is not None
        with suppress(BrokenPipeError), self._process as process:  # closes the pipes, and waits
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
