"""Send runs to wandb from their folders. Sending them again makes no duplicates."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from rlrun.base.errors import InputError, plain
from rlrun.commands.arguments import Parser
from rlrun.store.configuration import ConfigurationFolder, stored_runs
from rlrun.tracking.mirror import Mirror, Target
from rlrun.tracking.settings import WANDB_KEYS, WandbSettings


def main(argv: Sequence[str]) -> int:
    parser = Parser("sync", __doc__)
    parser.add_argument("folder", type=Path, help="a seed, a configuration, a sweep, or any above")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help=f"any of {', '.join(WANDB_KEYS)}"
    )
    arguments = parser.parse_intermixed_args(argv)
    targets = [
        Target(folder=folder.path, seeds=tuple(seeds), wandb=_settings(folder, arguments.overrides))
        for folder, seeds in stored_runs(arguments.folder)
    ]
    if targets[0].wandb.mode_in_force == "off":
        raise InputError("wandb is turned off, by wandb=off or by WANDB_MODE=disabled.")
    with Mirror(targets) as mirror:
        pass
    print(mirror.summary)
    return 0 if mirror.complete else 1


def _settings(folder: ConfigurationFolder, overrides: Sequence[str]) -> WandbSettings:
    from rlrun.config.overrides import apply_overrides

    try:
        values = apply_overrides(folder.read_settings(), ["wandb=online", *overrides], WANDB_KEYS)
        return WandbSettings.model_validate(values["wandb"])
    except ValidationError as error:
        first = error.errors()[0]
        cause = plain(first["msg"])
        raise InputError(f"wandb.{first['loc'][0]}: {cause}.") from error
