"""Estimates with 95% intervals that hold for few seeds. Seeds lie along the last axis."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from rlrun.base.experience import Array

ALPHA = 0.05


class Estimate(NamedTuple):
    """Each field is a number or an array. A bound is NaN where there is no interval."""

    value: Any
    low: Any = np.nan
    high: Any = np.nan


def t_quantile(freedom: Any) -> Any:
    return special.stdtrit(freedom, 1 - ALPHA / 2)


def t_interval(value: Any, standard_error: Any, freedom: Any) -> Estimate:
    margin = t_quantile(freedom) * standard_error
    return Estimate(value, value - margin, value + margin)


def mean_interval(scores: Array) -> Estimate:
    """Student's t interval, over the scores that are not NaN."""
    count = np.sum(~np.isnan(scores), axis=-1)
    with np.errstate(all="ignore"):
        mean = np.nansum(scores, axis=-1) / count
        variance = np.nansum((scores - mean[..., None]) ** 2, axis=-1) / (count - 1)
        return t_interval(mean, np.sqrt(variance / count), count - 1)


def winsorized(scores: Array) -> Array:
    """The lowest and highest quarters, moved in to the nearest score that the IQM keeps."""
    ordered, cut = np.sort(scores, axis=-1), scores.shape[-1] // 4
    return np.asarray(np.clip(scores, ordered[..., [cut]], ordered[..., [-1 - cut]]))


def iqm_interval(scores: Array) -> Estimate:
    """The mean of the middle half, with Yuen's standard error of a trimmed mean."""
    count = scores.shape[-1]
    if count < 2:
        return mean_interval(scores)
    kept = count - 2 * (count // 4)
    squares = winsorized(scores).var(axis=-1) * count
    iqm = stats.trim_mean(scores, 0.25, axis=-1)
    return t_interval(iqm, np.sqrt(squares / (kept * (kept - 1))), kept - 1)


def satterthwaite(variances: Array, counts: Array) -> Any:
    """The degrees of freedom of a sum of means, given their variances along the first axis."""
    with np.errstate(all="ignore"):
        shares = variances / variances.sum(axis=0)
        freedom = 1 / np.tensordot(1 / (counts - 1), shares**2, axes=1)
    return np.where(np.isnan(freedom), np.sum(counts - 1), freedom)
