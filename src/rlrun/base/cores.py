"""How many cores this worker may use. More of them may speed a run up, but never change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_count = ContextVar("cores", default=1)


def count() -> int:
    return _count.get()


@contextmanager
def allowed(number: int) -> Iterator[None]:
    token = _count.set(number)
    try:
        yield
    finally:
        _count.reset(token)
