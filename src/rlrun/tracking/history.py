"""A run's three tables as the rows of one dashboard history."""

import math
import statistics
from collections import defaultdict

from rlrun.store.run import RunFolder
from rlrun.store.tables import Table

STEP = "env_steps"
_EPISODE_POINTS = 500

Row = dict[str, float]


def history(run: RunFolder, budget: int, last_step: int | None = None) -> list[tuple[int, Row]]:
    """One row for each step at which something was logged, in order.

    Training episodes are averaged in windows. All seeds of a configuration then share their steps,
    which a dashboard needs for a mean and spread. `last_step` ends the last window early.
    """
    width = math.ceil(budget / _EPISODE_POINTS)
    windows: dict[int, list[Row]] = defaultdict(list)
    for row in _rows(run.episodes):
        windows[min(math.ceil(row["step"] / width) * width, last_step or budget)].append(row)
    evaluations: dict[int, list[Row]] = defaultdict(list)
    for row in _rows(run.evals):
        evaluations[int(row["step"])].append(row)

    merged: dict[int, Row] = defaultdict(dict)
    for prefix, groups in (("train", windows), ("eval", evaluations)):
        for step, episodes in groups.items():
            merged[step][f"{prefix}/episodes"] = len(episodes)
            for column in ("return", "length"):
                values = [each[column] for each in episodes]
                merged[step][f"{prefix}/{column}"] = statistics.fmean(values)
    for row in _rows(run.metrics):
        step = int(row.pop("step"))
        merged[step] |= {f"metrics/{name}": value for name, value in row.items()}
    return [(step, {STEP: step, **merged[step]}) for step in sorted(merged)]


def _rows(table: Table) -> list[Row]:
    if not table.path.exists():  # the seed failed before it began
        return []
    columns, rows = table.read()
    return [
        {name: cell for name, cell in zip(columns, row, strict=False) if cell is not None}
        for row in rows
    ]
