"""A pass over the command line that turns what researchers type into what Hydra accepts."""

import re
from collections.abc import Sequence

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.errors import HydraException

from rlrun.base.errors import InputError
from rlrun.base.settings import MAX_SEEDS

MAX_CONFIGURATIONS = 10_000


def parse(word: str) -> Override:
    if "=" not in word and not word.startswith("~"):
        raise InputError(
            f"'{word}' is not a setting: write key=value, with no spaces around the =."
        )
    if word.startswith("output_dir=") and not re.search(r"""['"]|\$\{""", word):
        word = "output_dir='{}'".format(re.sub(r"(\\+)$", r"\1\1", word.partition("=")[2]))
    try:
        return OverridesParser.create().parse_override(word)
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"cannot read '{word}' ({reason}). Quote text with odd characters: key=\"'text'\"."
        ) from error


def expand(words: Sequence[str], multirun: bool) -> list[list[Override]]:
    """The overrides of each configuration. Seeds are never an axis of the sweep."""
    overrides = [_with_seed_list(parse(word)) for word in words]
    keys = {each.key_or_group for each in overrides}
    if {"seed", "seeds"} <= keys:
        raise InputError("give either seed or seeds, not both.")
    total = 1
    for each in overrides:
        if each.key_or_group.startswith(("hydra.", "hydra/")):
            raise InputError(
                f"{each.key_or_group} has no effect: rlrun runs its own workers (see workers) "
                "and writes to output_dir."
            )
        if each.is_sweep_override():
            if not multirun:
                raise InputError(
                    f"'{each.input_line}' lists several values: add -m to sweep over them."
                )
            total *= _size(each, MAX_CONFIGURATIONS)
    if total > MAX_CONFIGURATIONS:
        raise InputError(
            f"the sweep has more than the limit of {MAX_CONFIGURATIONS:,} configurations."
        )
    return [
        [parse(word) for word in job] for job in BasicSweeper.split_arguments(overrides, None)[0]
    ]


def _size(override: Override, limit: int) -> int:
    """How many values a sweep has, counting no further than one past `limit`."""
    if not (override.is_choice_sweep() or override.is_range_sweep()):
        raise InputError(f"'{override.input_line}' is not a list or a range of values.")
    values = override.value()
    listed = values.range() if isinstance(values, RangeSweep) else values.list  # type: ignore[union-attr]
    size = sum(1 for _ in zip(listed, range(limit + 1), strict=False))
    if not size:
        raise InputError(f"'{override.input_line}' gives no values.")
    return size


def _with_seed_list(override: Override) -> Override:
    key = override.key_or_group
    if key not in ("seed", "seeds") or not override.is_sweep_override():
        return override
    if _size(override, MAX_SEEDS) > MAX_SEEDS:
        raise InputError(f"'{override.input_line}' is over the limit of {MAX_SEEDS:,} seeds.")
    return parse(f"{key}=[{','.join(override.sweep_string_iterator())}]")
