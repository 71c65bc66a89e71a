"""Hydra's command line: its flags, and the configurations that the overrides ask for."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from hydra._internal.utils import get_args_parser

from rlrun.base.errors import InputError
from rlrun.config.composition import Composer, explained


def parse_flags(argv: Sequence[str]) -> tuple[argparse.Namespace, Composer]:
    def refuse(message: str) -> NoReturn:
        raise InputError(f"{message}. See rlrun --help.")

    parser = get_args_parser()
    parser.error = refuse  # type: ignore[method-assign]
    parser.add_argument("--dry-run", action="store_true", help="list the jobs, and stop")
    flags = parser.parse_intermixed_args(argv)
    if flags.experimental_rerun:
        refuse("--experimental-rerun is not supported: use rlrun resume")
    folders = [each for each in (flags.config_path, flags.config_dir) if each]
    return flags, Composer(folders, flags.config_name or "config")


def answer_without_composing(flags: argparse.Namespace, composer: Composer) -> bool:
    """Serve the flags that need no settings. Returns whether there was one."""
    with explained():
        if flags.shell_completion:
            composer.hydra.shell_completion(composer.config_name, flags.overrides)
        elif flags.hydra_help:
            composer.hydra.hydra_help(composer.config_name, get_args_parser(), flags)
    return bool(flags.shell_completion or flags.hydra_help)


def show(flags: argparse.Namespace, composer: Composer, overrides: list[str]) -> None:
    """Serve --cfg and --info."""
    with explained():
        if flags.info:
            composer.hydra.show_info(flags.info, composer.config_name, overrides)
        else:
            composer.hydra.show_cfg(
                composer.config_name,
                overrides,
                flags.cfg,
                flags.package,
                resolve=flags.cfg == "job" or flags.resolve,
            )
