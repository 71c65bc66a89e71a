"""Writes that leave either the old file or the new one, and arrays stored without pickles."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rlrun.base.errors import InputError
from rlrun.base.experience import Array


class DamagedFileError(InputError):
    def __init__(self, path: Path, reason: object) -> None:
        super().__init__(f"{path} cannot be read: {' '.join(str(reason).split())}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole and on disk.

    The caller holds the folder's lock, so one fixed name serves, and a kill leaves no pile.
    """
    partial = path.with_name(".partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, Array]:
    """Read every array. The archive's checksums catch damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces as almost any type from zipfile and numpy
        raise DamagedFileError(path, error) from error
