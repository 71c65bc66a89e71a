"""Each statistic against SciPy or a case worked by hand, and its error rate by simulation."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from rlrun.analysis.runs import Series
from rlrun.analysis.scores import mean_height, steps_to_reach
from rlrun.analysis.stats.intervals import iqm_interval, mean_interval
from rlrun.analysis.stats.resampling import percentile_bootstrap, power_under_lift, split_in_halves
from rlrun.analysis.stats.significance import guarded_p, hedges_g, holm, seeds_needed, welch, wins
from rlrun.analysis.stats.stratified import TaskScores, probability_of_improvement


def samples(seed):
    generator = np.random.default_rng(seed)
    return [generator.normal(*generator.uniform(1, 9, 2), generator.integers(2, 15)) for _ in "ab"]


def standardized(count):
    return stats.zscore(np.arange(count, dtype=float), ddof=1)


def coverage(estimate, truth=0):
    return np.mean((estimate.low <= truth) & (truth <= estimate.high))


@pytest.mark.parametrize("seed", range(10))
def test_intervals_and_tests_agree_with_scipy(seed):
    a, b = samples(seed)
    assert mean_interval(a)[1:] == approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))
    expected = stats.ttest_ind(a, b, equal_var=False)
    difference, p = welch(a, b)
    assert p == approx(expected.pvalue)
    assert difference == approx((a.mean() - b.mean(), *expected.confidence_interval()))
    assert wins(a, b).sum() == stats.mannwhitneyu(a, b).statistic
    # Against a constant, Yuen's two-sample test is the test that the IQM's interval inverts.
    for bound in iqm_interval(a)[1:]:
        yuen = stats.ttest_ind(a, bound + 1e-6 * standardized(8), trim=0.25, equal_var=False)
        assert yuen.pvalue == approx(0.05, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_comparison_depends_on_neither_side_nor_unit(seed):
    a, b = samples(seed)
    assert welch(b, a)[1] == approx(welch(a, b)[1])
    assert welch(1e6 * a - 7, 1e6 * b - 7)[1] == approx(welch(a, b)[1])
    assert hedges_g(3 * b + 1, 3 * a + 1) == approx(-hedges_g(a, b))
    assert seeds_needed(1e-3 * b, 1e-3 * a) == seeds_needed(a, b)


def test_cases_worked_by_hand():
    assert iqm_interval(np.array([100.0, 1, 2, 3, 4, 5, 6, -50])).value == 3.5
    # A gap of 3 pooled deviations, times 1 - 3 / (4 * 4 - 1).
    assert hedges_g(np.array([4.0, 5, 6]), np.array([1.0, 2, 3])) == approx(2.4)
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.2, 0.001]), family=10) == approx([1, 0.01])
    assert wins(np.array([1, 2]), np.array([2, 0])).mean() == 2.5 / 4


def test_curve_scores_worked_by_hand():
    curve = Series(np.array([10.0, 20, 40, 50]), np.array([2.0, 10, 0, 20]))
    assert mean_height(curve) == (10 * 2 + 10 * 6 + 20 * 5 + 10 * 10) / 50
    assert steps_to_reach(curve, 10, window=1) == 20
    assert steps_to_reach(curve, 10, window=2) == 50
    assert steps_to_reach(curve, 11, window=2) == np.inf


def test_scores_with_no_spread_get_the_exact_permutation_p():
    assert welch(np.full(3, 500.0), np.full(3, 500.0))[1] == 1
    assert welch(np.full(3, 0.1), np.full(3, 0.7))[1] == approx(2 / 20)
    assert welch(np.ones(2), np.zeros(5))[1] == approx(1 / 21)
    assert seeds_needed(np.ones(3), np.zeros(3)) == 4
    assert seeds_needed(np.ones(3), np.ones(3)) is None


@pytest.mark.parametrize(("gap", "seeds"), [(0.2, 394), (0.5, 64), (0.8, 26), (1, 17), (0, None)])
def test_seeds_needed_are_those_of_the_power_tables(gap, seeds):
    assert seeds_needed(standardized(3) + gap, standardized(3)) == seeds


def test_percentile_bootstrap_agrees_with_scipy():
    a, b = np.random.default_rng(0).exponential(size=(2, 12))

    def gap(a, b, axis):
        return a.mean(axis) - b.mean(axis)

    expected = stats.bootstrap((a, b), gap, method="percentile", rng=1).confidence_interval
    assert percentile_bootstrap(a, b)[1:] == approx(tuple(expected), abs=0.04)


def test_power_under_a_lift():
    assert power_under_lift(100 + standardized(5)) == 1
    assert power_under_lift(standardized(30)) < 0.09
    # A gap of 25 against deviations of 31.7 and 39.7 has a power of 0.75 at 30 seeds.
    assert power_under_lift(100 + 32.3 * standardized(30)) == approx(0.75, abs=0.06)


def test_halves_of_two_clusters():
    scores = np.array([0.0, 1, 2, 3, 100, 101, 102, 103])
    halves = split_in_halves(scores, 4)
    assert (halves.first_mean, halves.second_mean) == (1.5, 101.5)
    assert halves.p == approx(stats.ttest_ind(scores[:4], scores[4:], equal_var=False).pvalue)
    # Only 2 of the 70 splits part the clusters.
    assert halves.welch_rate == halves.ks_rate == approx(2 / 70, abs=0.02)
    assert split_in_halves(np.full(6, 0.1), 3)[-3:] == (0, 0, 0)


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_error_rates_on_normal_scores(seeds):
    a, b = np.random.default_rng(seeds).standard_normal((2, 40_000, seeds))
    difference, p = welch(a, b)
    assert np.mean(p < 0.05) <= 0.06
    for estimate in (mean_interval(a), iqm_interval(a), difference):
        assert 0.93 <= coverage(estimate) <= 0.97
    assert coverage(percentile_bootstrap(a[:2000], b[:2000], 500)) < 0.93
    assert (np.mean(welch(a + 1.33, b)[1] < 0.05) >= 0.75) == (seeds == 10)


@pytest.mark.parametrize("seeds", [3, 4])
@pytest.mark.parametrize("spread", [0.3, 1, 3])
def test_verdicts_hold_between_groups_of_unequal_size(seeds, spread):
    draws = np.random.default_rng(seeds).standard_normal((40_000, seeds + 10))
    a, b = spread * draws[:, :seeds], draws[:, seeds:]
    assert np.mean(guarded_p(a, b, welch(a, b)[1]) < 0.05) <= 0.06


def test_aggregates_worked_by_hand():
    a = TaskScores([np.array([0.0, 0.2, 0.4, 2.0]), np.array([0.6, 0.8, 1.0, 0.1])])
    b = TaskScores([np.array([0.2, 0.3]), np.array([0.0, 0.0])])
    assert a.iqm().value == approx((0.2 + 0.4 + 0.6 + 0.8) / 4)
    assert a.optimality_gap().value == approx((1 + 0.8 + 0.6 + 0.4 + 0.2 + 0.9) / 8)
    assert a.profile(np.array([-1, 0.4, 2])).value == approx([1, 0.5, 0])
    assert probability_of_improvement(a, b).value == approx((4.5 / 8 + 1) / 2)


def test_each_task_weighs_the_same_whatever_its_seeds():
    scores = TaskScores([np.zeros(2), np.ones(10)])
    assert (scores.mean().value, scores.iqm().value) == approx((0.5, 0.5))


@pytest.mark.parametrize("seed", range(5))
def test_stratified_bootstrap_agrees_with_closed_forms(seed):
    tasks = np.random.default_rng(seed).random((2, seed + 3)) * [[1], [3]] + [[0], [50]]
    scores = TaskScores(list(tasks))
    assert scores.iqm().value == approx(stats.trim_mean(tasks.ravel(), 0.25))
    # The mean of two tasks' means has half the interval of their difference.
    low, high = stats.ttest_ind(*tasks, equal_var=False).confidence_interval()
    assert scores.mean().high - scores.mean().low == approx((high - low) / 2, rel=0.06)


def test_stratified_intervals_hold_with_three_seeds():
    draws = np.random.default_rng(0).standard_normal((600, 2, 4, 3))
    pairs = [(TaskScores(list(a)), TaskScores(list(b))) for a, b in draws]
    assert 0.93 <= np.mean([coverage(a.iqm()) for a, _ in pairs]) <= 0.98
    improvements = [probability_of_improvement(a, b) for a, b in pairs]
    assert 0.93 <= np.mean([coverage(each, 0.5) for each in improvements]) <= 0.98


def test_a_clean_sweep_still_has_an_interval_and_one_seed_has_none():
    high, low = TaskScores([np.arange(3.0) + 9] * 2), TaskScores([np.arange(3.0)] * 2)
    assert 0.3 < probability_of_improvement(high, low).low < 0.9
    assert np.isnan(TaskScores([np.ones(1), np.arange(3.0)]).iqm().low)
