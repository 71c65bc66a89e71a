"""Live progress on a terminal, and a plain line now and then anywhere else."""

import math
import statistics
import sys
import time
from collections import Counter, deque
from datetime import timedelta
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rlrun.store.records import RunRecord

Run = tuple[Path, int]

_PLAIN_EVERY = 10.0  # seconds
_RATE_WINDOW = 20.0


class Display:
    """`work` gives the step that each run starts from and the step that it ends at."""

    def __init__(self, work: dict[Run, tuple[int, int]]) -> None:
        self._steps = {run: start for run, (start, _) in work.items()}
        self._ends = {run: end for run, (_, end) in work.items()}
        self._returns: dict[Run, float] = {}
        self._ended = 0
        self._open_seeds = Counter(folder for folder, _ in work)
        self._trained = 0
        self._history: deque[tuple[float, int]] = deque()
        self._next_line = time.monotonic() + _PLAIN_EVERY
        self._last_line = ""
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._bar = Progress(
            BarColumn(bar_width=None),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,  # a refresh thread would not survive forking the workers
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("starting")

    def __enter__(self) -> Self:
        if self._live and self._steps:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, *lines: str) -> None:
        self._console.print("\n".join(lines))

    @staticmethod
    def error(message: str) -> None:
        print(f"rlrun: error: {message}", file=sys.stderr)

    def advance(self, folder: Path, steps: int, recent_returns: dict[int, float]) -> None:
        if not self._history:
            self._history.append((time.monotonic(), 0))
        for seed, recent in recent_returns.items():
            self._trained += max(0, steps - self._steps[folder, seed])
            self._steps[folder, seed] = steps
            self._returns[folder, seed] = recent

    def end(self, folder: Path, record: RunRecord) -> None:
        run = (folder, record.seed)
        self._ended += 1
        self._open_seeds[folder] -= 1
        self._steps[run] = self._ends[run]
        self._returns.pop(run, None)
        if record.failure:
            step, cause = record.failure.step, record.failure.cause
            name = f"{folder.parent.name}/{folder.name}"
            self.say(f"{name}: seed {record.seed} {record.status} at step {step}: {cause}")

    def refresh(self) -> None:
        now = time.monotonic()
        if not self._history or (not self._live and now < self._next_line):
            return
        done, total = sum(self._steps.values()), sum(self._ends.values())
        line = self._line(now, done, total)
        if self._live:
            self._bar.update(
                self._task, description=line, completed=done, total=total, refresh=True
            )
        else:
            self._next_line = now + _PLAIN_EVERY
            if line != self._last_line:  # cluster jobs may wait for hours
                self.say(line)
            self._last_line = line

    def _line(self, now: float, done: int, total: int) -> str:
        history = self._history
        while len(history) > 1 and history[1][0] < now - _RATE_WINDOW:
            history.popleft()
        then, trained_then = history[0]
        history.append((now, self._trained))
        rate = (self._trained - trained_then) / max(now - then, 1e-3)
        returns = [each for each in self._returns.values() if math.isfinite(each)]
        parts = [
            f"{done / total:4.0%}",
            f"{self._ended}/{len(self._steps)} seeds",
            f"{rate:,.0f} steps/s",
        ]
        if (jobs := len(self._open_seeds)) > 1:  # the returns of different jobs have no mean
            parts.insert(1, f"{jobs - len(+self._open_seeds)}/{jobs} jobs")
        elif returns:
            parts.append(f"return {statistics.fmean(returns):,.1f}")
        if rate > 0:
            parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
        return "  ".join(parts)
