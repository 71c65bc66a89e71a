"""The `search` section of a sweep file, as Optuna's distributions."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from rlrun.base.errors import InputError
from rlrun.base.settings import parse_count
from rlrun.config.overrides import as_word

_RANGE_KEYS = {"low", "high", "log"}
_NOT_SEARCHED = (
    "env", "env.id", "env.entry_point", "env.max_episode_steps", "algo.name", "steps", "seed",
    "seeds", "device", "workers", "memory_gb", "output_dir",
)  # fmt: skip
_DIGITS = 3  # more would only make the winner harder to read


class SearchSpace:
    """Choices are held as the words that would be typed, since Optuna takes only simple values."""

    def __init__(self, section: Mapping[str, Any], fixed: set[str]) -> None:
        entries = {key: each for key, each in _entries(section) if key not in fixed}
        if not entries:
            raise InputError("there is nothing to search: the file needs settings under `search`.")
        self.distributions = {key: _distribution(key, each) for key, each in entries.items()}
        self._choices = {
            as_word(key, value): value
            for key, each in entries.items()
            if isinstance(each, list)
            for value in each
        }

    def values(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that Optuna's draws stand for."""
        return {key: self._value(self.distributions[key], each) for key, each in drawn.items()}

    def extremes(self) -> Iterator[tuple[str, list[Any]]]:
        """For each setting, its choices or the ends of its range."""
        for key, each in self.distributions.items():
            if isinstance(each, FloatDistribution | IntDistribution):
                yield key, [each.low, each.high]
            elif isinstance(each, CategoricalDistribution):
                yield key, [self._choices[str(word)] for word in each.choices]

    def _value(self, distribution: BaseDistribution, drawn: Any) -> Any:
        if not isinstance(distribution, FloatDistribution):
            return self._choices[drawn] if isinstance(drawn, str) else drawn
        low, high = distribution.low, distribution.high
        if distribution.log:
            return min(max(float(f"{drawn:.{_DIGITS}g}"), low), high)
        return min(max(round(drawn, _DIGITS - math.ceil(math.log10(high - low))), low), high)


def _entries(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict) and value and not value.keys() & _RANGE_KEYS:
            yield from _entries(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _distribution(key: str, entry: Any) -> BaseDistribution:
    if key in _NOT_SEARCHED or key.startswith(("eval.", "checkpoint.", "wandb")):
        raise InputError(f"{key} cannot be searched: trials must be measured alike.")
    if isinstance(entry, list) and entry:
        return CategoricalDistribution([*dict.fromkeys(as_word(key, each) for each in entry)])
    if not (isinstance(entry, dict) and {"low", "high"} <= entry.keys() <= _RANGE_KEYS):
        raise InputError(
            f"search.{key} should be a list, or a range: {{low: 1e-5, high: 1e-3, log: true}}."
        )
    try:
        low, high = (
            each if isinstance(each, float) else parse_count(each)
            for each in (entry["low"], entry["high"])
        )
        if not (low < high and math.isfinite(high - low)):
            raise ValueError("low should be below high")
        if isinstance(low, int) and isinstance(high, int):
            if high - low == 1:
                raise ValueError(
                    f"write [{low}, {high}] for these two values, or {low}.0 for all between"
                )
            return IntDistribution(low, high, log=entry.get("log") is True)
        return FloatDistribution(low, high, log=entry.get("log") is True)
    except ValueError as error:
        raise InputError(f"search.{key}: {str(error).removesuffix('.')}.") from error
