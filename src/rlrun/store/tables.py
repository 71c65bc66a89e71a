"""The CSV files of a run: numbers only, added to line by line."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rlrun.store.files import DamagedFileError, write_text

Row = Sequence[int | float | None]

EPISODE_COLUMNS = ("step", "return", "length")
EVAL_COLUMNS = ("step", "episode", "return", "length")
_TAIL = 2**14  # bytes; far more than two rows


def _lines(rows: Iterable[Sequence[object]]) -> str:
    return "".join(
        ",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows
    )


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending: list[Row] = []

    def write(self, columns: Sequence[str], rows: Iterable[Row] = ()) -> None:
        write_text(self.path, _lines([columns, *rows]))

    def add(self, *row: int | float | None) -> None:
        self._pending.append(row)

    def flush(self, durable: bool = False) -> None:
        if not (self._pending or durable):
            return
        text, self._pending = _lines(self._pending), []
        try:
            with self.path.open("ab") as file:
                file.write(text.encode())
                file.flush()
                if durable:
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def cut(self, size: int) -> None:
        """Drop what was logged after the file had this size."""
        os.truncate(self.path, size)

    def whole_lines(self, tail: int | None = None) -> bytes:
        """The file, less a last line that a kill or a writer at work has left unfinished."""
        try:
            with self.path.open("rb") as file:
                file.seek(max(0, self.size() - tail) if tail else 0)
                content = file.read()
        except OSError as error:
            raise DamagedFileError(self.path, error.strerror) from error
        return content[: content.rfind(b"\n") + 1]

    def last_step(self) -> int:
        step = self.whole_lines(_TAIL).rstrip().rpartition(b"\n")[2].partition(b",")[0]
        return int(step) if step.isdigit() else 0

    def read(self) -> tuple[list[str], list[Row]]:
        """The column names and the rows. An empty cell is None."""
        try:
            header, *lines = self.whole_lines().decode().splitlines()
            return header.split(","), [[*map(_number, line.split(","))] for line in lines]
        except ValueError as error:
            raise DamagedFileError(self.path, error) from error


def _number(cell: str) -> int | float | None:
    if not cell:
        return None
    return int(cell) if cell.lstrip("-").isdigit() else float(cell)
