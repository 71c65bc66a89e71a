"""Child processes that end with the command, however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from rlrun.base.errors import InputError, describe


@contextmanager
def children(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yield `submit(function, *args)`. If a child dies, results raise `BrokenExecutor`."""
    others = multiprocessing.active_children()
    with ProcessPoolExecutor(count, initializer=_follow_parent) as pool:
        try:
            yield lambda *call: pool.submit(_with_plain_errors, *call)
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


def _follow_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=watch, daemon=True).start()
