"""Child processes that end with the command, however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def children(count: int) -> Iterator[ProcessPoolExecutor]:
    """A child that dies raises `BrokenProcessPool` from the results that were waited for."""
    others = multiprocessing.active_children()
    with ProcessPoolExecutor(count, initializer=_follow_parent) as pool:
        try:
            yield pool
        except BaseException:  # the pool would first finish its work
            for child in {*multiprocessing.active_children()} - {*others}:
                child.kill()
            raise


def _follow_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=watch, daemon=True).start()
