"""What helper processes have in common."""

import gc
import multiprocessing
import os
import signal
import sys
import threading

import torch


def start_method() -> str:
    """Forking saves a child the imports, but neither CUDA nor macOS survives it."""
    return "fork" if sys.platform == "linux" and not torch.cuda.is_initialized() else "spawn"  # type: ignore[no-untyped-call]


def ending(exit_code: int | None) -> str:
    return (
        signal.Signals(-exit_code).name if exit_code and exit_code < 0 else f"exit code {exit_code}"
    )


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it ends, however that happens."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    gc.freeze()  # inherited garbage may own threads that this process lacks
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
