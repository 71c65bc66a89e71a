"""Argument parsing for the sub-commands."""

import argparse
from typing import NoReturn

from rlrun.base.errors import InputError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, as every other bad input is."""

    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(prog=f"rlrun {command}", description=description)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
