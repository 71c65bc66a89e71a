"""Errors that reach the user as one line, with no traceback."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path

_LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_RLRUN = Path(__file__).parent.parent


class InputError(Exception):
    """The user asked for something that cannot be done. Exit code 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean ...?' with the nearest known name, or nothing if none is near."""
    by_lowercase = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.6)
    return f" Did you mean {by_lowercase[nearest[0]]}?" if nearest else ""


def plain(message: str) -> str:
    """A message of pydantic's, as it reads after the name of a setting."""
    return message.removeprefix("Value error, ").removeprefix("Input ")


def describe(error: BaseException, always_placed: bool = False) -> str:
    """Put any exception on one line, with the last line of the user's own code that led to it.

    If there is none, `always_placed` gives the line that raised it.
    """
    causes = [each.__traceback__ for each in (error, error.__cause__) if each]
    frames = [frame for each in causes for frame in traceback.extract_tb(each)]
    own = [frame for frame in frames if _is_users(Path(frame.filename))]
    shown = own or (frames if always_placed else [])
    place = f", at {Path(shown[-1].filename).name}:{shown[-1].lineno}" if shown else ""
    return " ".join(f"{type(error).__name__}: {error}".split()) + place


def _is_users(file: Path) -> bool:
    return file.is_file() and not (file.is_relative_to(_RLRUN) or is_in_a_library(file))


def is_in_a_library(path: Path) -> bool:
    return "site-packages" in path.parts or any(map(path.is_relative_to, _LIBRARY_FOLDERS))
