"""Aggregates over tasks (Agarwal et al. 2021), with intervals from a stratified bootstrap.

Seeds are resampled within each task, and every task weighs the same. The percentiles of such a
bootstrap are too narrow for few seeds. So each resample draws one seed fewer than the task has,
which makes its variance unbiased, and the interval is built on that with Student's t.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.analysis.stats.intervals import (
    Estimate,
    satterthwaite,
    t_interval,
    t_quantile,
    winsorized,
)
from rlrun.analysis.stats.resampling import resampling_weights
from rlrun.analysis.stats.significance import wins
from rlrun.base.experience import Array

_RESAMPLES = 2000


class TaskScores:
    """One method's normalised scores: an array of seeds for each task."""

    def __init__(self, tasks: Sequence[Array]) -> None:
        self.tasks = tasks
        self.counts = np.array([len(each) for each in tasks])
        self._scores = np.concatenate(tasks)
        self._weights = np.hstack(self.task_weights(side=0)) / len(tasks)

    def task_weights(self, side: int) -> list[Array]:
        """For each task, shaped [resample, seed]. The first row is the sample itself."""
        return [
            np.vstack(
                [
                    np.full(count, 1 / count),
                    resampling_weights(count, max(count - 1, 1), _RESAMPLES, 2 * task + side),
                ]
            )
            for task, count in enumerate(self.counts.tolist())
        ]

    def iqm(self) -> Estimate:
        order = np.argsort(self._scores, kind="stable")
        cut = len(order) // 4 / len(order)
        kept = np.clip(np.cumsum(self._weights[:, order], axis=1), cut, 1 - cut)
        iqms = np.diff(kept, axis=1, prepend=cut) @ self._scores[order] / (1 - 2 * cut)
        return self._interval(iqms, winsorized(self._scores))

    def mean(self) -> Estimate:
        return self._interval(self._weights @ self._scores, self._scores)

    def optimality_gap(self) -> Estimate:
        """The mean shortfall from a normalised score of 1."""
        shortfalls = np.maximum(1 - self._scores, 0)
        value, low, high = self._interval(self._weights @ shortfalls, shortfalls)
        return Estimate(value, np.maximum(low, 0), high)

    def profile(self, levels: Array) -> Estimate:
        """The share of runs that score above each level."""
        shares = self._weights @ (self._scores[:, None] > levels)
        return _share_interval(shares[0], shares[1:].var(axis=0), self.counts)

    def _interval(self, resampled: Array, contributions: Array) -> Estimate:
        if self.counts.min() < 2:
            return Estimate(resampled[0])
        by_task = np.split(contributions, np.cumsum(self.counts)[:-1])
        variances = np.array([each.var(ddof=1) / len(each) for each in by_task])
        return t_interval(resampled[0], resampled[1:].std(), satterthwaite(variances, self.counts))


def probability_of_improvement(a: TaskScores, b: TaskScores) -> Estimate:
    """The chance that a run of `a` beats a run of `b` on a task picked at random."""
    by_task, excess = [], 0.0
    for task, (ours, theirs) in enumerate(zip(a.task_weights(0), b.task_weights(1), strict=True)):
        won = wins(a.tasks[task], b.tasks[task])
        by_task.append(np.sum((ours @ won) * theirs, axis=1))
        # Resampling both sides counts three times the variance that belongs to neither alone.
        joint = won - won.mean(axis=0) - won.mean(axis=1, keepdims=True) + won.mean()
        excess += 2 * np.mean(joint**2) / max((won.shape[0] - 1) * (won.shape[1] - 1), 1)
    shares = np.mean(by_task, axis=0)
    variance = shares[1:].var() - excess / len(by_task) ** 2
    return _share_interval(shares[0], variance, np.minimum(a.counts, b.counts), sides=2)


def _share_interval(share: Any, variance: Any, counts: Array, sides: int = 1) -> Estimate:
    """Wilson's interval, for the number of trials that would have this variance.

    It stays within 0 and 1, and has a width even when all resamples agree.
    """
    share = np.clip(share, 0, 1)
    if counts.min() < 2:
        return Estimate(share, share * np.nan, share * np.nan)
    runs = len(counts) ** 2 / np.sum(1 / counts)
    with np.errstate(all="ignore"):
        trials = np.where(variance > 1e-20, share * (1 - share) / variance, runs)
    pull = t_quantile(sides * np.sum(counts - 1)) ** 2 / trials
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, centre - margin, centre + margin)
