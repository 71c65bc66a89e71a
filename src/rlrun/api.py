"""`rlrun.train`: the command, for scripts and notebooks.

It runs the command in a fresh interpreter. Workers are forked and stopped by signals, which is
not safe from a process with threads of its own; and the bytes must not depend on the caller.
"""

import inspect
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.analysis.frames import Frames, load
from rlrun.base.errors import InputError
from rlrun.base.settings import flatten
from rlrun.cli import COMMANDS
from rlrun.commands import caller
from rlrun.config.catalog import GROUPS
from rlrun.config.overrides import as_word

_ERROR = "rlrun: error: "
_EXIT_BAD_INPUT = 2
_INTERRUPTED = (130, -signal.SIGINT)
_MOVE_IT = (
    "Training runs in processes of its own and hashes the source, so put it in a file (in a "
    "notebook, start its cell with %%writefile my_module.py) and give 'my_module:ClassName'."
)


@dataclass(frozen=True, repr=False)
class Results(Frames):
    path: Path  # the configuration's folder, or the sweep's

    def __repr__(self) -> str:
        return f"Results({len(self.runs):,} runs in {self.path})"


class TrainingError(Exception):
    """A run failed. `results` has what was trained, if anything was."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


def train(
    *arguments: str | Mapping[str, Any],
    config_dir: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Do the work that is missing, as the `rlrun` command does, and return the results.

    Text is read as a command line: `train("-m algo=ppo,trpo env=Hopper", seeds=5)`. Keywords and
    mappings are settings: `train({"algo.lr": 1e-4}, algo="ppo", eval={"episodes": 5})`.

    Bad input raises InputError, and a failed run TrainingError. A diverged seed is a result, and
    only warns.
    """
    argv = [word for each in (*arguments, settings) for word in _words(each)]
    if not argv or argv[0] in COMMANDS:
        raise InputError("rlrun.train takes settings, such as algo='ppo' and env='CartPole'.")
    if any("__main__:" in word for word in argv):
        raise InputError(f"what __main__ defines cannot be imported by name. {_MOVE_IT}")
    if config_dir is not None:
        argv += ["--config-dir", os.fspath(config_dir)]
    with tempfile.TemporaryDirectory(prefix="rlrun-") as scratch:
        note = Path(scratch, "runs.json")
        exit_code, errors = _run(argv, note, quiet)
        listed = caller.read(note)
    if exit_code in _INTERRUPTED:
        raise KeyboardInterrupt
    if exit_code == _EXIT_BAD_INPUT:
        raise InputError(_explained(" ".join(errors)))
    if listed is None and not exit_code:
        raise InputError("with these flags nothing is trained, so there are no results.")
    results = _load(listed) if listed else None
    _judge(results, exit_code, errors)
    assert results is not None
    return results


def _words(argument: str | Mapping[str, Any]) -> Iterator[str]:
    if isinstance(argument, str):
        try:
            yield from shlex.split(argument)
        except ValueError as error:
            raise InputError(f"cannot read {argument!r}: {str(error).lower()}.") from error
        return
    if not isinstance(argument, Mapping):
        raise InputError(f"{argument!r} is neither a command line nor a mapping of settings.")
    for key, given in flatten(argument, keep_empty=True):
        value = _plain(key, given)
        if key in GROUPS and isinstance(value, list):
            yield from ("-m", as_word(key, *value))
        else:
            yield as_word(key, value)


def _plain(key: str, value: Any) -> Any:
    """A value as data that a command line can hold."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {name: _plain(key, each) for name, each in value.items()}
    if isinstance(value, Sequence):
        return [_plain(key, each) for each in value]
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        raise InputError(
            f"{key} is given an instance of {type(value).__name__}. Settings are numbers, text, "
            "lists and mappings; for an env or a wrapper, give its class."
        )
    if value.__module__ == "__main__" or not value.__qualname__.isidentifier():
        raise InputError(f"{key}: {value.__name__} cannot be imported by name. {_MOVE_IT}")
    return f"{value.__module__}:{value.__name__}"


def _run(argv: Sequence[str], note: Path, quiet: bool) -> tuple[int, list[str]]:
    """The command's exit code and its errors. The rest of its output is passed on."""
    environment = os.environ | {
        caller.VARIABLE: str(note),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONIOENCODING": "utf-8",
        "TERM": "dumb",  # a notebook asks for colours, which would turn on the live bar
    }
    errors, last_line = [], ""
    with subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "rlrun", *argv],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # each Ctrl-C must reach it once, however it reached the caller
    ) as process:
        assert process.stdout is not None
        is_interrupted = False
        while True:
            try:
                for last_line in process.stdout:
                    if last_line.startswith(_ERROR):
                        errors.append(last_line.removeprefix(_ERROR).strip())
                    elif not quiet:
                        print(last_line, end="", flush=True)
                exit_code = process.wait()
                break
            except KeyboardInterrupt:
                is_interrupted = True
                process.send_signal(signal.SIGINT)
            except BaseException:
                process.terminate()
                raise
    if is_interrupted:
        raise KeyboardInterrupt
    if exit_code and not note.exists() and not errors:  # a crash, which `quiet` would hide
        errors = [last_line.strip()]
    return exit_code, errors


def _explained(message: str) -> str:
    """The command cannot know that an env which it lacks is registered here."""
    for spec in getattr(sys.modules.get("gymnasium"), "registry", {}).values():
        if f"unknown env '{spec.id}'" in message or f"unknown env '{spec.name}'" in message:
            return (
                f"env={spec.id} is registered in this process only. Name the module that "
                f"registers it, as env='my_module:{spec.id}', or else its class. {_MOVE_IT}"
            )
    return message


def _load(listed: caller.Listed) -> Results | None:
    found = [each for each in listed.runs if each.is_dir()]
    return Results(**vars(load(*found)), path=listed.path) if found else None


def _judge(results: Results | None, exit_code: int, errors: Sequence[str]) -> None:
    rows = [] if results is None else results.runs.to_dict("records")
    troubled = [row for row in rows if row["status"] != "finished"]
    lines = [
        f"{row['group']} on {row['env']}: seed {row['seed']} {row['status']} {row['remarks']}"
        for row in troubled
    ]
    if errors or {row["status"] for row in troubled} - {"diverged"} or (exit_code and not lines):
        message = "\n".join([*errors, *lines]) or f"the command ended with code {exit_code}."
        raise TrainingError(message, results)
    if lines:
        warnings.warn("\n".join(lines), RuntimeWarning, stacklevel=3)
