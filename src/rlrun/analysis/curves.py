"""Learning curves and logged metrics: each seed, and the mean with its interval."""

from dataclasses import dataclass

import numpy as np

from rlrun.analysis.runs import Run, Series
from rlrun.analysis.scores import Scored
from rlrun.analysis.stats.intervals import Estimate, mean_interval
from rlrun.base.experience import Array

TRAINING = "training return"
EVALUATION = "evaluation return"
LENGTH = "episode length"


@dataclass
class Curve:
    steps: Array
    seconds: Array | None  # the seeds' mean wall time at each step
    seeds: Array  # shaped [seed, point]; NaN where a seed has no value
    mean: Estimate


def quantities(runs: list[Run]) -> list[str]:
    """What can be drawn for these runs, the returns first."""
    found = [
        *([TRAINING] if any(run.training().steps.size for run in runs) else []),
        *([EVALUATION] if any(run.evaluations().steps.size > 1 for run in runs) else []),
        *([LENGTH] if any(len(run.episodes.get("length", ())) for run in runs) else []),
    ]
    logged = (name for run in runs for name, column in run.metrics.items() if _has_values(column))
    return found + [name for name in dict.fromkeys(logged) if name not in ("step", "seconds")]


def _has_values(column: Array) -> bool:
    return bool(np.isfinite(column).any())


def make_curve(scored: Scored, quantity: str, points: int) -> Curve:
    """The mean leaves out failed and unfinished seeds, as the tables do, unless all are such."""
    runs = scored.group.runs
    series = [_series(run, quantity) for run in runs]
    counted = np.array([run.status in ("finished", "diverged") for run in runs])
    grid = _grid(runs, series, quantity, points)
    seeds = np.array([_on_grid(each, grid) for each in series])
    for run, logged, values in zip(runs, series, seeds, strict=True):
        if run.status == "finished" and logged.steps.size:  # its last episode ends a little early
            values[grid > logged.steps.max()] = values[~np.isnan(values)][-1]
        elif run.status == "diverged" and quantity in (TRAINING, EVALUATION):
            values[grid > logged.steps.max(initial=-1)] = scored.diverged_return(run)
    if not counted.any():
        counted[:] = True
    clocks = [Series.of(run.metrics, "seconds") for run in runs]
    seconds = _mean_seconds([each for each, ok in zip(clocks, counted, strict=True) if ok], grid)
    return Curve(grid, seconds, seeds, mean_interval(seeds[counted].T))


def _series(run: Run, quantity: str) -> Series:
    if quantity == EVALUATION:
        return run.evaluations()
    if quantity in (TRAINING, LENGTH):
        return Series.of(run.episodes, "return" if quantity == TRAINING else "length")
    return Series.of(run.metrics, quantity)


def _grid(runs: list[Run], series: list[Series], quantity: str, points: int) -> Array:
    """The steps that were logged, where they are few, or else the ends of equal bins."""
    logged = np.concatenate([each.steps for each in series])
    if quantity not in (TRAINING, LENGTH) and len(distinct := np.unique(logged)) <= points:
        return distinct
    end = max(logged.max(), *(run.budget or 0 for run in runs if run.status == "finished"), 1)
    return np.linspace(0, end, points + 1)[1:]


def _on_grid(series: Series, grid: Array) -> Array:
    """The mean of the values in each bin. Empty bins between others are interpolated."""
    if not series.steps.size:
        return np.full(len(grid), np.nan)
    bins, means = Series(np.searchsorted(grid, series.steps), series.values).by_step()
    return np.asarray(np.interp(grid, grid[bins], means, left=np.nan, right=np.nan))


def _mean_seconds(clocks: list[Series], grid: Array) -> Array | None:
    """A seed that stopped early is taken to go on at its pace, so that time never runs back."""
    times = [
        np.interp(grid, np.append(0, steps), np.append(0, seconds))
        + np.maximum(grid - steps[-1], 0) * seconds[-1] / max(steps[-1], 1)
        for steps, seconds in clocks
        if steps.size
    ]
    return np.mean(times, axis=0) if times else None
