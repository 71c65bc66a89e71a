"""The contract that every algorithm must keep, as tests for pytest. See `Contract`."""

import importlib
from typing import Any

__all__ = ["Contract"]


def __getattr__(name: str) -> Any:
    # No import statement: a run on a probe would hash the whole suite, and all that it imports.
    if name != "Contract":
        raise AttributeError(f"module 'rlrun.testing' has no attribute '{name}'")
    return importlib.import_module("rlrun.testing.contract").Contract
