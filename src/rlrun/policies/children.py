"""Child processes that end with the command, however it ends."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from rlrun.base.errors import InputError, describe
from rlrun.base.processes import follow_parent


@contextmanager
def children(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yield `submit(function, *args)`. If a child dies, results raise `BrokenExecutor`."""
    others = multiprocessing.active_children()
    with ProcessPoolExecutor(count, initializer=follow_parent) as pool:
        try:
            yield lambda function, *args: pool.submit(_with_plain_errors, function, *args)
        except BaseException:  # the pool would first finish its work
            for child in {*multiprocessing.active_children()} - {*others}:
                child.kill()
            raise


def _with_plain_errors(function: Callable[..., Any], *args: Any) -> Any:
    """An error that cannot be unpickled would pass for a crash."""
    try:
        return function(*args)
    except InputError as error:
        raise InputError(str(error)) from error
    except OSError:
        raise
    except Exception as error:
        raise ChildProcessError(describe(error)) from error
