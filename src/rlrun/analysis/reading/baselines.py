"""Tables of other codebases' returns: a row for each seed, or a column for each algorithm."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from rlrun.analysis.collecting import collect
from rlrun.analysis.reading.sheets import MISSING, Row, Sheet, clean_name, column_keys, is_number
from rlrun.analysis.runs import Run, Setup
from rlrun.base.errors import InputError
from rlrun.base.experience import Array

UNNAMED_TASK = "task"

_LONG_FORM = "A table needs the columns algo, env, seed and return, or a column for each algorithm."
_LONG_COLUMNS = ("algo", "env", "seed", "return", "step")
_ROW_LABEL = re.compile(
    r"((seed|run|trial|rep|repeat|repetition|replicate)s?)?[ _]?(id|no\.?|number|#)?"
    r"|index|unnamed: 0"
)
_NOT_ALGORITHMS = ("env", "note", "notes", "comment", "comments", "remarks")
# Under such a column the rows are the points of one curve, and would pass for many seeds.
_PROGRESS = re.compile(
    r"(.*/)?((total|global|env|environment|training|time|num)[ _]?)*"
    r"_?(step|episode|epoch|iter|iteration|frame|update)s?"
)
_SUMMARY = re.compile(r"mean|avg|average|median|iqm|sd|std|std?dev|sem|min|max|sum|total|all")
_WHOLE_NUMBER = re.compile(r"-?\d{1,30}(\.0*)?")


def read_table(sheet: Sheet, env: str | None) -> list[Run]:
    header = sheet.find_header("algo", "return")
    return _read_wide(sheet, env) if header is None else _read_long(sheet, header, env)


def _read_long(sheet: Sheet, header: int, env: str | None) -> list[Run]:
    keys = column_keys(sheet.rows[header])
    for key in _LONG_COLUMNS:
        if keys.count(key) > 1:
            raise sheet.error(sheet.rows[header], f"two columns are named {key}.")
        if key not in keys and key != "step" and not (key == "env" and env):
            raise sheet.error(sheet.rows[header], f"there is no column {key}. {_LONG_FORM}")
    rows = sheet.body(header)
    algos, seeds = _names(sheet, rows, keys, "algo"), _seeds(sheet, rows, keys)
    envs = _envs(sheet, rows, keys, env)
    numbers = sheet.numbers(rows, [keys.index(key) for key in ("return", "step") if key in keys])
    returns = numbers[:, 0]
    steps = numbers[:, 1] if "step" in keys else np.zeros(len(rows))
    for at in np.flatnonzero(~((steps >= 0) & (steps < 2**62)))[:1]:
        raise sheet.error(rows[at], "the step is missing or out of range.")

    ends = []
    by_run = collect(range(len(rows)), lambda at: (algos[at], envs[at], seeds[at]))
    for (algo, task, seed), indices in by_run.items():
        order = np.array(indices)[np.argsort(steps[indices], kind="stable")]
        kept = _without_repeats(sheet, rows, order, steps, returns)
        last = rows[kept[-1]]
        run = Run(Setup("table", algo, task), seed, f"{sheet.path}, line {last.line}")
        _set_final(run, last.cells[keys.index("return")], returns[kept[-1]])
        if len(kept) < len(order):
            run.remarks.append("rows that repeat others are counted once")
        if gaps := np.count_nonzero(~np.isfinite(returns[kept[:-1]])):
            run.remarks.append(f"its curve skips {gaps} of its points, which have no finite return")
        if "step" in keys:
            run.evals = {"step": steps[kept], "return": returns[kept]}
            run.steps = run.budget = int(steps[kept[-1]])
        ends.append((run, last))
    _remark_on_settings(sheet.rows[header], ends)
    return [run for run, _ in ends]


def _remark_on_settings(top: Row, ends: list[tuple[Run, Row]]) -> None:
    """An ignored column that parts a group's seeds into a few lots looks like a setting."""
    ignored = [at for at, key in enumerate(column_keys(top)) if key and key not in _LONG_COLUMNS]
    for group in collect(ends, lambda end: end[0].setup.key()).values():
        for at in ignored:
            if 1 < len({row.cells[at] for _, row in group}) < len(group):
                for run, _ in group:
                    run.remarks.append(f"pooled, though the column {top.cells[at]} differs")


