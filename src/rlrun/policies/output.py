"""Files made from a policy. Each appears whole, and replaces another only on request."""

import importlib.util
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlrun.base.errors import InputError


def require(purpose: str, extra: str, *packages: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        raise InputError(f"{purpose} needs the {extra} extra: pip install {' '.join(packages)}")


@contextmanager
def new_file(path: Path, suffixes: Sequence[str], force: bool) -> Iterator[Path]:
    """Check `path` before any work is done, and yield a draft that takes its place on success."""
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file that ends in {' or '.join(suffixes)}.")
    if path.suffix not in suffixes:
        raise InputError(f"{path} should end in {' or '.join(suffixes)}.")
    if path.suffix == ".csv" and path.with_name("run.json").exists():
        raise InputError(f"{path} would lie among a run's own tables. Choose another folder.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Add --force to replace it, or choose another --out.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".rlrun-", dir=path.parent)
    except OSError as error:
        raise InputError(f"cannot write in {path.parent}: {error.strerror}.") from error
    with scratch:
        draft = Path(scratch.name, path.name)
        yield draft
        draft.replace(path)
