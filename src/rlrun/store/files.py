"""Writes that leave either the old file or the new one, and arrays stored without pickles."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_STORED

import numpy as np
from numpy.lib.npyio import NpzFile

from rlrun.base.errors import InputError
from rlrun.base.experience import Array

_SMALLEST_MAPPED = 2**22  # bytes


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
            return {name: _read_array(file, archive, name) for name in archive}
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces as almost any type from zipfile and numpy
        raise DamagedFileError(path, error) from error


def _read_array(file: BinaryIO, archive: NpzFile, name: str) -> Array:
    """A large array is checked and then mapped, so that a resume needs no room for two replays."""
    assert archive.zip is not None
    entry = archive.zip.getinfo(f"{name}.npy")
    if entry.file_size < _SMALLEST_MAPPED or entry.compress_type != ZIP_STORED:
        return archive[name]
    with archive.zip.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.hasobject:
            raise ValueError(f"{name} is pickled")
        size = sum(map(len, iter(lambda: member.read(_SMALLEST_MAPPED), b"")))
    return np.memmap(file, dtype, "c", file.tell() - size, shape, "F" if by_columns else "C")
