"""The statistics of one group."""

import math
from dataclasses import dataclass

import numpy as np

from rlrun.analysis.runs import Group
from rlrun.analysis.scores import Scored
from rlrun.analysis.stats.intervals import Estimate, iqm_interval, mean_interval
from rlrun.analysis.stats.resampling import (
    Halves,
    percentile_bootstrap,
    power_under_lift,
    split_in_halves,
)

UNKNOWN = Estimate(math.nan)


@dataclass
class Summary:
    """A number that too few seeds leave undefined is NaN."""

    scored: Scored
    n: int
    mean: Estimate = UNKNOWN
    iqm: Estimate = UNKNOWN
    median: float = math.nan
    deviation: float = math.nan
    lowest: float = math.nan
    highest: float = math.nan
    bootstrap: Estimate = UNKNOWN
    lift_power: float = math.nan
    halves: Halves | None = None

    @property
    def group(self) -> Group:
        return self.scored.group


def summarize(scored: Scored, half_size: int | None) -> Summary:
    scores = scored.scores
    summary = Summary(scored, len(scores))
    if len(scores) >= 1:
        summary.mean, summary.iqm = mean_interval(scores), iqm_interval(scores)
        summary.lowest, summary.median, summary.highest = np.quantile(scores, [0, 0.5, 1]).tolist()
    if len(scores) >= 2:
        summary.deviation = float(scores.std(ddof=1))
        summary.bootstrap = percentile_bootstrap(scores)
        summary.lift_power = power_under_lift(scores)
    size = half_size or len(scores) // 2
    if 2 <= size <= len(scores) // 2:
        summary.halves = split_in_halves(scores, size)
    return summary
