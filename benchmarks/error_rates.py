"""Simulate how often the report's verdicts are false and its intervals miss the truth.

Prints the tables of docs/statistics.md. The draws are seeded, so they come out the same each time.
"""

import argparse
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from rlrun.analysis.stats.intervals import ALPHA, Estimate, iqm_interval, mean_interval
from rlrun.analysis.stats.looks import level_at_each_look, look_until_decided
from rlrun.analysis.stats.resampling import percentile_bootstrap
from rlrun.analysis.stats.significance import guarded_p, holm, welch
from rlrun.analysis.stats.stratified import TaskScores, probability_of_improvement
from rlrun.base.experience import Array

Draw = Callable[[np.random.Generator, tuple[int, ...]], Array]

SEED_COUNTS = (3, 5, 10)
TRUE_GAP = 1.33
TASK_MEANS = np.array([0.3, 0.45, 0.6, 0.75, 0.9])[:, None]
TASK_DEVIATIONS = np.array([0.1, 0.25, 0.15, 0.2, 0.2])[:, None]

# Each has mean 0 and deviation 1.
SHAPES: dict[str, Draw] = {
    "normal": lambda generator, shape: generator.standard_normal(shape),
    "skewed": lambda generator, shape: generator.standard_exponential(shape) - 1,
    "two-humped": lambda generator, shape: (
        (6 * (generator.random(shape) < 0.7) + generator.standard_normal(shape) - 4.2)
        / np.sqrt(1 + 36 * 0.7 * 0.3)
    ),
}


def covers(estimate: Estimate, truth: float) -> float:
    return float(np.mean((estimate.low <= truth) & (truth <= estimate.high)))


def one_task(draw: Draw, seeds: int, trials: int) -> dict[str, float]:
    generator = np.random.default_rng(seeds)
    true_iqm = float(stats.trim_mean(draw(generator, (10**6,)), 0.25))
    a, b, c, d = draw(generator, (4, trials, seeds))
    difference, p = welch(a, b)
    pairs = [(a, b), (a, c), (a, d), (b, c), (b, d), (c, d)]
    adjusted = holm(np.stack([welch(*pair)[1] for pair in pairs], axis=-1))
    shifted, shifted_p = welch(a + TRUE_GAP, b)
    ten = draw(generator, (trials, 10))
    few = slice(trials // 10)
    return {
        "False verdicts": np.mean(p < ALPHA),
        "Any false, 4 groups": float(np.mean((adjusted < ALPHA).any(axis=-1))),
        "False, unequal spread": np.mean(welch(a, 3 * b)[1] < ALPHA),
        "False, against 10 seeds": np.mean(guarded_p(a, ten, welch(a, ten)[1]) < ALPHA),
        "Gap of 1.33 found": np.mean((shifted_p < ALPHA) & (shifted.value > 0)),
        "Mean covered": covers(mean_interval(a), 0),
        "IQM covered": covers(iqm_interval(a), true_iqm),
        "Difference covered": covers(difference, 0),
        "False by percentile bootstrap": 1 - covers(percentile_bootstrap(a[few], b[few], 1000), 0),
    }


def across_tasks(draw: Draw, seeds: int, trials: int) -> dict[str, float]:
    generator = np.random.default_rng(seeds)

    def sample(count: int) -> Array:
        return np.asarray(TASK_MEANS + TASK_DEVIATIONS * draw(generator, (len(TASK_MEANS), count)))

    population, level, handicap = sample(200_000), np.array([0.6]), 0.1
    truths = {
        "IQM covered": stats.trim_mean(population.ravel(), 0.25),
        "Mean covered": TASK_MEANS.mean(),
        "Optimality gap covered": np.maximum(1 - population, 0).mean(),
        "Improvement covered": np.mean(population > sample(200_000) - handicap),
        "Profile covered": np.mean(population > level),
    }
    hits = []
    for _ in range(trials):
        a, b = TaskScores(list(sample(seeds))), TaskScores(list(sample(seeds) - handicap))
        improvement = probability_of_improvement(a, b)
        estimates = [a.iqm(), a.mean(), a.optimality_gap(), improvement, a.profile(level)]
        hits.append([*map(covers, estimates, truths.values())])
    return dict(zip(truths, np.mean(hits, axis=0), strict=True))


def sequential(draw: Draw, batch: int, trials: int) -> dict[str, float]:
    """seeds=auto, with a cap of 30."""
    looks = tuple(range(batch, 31, batch))
    groups = draw(np.random.default_rng(batch), (4, trials, 30))
    a, b = groups[:2]
    level, strict = (level_at_each_look(looks, ALPHA / pairs) for pairs in (1, 6))

    def decided(first: Array, second: Array, at: float) -> Array:
        return look_until_decided(first, second, looks, at)[2] < at

    seeds, gap, p = look_until_decided(a + TRUE_GAP, b, looks, level)
    of_four = [decided(*pair, strict) for pair in itertools.combinations(groups, 2)]
    return {
        "False verdicts": decided(a, b, level).mean(),
        "Any false, 4 groups": np.any(of_four, axis=0).mean(),
        "False, unequal spread": decided(a, 3 * b, level).mean(),
        "False by the usual test at each look": decided(a, b, ALPHA).mean(),
        "Gap of 1.33 found": np.mean((p < level) & (gap > 0)),
        "Share of the cap used for it": seeds.mean() / 30,
    }


def print_table(
    simulate: Callable[[Draw, int, int], dict[str, float]], trials: int, count: str = "Seeds"
) -> None:
    def line(cells: Sequence[str]) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    for at, (shape, seeds) in enumerate((each, n) for each in SHAPES for n in SEED_COUNTS):
        rates = simulate(SHAPES[shape], seeds, trials)
        if at == 0:
            line(["Scores", count, *rates])
            line(["---", *["---:"] * (len(rates) + 1)])
        line([shape, str(seeds), *(f"{rate:.1%}" for rate in rates.values())])
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40_000, help="a twentieth across tasks")
    trials = parser.parse_args().trials
    print_table(one_task, trials)
    print_table(across_tasks, trials // 20)
    print_table(sequential, trials, "Batch")