def _without_repeats(
    sheet: Sheet, rows: Sequence[Row], order: Array, steps: Array, returns: Array
) -> Array:
    repeats = np.flatnonzero(np.diff(steps[order]) == 0)
    for earlier, later in zip(order[repeats], order[repeats + 1], strict=True):
        if not np.array_equal(returns[earlier], returns[later], equal_nan=True):
            raise sheet.error(
                rows[later],
                f"a duplicate of the seed on line {rows[earlier].line}, with another return. "
                "Give each run a seed of its own, and each point of a curve a step of its own.",
            )
    return np.delete(order, repeats + 1)


def _read_wide(sheet: Sheet, env: str | None) -> list[Run]:
    # A title above the table fills fewer cells than the header, or the header's corner is empty.
    last_width = len(sheet.rows[-1].cells)
    is_title = [
        last_width > 1 and bool(row.cells[0]) and not any(row.cells[1:]) for row in sheet.rows[:-1]
    ]
    has_columns = any(any(row.cells[1:]) for row in sheet.rows)
    header = [*is_title, False].index(False) if has_columns else 0
    top, rows = sheet.rows[header], sheet.body(header)
    keys, names = column_keys(top), [*map(clean_name, top.cells)]
    labels = [at for at, key in enumerate(keys) if _ROW_LABEL.fullmatch(key)]
    columns = [at for at, key in enumerate(keys) if at not in labels and key not in _NOT_ALGORITHMS]
    is_other_table = any(_PROGRESS.fullmatch(key) or _SUMMARY.fullmatch(key) for key in keys)
    if is_other_table or not columns or all(is_number(key) for key in keys):
        raise sheet.error(top, f"the header is not understood. {_LONG_FORM}")
    if len({keys[at] for at in columns}) < len(columns):
        raise sheet.error(top, "two columns have the same name.")
    try:
        returns = sheet.numbers(rows, columns)
    except InputError as error:
        raise InputError(f"{error} With no column algo, each column is an algorithm.") from error
    _refuse_labels(sheet, rows, labels)
    if "seed" not in keys:
        _refuse_summaries(sheet, rows, returns)

    envs = _envs(sheet, rows, keys, env)
    unnumbered = [f"{sheet.path}:{row.line}" for row in rows]
    seeds = _seeds(sheet, rows, keys) if "seed" in keys else unnumbered
    runs = []
    for column, values in zip(columns, returns.T, strict=True):
        filled = [at for at, row in enumerate(rows) if row.cells[column].lower() not in MISSING]
        for copies in collect(filled, lambda at: (envs[at], seeds[at])).values():
            _without_repeats(sheet, rows, np.array(copies), np.zeros(len(rows)), values)
        # Columns need not be equally long, but a gap in one is a seed that gave no score.
        ends = {envs[at]: at for at in filled}
        for at, row in enumerate(rows):
            if at <= ends.get(envs[at], -1):
                setup = Setup("table", names[column], envs[at])
                runs.append(Run(setup, seeds[at], f"{sheet.path}, line {row.line}"))
                _set_final(runs[-1], row.cells[column], values[at])
    for name in sorted({names[at] for at in columns} - {run.setup.algo for run in runs}):
        raise sheet.error(top, f"the column {name} holds no returns.")
    return runs


