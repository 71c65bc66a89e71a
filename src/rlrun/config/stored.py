"""From a run folder back to a configuration that can train. This imports what the folder names."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.config.checks import check_task, read_request
from rlrun.config.overrides import parse
from rlrun.store.configuration import ConfigurationFolder, find_configurations
from rlrun.study.planning import Configuration, configure

_MACHINE_KEYS = ("workers", "memory_gb", "device", "checkpoint.every_seconds")


def stored_runs(path: Path) -> list[tuple[ConfigurationFolder, list[int]]]:
    found = find_configurations(path)
    if not found:
        raise InputError(f"there are no runs in {path}.")
    return [(folder, folder.seeds() if seed is None else [seed]) for folder, seed in found]


def reopen(
    folder: ConfigurationFolder, seeds: list[int], overrides: Sequence[str], command: str
) -> Configuration:
    """The job's `changes` say how code, versions or settings now differ from the folder's."""
    values = folder.read_settings() | {"seeds": seeds}
    for override in map(parse, overrides):
        key = override.key_or_group
        if key not in _MACHINE_KEYS:
            raise InputError(f"{key} cannot be changed here, only {', '.join(_MACHINE_KEYS)}.")
        group, _, name = key.partition(".")
        values[group] = {name: override.value()} if name else override.value()
    request = read_request(values)
    configuration = configure(request, check_task(request), "", command)
    changes = tuple(folder.read_identity().differences(configuration.identity))
    configuration.job = dataclasses.replace(configuration.job, folder=folder.path, changes=changes)
    return configuration
