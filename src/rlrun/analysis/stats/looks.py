"""Pocock's group-sequential test: Welch's test at each look, all at one stricter level."""

import functools

import numpy as np
from scipy import optimize, stats

from rlrun.analysis.stats.significance import welch
from rlrun.base.experience import Array


@functools.cache
def level_at_each_look(looks: tuple[int, ...], alpha: float) -> float:
    """The level at which the chance of a false verdict at any of the looks is `alpha`.

    `looks` are the numbers of seeds in each group. Statistics at two looks share their first
    seeds, so that their correlation is the root of the ratio of those numbers.
    """
    if len(looks) == 1:
        return alpha
    correlation = np.sqrt(np.minimum.outer(looks, looks) / np.maximum.outer(looks, looks))

    def excess(level: float) -> float:
        bound = np.full(len(looks), stats.norm.isf(level / 2))
        within = stats.multivariate_normal.cdf(
            bound, cov=correlation, lower_limit=-bound, abseps=alpha / 200, maxpts=10**5, rng=0
        )
        return float(1 - within - alpha)

    bonferroni = alpha / len(looks)
    if excess(bonferroni) >= 0:  # the integral is too coarse for so small a chance
        return bonferroni
    return float(optimize.brentq(excess, bonferroni, alpha, rtol=1e-3))


def look_until_decided(
    a: Array, b: Array, looks: tuple[int, ...], level: float
) -> tuple[Array, Array, Array]:
    """The seeds, the difference and p at the first look that decides, or else at the last.

    The last axis holds the seeds. Looks beyond the scores that there are have not been taken.
    """
    taken = np.array([each for each in looks if each <= min(a.shape[-1], b.shape[-1])])
    tests = [welch(a[..., :seeds], b[..., :seeds]) for seeds in taken]
    gaps, p = np.stack([gap.value for gap, _ in tests]), np.stack([p for _, p in tests])
    stops = p < level
    stops[-1] = True
    at = stops.argmax(axis=0)[None]
    return taken[at[0]], np.take_along_axis(gaps, at, 0)[0], np.take_along_axis(p, at, 0)[0]
