"""The folder of one seed."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from rlrun.base.experience import Array
from rlrun.store.files import DamagedFileError, read_arrays, write_arrays
from rlrun.store.records import RunRecord
from rlrun.store.tables import EPISODE_COLUMNS, EVAL_COLUMNS, Table

_CHECKPOINT = re.compile(r"checkpoint-(\d+)\.npz")
_TABLE_SIZES = "table_sizes"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.episodes = Table(path / "episodes.csv")
        self.evals = Table(path / "evals.csv")
        self.metrics = Table(path / "metrics.csv")
        self._tables = (self.episodes, self.evals, self.metrics)

    def lock(self) -> FileLock:
        """The lock that a process holds while it writes here. It dies with the process."""
        return FileLock(self.path / ".lock")

    def is_locked(self, wait: float = 0) -> bool:
        if not (self.path / ".lock").exists():
            return False
        try:
            with self.lock().acquire(wait):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    def read_record(self) -> RunRecord | None:
        path = self.path / "run.json"
        return RunRecord.read(path) if path.exists() else None

    def write_record(self, record: RunRecord) -> None:
        record.write(self.path / "run.json")

    def logged_steps(self) -> int:
        """How far a run that has started has got. Its record is only written at checkpoints."""
        return max(self.episodes.last_step(), self.metrics.last_step())

    def start_over(self) -> None:
        """Make the next attempt train from step 0."""
        with self.lock():
            self.remove_checkpoints()
            (self.path / "run.json").unlink(missing_ok=True)

    def start_tables(self, metric_names: tuple[str, ...]) -> None:
        self.remove_checkpoints()
        self.episodes.write(EPISODE_COLUMNS)
        self.evals.write(EVAL_COLUMNS)
        self.metrics.write(("step", "seconds", *metric_names))

    def flush(self, durable: bool = False) -> None:
        for table in self._tables:
            table.flush(durable)

    def write_policy(self, arrays: Mapping[str, Array]) -> None:
        write_arrays(self.path / "policy.npz", arrays)

    def read_policy(self) -> dict[str, Array]:
        return read_arrays(self.path / "policy.npz")

    def checkpoint_steps(self) -> list[int]:
        """Newest first."""
        names = [each.name for each in self.path.glob("checkpoint-*.npz")]
        return sorted(
            (int(found[1]) for found in map(_CHECKPOINT.fullmatch, names) if found), reverse=True
        )

    def write_checkpoint(self, step: int, state: Mapping[str, Array]) -> None:
        """Save a whole snapshot with the lengths of the tables, and keep the one before it."""
        self.flush(durable=True)
        sizes = np.array([table.size() for table in self._tables])
        write_arrays(self._checkpoint(step), {**state, _TABLE_SIZES: sizes})
        for old in self.checkpoint_steps()[2:]:
            self._checkpoint(old).unlink()

    def read_checkpoint(self, step: int) -> dict[str, Array]:
        state = read_arrays(self._checkpoint(step))
        sizes = state.get(_TABLE_SIZES)
        if sizes is None or any(
            each.size() < size for each, size in zip(self._tables, sizes, strict=True)
        ):
            raise DamagedFileError(self._checkpoint(step), "rows that it counts on are missing")
        return state

    def rewind(self, step: int, state: Mapping[str, Array]) -> None:
        """Drop the rows and checkpoints that came after this checkpoint."""
        self.remove_checkpoints(after=step)
        for table, size in zip(self._tables, state[_TABLE_SIZES].tolist(), strict=True):
            table.cut(size)

    def remove_checkpoints(self, after: int = -1) -> None:
        for step in self.checkpoint_steps():
            if step > after:
                self._checkpoint(step).unlink(missing_ok=True)

    def _checkpoint(self, step: int) -> Path:
        return self.path / f"checkpoint-{step}.npz"


def digest(arrays: Mapping[str, Array]) -> str:
    """SHA-256 over each array's name, type, shape and bytes, in the order of the names."""
    hasher = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
        hasher.update(array.tobytes())
    return hasher.hexdigest()
