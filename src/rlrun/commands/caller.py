"""Telling `rlrun.train`, if it started this command, where the results will be."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

VARIABLE = "RLRUN_LIST_RUNS_IN"


class Listed(BaseModel):
    path: Path  # of the configuration or the sweep
    runs: list[Path]  # what holds the seeds that were asked for, and no others


def tell(path: Path, runs: Sequence[Path]) -> None:
    if note := os.environ.pop(VARIABLE, None):
        Path(note).write_text(Listed(path=path, runs=[*runs]).model_dump_json(), "utf-8")


def read(note: Path) -> Listed | None:
    return Listed.model_validate_json(note.read_bytes()) if note.exists() else None
