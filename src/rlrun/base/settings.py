"""Typed settings. Classes hold types, meanings and checks; the values stand in conf/."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_SEEDS = 10_000

_COUNT = re.compile(r"(-?\d+\.?\d*(?:e\+?\d{1,2})?)([km]?)", re.IGNORECASE)
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def added_later(default: Any) -> Any:
    """A setting that older folders lack. At its default it stays out of their files and hashes."""
    return Field(default, exclude_if=lambda value: value == default)


def flatten(
    values: Mapping[Any, Any], prefix: str = "", keep_empty: bool = False
) -> Iterator[tuple[str, Any]]:
    """Nested settings by their dotted keys."""
    for key, value in values.items():
        if isinstance(value, dict) and (value or not keep_empty):
            yield from flatten(value, f"{prefix}{key}.", keep_empty)
        else:
            yield f"{prefix}{key}", value


def parse_count(value: object) -> int:
    """Read a whole number written as 1000000, 1_000_000, 1e6, 1M or 1000k."""
    match = _COUNT.fullmatch(str(value).replace("_", ""))
    if match:
        number = Decimal(match[1]) * _MULTIPLIERS[match[2].lower()]
        if number == int(number):
            return int(number)
    raise ValueError("should be a whole number, such as 2048, 300k, 1M or 1e6")


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(parse_count)]
CountOrZero = Annotated[int, Field(ge=0, le=10**12), BeforeValidator(parse_count)]
Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
PositiveFraction = Annotated[Number, Field(gt=0, le=1)]