def _refuse_labels(sheet: Sheet, rows: list[Row], columns: list[int]) -> None:
    """A row of means would pass for a seed, and a column of scores with no name for labels."""
    for column in columns:
        labels = [row.cells[column] for row in rows]
        for row, label in zip(rows, labels, strict=True):
            if any(labels) and not _WHOLE_NUMBER.fullmatch(label):
                problem = f"{label!r} in column {column + 1} is not the number of a seed."
                raise sheet.error(row, f"{problem} Name the column, or take the row out.")


def _refuse_summaries(sheet: Sheet, rows: list[Row], returns: Array) -> None:
    """Totals or means with no label, among the last rows: deviations may follow them."""
    for at in range(max(len(rows) - 3, 3), len(rows)):
        above, row = np.ma.masked_invalid(returns[:at]), returns[at]
        if not (np.isfinite(row).all() and (above.std(axis=0).filled(0) > 0).all()):
            continue
        # A spreadsheet saves them rounded. With one column, a near miss is too often chance.
        has_several = len(row) > 1
        slack = 1e-6 * np.abs(row) + 0.005 * has_several * above.std(axis=0)
        summaries = [above.sum(axis=0), *([above.mean(axis=0)] if has_several else [])]
        if any((np.abs(each - row) <= slack).all() for each in summaries):
            problem = "this row is the total or mean of those above."
            raise sheet.error(rows[at], f"{problem} Take it out, or add a column seed.")


def _set_final(run: Run, cell: str, value: float) -> None:
    if np.isfinite(value):
        run.final = float(value)
    else:
        run.status = "failed" if cell.lower() in MISSING else "diverged"
        run.remarks.append(f"its last return is {cell or 'empty'}")


def _envs(sheet: Sheet, rows: list[Row], keys: list[str], env: str | None) -> list[str]:
    return _names(sheet, rows, keys, "env") if "env" in keys else [env or UNNAMED_TASK] * len(rows)


def _seeds(sheet: Sheet, rows: list[Row], keys: list[str]) -> list[int | str]:
    names = _names(sheet, rows, keys, "seed")
    for name in filter(lambda name: _SUMMARY.fullmatch(name.lower()), dict.fromkeys(names)):
        raise sheet.error(rows[names.index(name)], f"{name!r} is not a seed. Take the row out.")
    seeds: dict[str, int | str] = {
        name: int(name.partition(".")[0]) if _WHOLE_NUMBER.fullmatch(name) else name
        for name in set(names)
    }
    return [seeds[name] for name in names]


def _names(sheet: Sheet, rows: list[Row], keys: list[str], key: str) -> list[str]:
    clean, column = functools.cache(clean_name), keys.index(key)
    names = [clean(row.cells[column]) for row in rows]
    if "" in names:
        raise sheet.error(rows[names.index("")], f"the {key} is empty.")
    if twins := _look_alikes(dict.fromkeys(names)):
        raise sheet.error(
            rows[names.index(twins[1])],
            f"the {key} {twins[1]!r} is almost {twins[0]!r}. Spell them alike, or further apart.",
        )
    return names


def _look_alikes(names: Iterable[str]) -> list[str]:
    alike = collect(names, lambda name: unicodedata.normalize("NFKC", name).casefold().rstrip("."))
    return next((twins for twins in alike.values() if len(twins) > 1), [])


def read_ranges(sheet: Sheet) -> dict[str, tuple[float, float]]:
    """For each task, the scores that normalise to 0 and 1."""
    header = sheet.find_header("env") or 0
    keys = column_keys(sheet.rows[header])
    if not {"env", "low", "high"} <= {*keys}:
        raise sheet.error(sheet.rows[header], "the columns should be env, low and high.")
    rows, ranges = sheet.body(header), {}
    bounds = sheet.numbers(rows, [keys.index("low"), keys.index("high")]).tolist()
    for row, env, (low, high) in zip(rows, _names(sheet, rows, keys, "env"), bounds, strict=True):
        if env in ranges or not 0 < abs(high - low) < np.inf:
            raise sheet.error(row, f"{env} needs one row, with a low and a high that differ.")
        ranges[env] = (low, high)
    return ranges
