"""Finding the class or function that a setting names as `module:Name`."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from rlrun.base.errors import InputError, describe, suggest


def allow_the_working_folder() -> None:
    if os.getcwd() not in sys.path:  # last, so that the user's modules import but shadow nothing
        sys.path.append(os.getcwd())


def split_entry_point(entry_point: str) -> tuple[str, str]:
    """The module and the name. A dot may stand for the colon, as in Hydra's `_target_`."""
    module, _, name = entry_point.rpartition(":" if ":" in entry_point else ".")
    return module, name


def import_module(module: str, setting: str, install: str = "") -> ModuleType:
    """`setting` is the words that asked for the module, such as `env=maze:Maze`."""
    try:
        return importlib.import_module(module)
    except Exception as error:
        hint = ""
        if install:
            hint = f" Install it with: {install}"
        elif module.endswith(".py") or "/" in module:
            hint = " Name a module, not a file: folder/maze.py is folder.maze."
        elif isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            hint = " It must be in the working folder, on PYTHONPATH or installed."
        raise InputError(f"{setting} cannot be imported ({describe(error)}).{hint}") from error


def load_entry_point(entry_point: str, setting: str) -> Any:
    module_name, name = split_entry_point(entry_point)
    if not module_name or name == "py":
        raise InputError(f"{setting}: should be module:Class, such as maze:Maze for maze.py.")
    module = import_module(module_name, setting)
    if not callable(found := getattr(module, name, None)):
        # The path shows when an installed module hides the user's own of the same name.
        path = getattr(module, "__file__", None) or module_name
        raise InputError(f"{setting}: {path} has no class {name}.{suggest(name, dir(module))}")
    return found
