"""Deep reinforcement learning studies that hold up.

`rlrun.train(...)` trains as the command does, `rlrun.load(path)` gives run folders as data frames,
and `rlrun.load_policy(path)` gives a trained policy.
"""

import importlib
from typing import Any

# No import statements: every command would wait for pandas, and the hash of the training code,
# which follows imports, would change with each edit to a report. Type checkers read __init__.pyi.
_MODULES = {
    "InputError": "rlrun.base.errors",
    "Results": "rlrun.api",
    "TrainingError": "rlrun.api",
    "load": "rlrun.analysis.frames",
    "load_policy": "rlrun.policies.loading",
    "train": "rlrun.api",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rlrun' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
