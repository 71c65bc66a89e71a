"""Deep reinforcement learning studies that hold up.

`rlrun.load(path)` gives run folders as data frames.
"""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    # No import statement: every command would wait for pandas, and the hash of the training code,
    # which follows imports, would change with each edit to a report.
    if name == "load":
        return importlib.import_module("rlrun.analysis.frames").load
    raise AttributeError(f"module 'rlrun' has no attribute '{name}'")
