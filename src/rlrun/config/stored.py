"""From a run folder back to a configuration that can train. This imports what the folder names."""

import dataclasses
from collections.abc import Sequence

from rlrun.config.checks import check_task, read_request
from rlrun.config.overrides import apply_overrides
from rlrun.store.configuration import ConfigurationFolder
from rlrun.study.launching import LocalLauncher
from rlrun.study.planning import Configuration, configure
from rlrun.tracking.settings import WANDB_KEYS

_MACHINE_KEYS = ("workers", "memory_gb", "device", "checkpoint.every_seconds", *WANDB_KEYS)


def reopen(
    folder: ConfigurationFolder, seeds: list[int], overrides: Sequence[str], command: str
) -> Configuration:
    """The job's `changes` say how code, versions or settings now differ from the folder's."""
    values = folder.read_settings() | {"seeds": seeds}
    if isinstance(wandb := values.get("wandb"), dict) and wandb.get("mode") == "online":
        wandb["mode"] = "off"  # the folder may be someone else's
    values = apply_overrides(values, overrides, _MACHINE_KEYS)
    request = read_request(values)
    configuration = configure(request, check_task(request), "", command, LocalLauncher().has_gpu)
    changes = tuple(folder.read_identity().differences(configuration.identity))
    configuration.job = dataclasses.replace(configuration.job, folder=folder.path, changes=changes)
    configuration.overlays = ["as stored"]
    return configuration
