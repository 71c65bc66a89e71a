"""Errors that reach the user as one line, with no traceback."""

import difflib
from collections.abc import Iterable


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


def describe(error: BaseException) -> str:
    """Put any exception on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
