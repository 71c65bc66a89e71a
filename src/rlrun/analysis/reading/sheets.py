"""Delimited text as spreadsheets save it: its rows, names and numbers."""

import csv
import io
import itertools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from bs4 import UnicodeDammit

from rlrun.base.errors import InputError
from rlrun.base.experience import Array

DecimalMark = Literal["point", "comma"]

MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".npy", ".npz", ".json", ".zip")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)")
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ", '"), "comma": (",", ". '")}
_NUMBER = {
    name: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{thousands}]\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for name, (mark, thousands) in _MARKS.items()
}
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class Sheet:
    path: Path
    text: str
    delimiter: str
    rows: list[Row]  # without the empty ones
    decimal: DecimalMark | None

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {problem}")

    def find_header(self, *names: str) -> int | None:
        """The index of the first row that holds one of these column names."""
        found = (at for at, row in enumerate(self.rows[:50]) if {*names} & {*column_keys(row)})
        return next(found, None)

    def body(self, header: int) -> list[Row]:
        """The rows below the header, each with a cell for every column."""
        rows, width = self.rows[header + 1 :], len(self.rows[header].cells)
        if not rows:
            raise InputError(f"{self.path} has no rows below its header.")
        for row in rows:
            if any(row.cells[width:]):
                raise self.error(row, f"there are more cells than the header's {width}.")
            row.cells.extend([""] * (width - len(row.cells)))
        return rows

    def numbers(self, rows: Sequence[Row], columns: Sequence[int]) -> Array:
        """Shaped [row, column]. A missing value is NaN."""
        cells = [row.cells[column] for row in rows for column in columns]
        if self._has_decimal_points(cells):
            try:
                return np.array(cells, float).reshape(len(rows), -1)
            except ValueError:
                pass  # missing values and thousands marks need the slower way
        words = [unicodedata.normalize("NFKC", each).lower() for each in cells]
        words = [each.replace("\N{MINUS SIGN}", "-") for each in words]
        marks = [self.decimal] if self.decimal else list(_MARKS)
        readings = {mark: [_number(word, mark) for word in words] for mark in marks}
        whole = [np.array(each, float) for each in readings.values() if None not in each]

        def refuse(at: int, problem: str) -> InputError:
            return self.error(rows[at // len(columns)], f"{cells[at]!r} {problem}")

        if not whole:
            closest = min(readings.values(), key=lambda reading: reading.count(None))
            raise refuse(closest.index(None), "is not a number like the others.")
        differing = np.flatnonzero((whole[0] != whole[-1]) & ~np.isnan(whole[0]))
        if differing.size and not self._has_decimal_points(cells):
            problem = "can be read in two ways. Add --decimal point or --decimal comma."
            raise refuse(int(differing[0]), problem)
        return whole[0].reshape(len(rows), -1)

    def _has_decimal_points(self, cells: Sequence[str]) -> bool:
        if self.decimal:
            return self.decimal == "point"
        # Semicolons are the sign of a locale in which 1.234 may be a thousand and more.
        return self.delimiter != ";" and not any("," in cell for cell in cells)


def read_sheet(path: Path, decimal: DecimalMark | None) -> Sheet:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if not content:
        raise InputError(f"{path} is empty.")
    # A byte-order mark decides, then UTF-8, then what Excel saves in the West. Guessing from
    # letter frequencies garbles short files.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    is_known = (decoded.original_encoding or "").startswith(("utf", "windows-1252"))
    if (
        not is_known
        or decoded.contains_replacement_characters
        or path.suffix.lower() in _OTHER_FORMATS
    ):
        raise InputError(f"{path} is not a CSV file. Save it as CSV in UTF-8.")
    text = decoded.unicode_markup or ""
    try:
        delimiter = max("\t;,", key=lambda each: _regularity(text, each))
        rows = _split(text, delimiter if _regularity(text, delimiter) else ",")
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}.") from error
    if not rows:
        raise InputError(f"{path} has only empty rows.")
    return Sheet(path, text, delimiter, rows, decimal)


def _split(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [*map(str.strip, cells)]) for cells in reader)
    filled = (row for row in rows if any(row.cells) and not row.cells[0].startswith("```"))
    return list(itertools.islice(filled, most))


def _regularity(text: str, delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(row.cells) for row in _split(text[:20_000], delimiter, most=50))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _number(word: str, mark: DecimalMark) -> float | None:
    if word in MISSING or _NOT_FINITE.fullmatch(word):
        return float("nan")
    if not _NUMBER[mark].fullmatch(word):
        return None
    point, thousands = _MARKS[mark]
    return float(re.sub(f"[{thousands}]", "", word).replace(point, "."))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.lower()) for pattern in _NUMBER.values())


def clean_name(cell: str) -> str:
    """One spelling for names that look the same: composed accents, no control characters."""
    text = unicodedata.normalize("NFC", _COLOUR_CODE.sub("", cell))
    visible = (" " if unicodedata.category(each) == "Cc" else each for each in text)
    return " ".join("".join(visible).split())


def column_keys(header: Row) -> list[str]:
    return [clean_name(cell).lower() for cell in header.cells]
