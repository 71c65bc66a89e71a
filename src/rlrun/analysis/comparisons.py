"""Which groups are compared, and the verdict on each pair."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlrun.analysis.collecting import collect
from rlrun.analysis.filters import matching
from rlrun.analysis.runs import FULL_BUDGET, Group, listing
from rlrun.analysis.scores import Scored, Scoring
from rlrun.analysis.sequential import stored_verdict, winner_of
from rlrun.analysis.stats.intervals import ALPHA, Estimate
from rlrun.analysis.stats.resampling import percentile_bootstrap
from rlrun.analysis.stats.significance import (
    MOST_SEEDS,
    guarded_p,
    hedges_g,
    holm,
    kolmogorov_smirnov,
    seeds_needed,
    welch,
    wins,
)
from rlrun.analysis.summaries import UNKNOWN
from rlrun.base.errors import InputError, suggest
from rlrun.base.experience import Array
from rlrun.store.records import SequentialVerdict

Verdict = Literal["a", "b", "undecided"]

MOST_GROUPS_IN_ALL_PAIRS = 12


@dataclass
class Comparison:
    a: Scored
    b: Scored
    difference: Estimate = UNKNOWN  # a's mean less b's
    p: float = math.nan
    p_adjusted: float = math.nan
    verdict: Verdict = "undecided"
    verdict_without_diverged: Verdict = "undecided"
    effect_size: float = math.nan
    improvement: float = math.nan
    ks_statistic: float = math.nan
    ks_p: float = math.nan
    bootstrap: Estimate = UNKNOWN
    seeds_needed: int | None = None
    is_cut_off: bool = False  # the apparent winner owes its score to a shorter budget
    sequential: SequentialVerdict | None = None  # if given, p and the verdict are its own

    @property
    def env(self) -> str:
        return self.a.group.env

    @property
    def text(self) -> str:
        text = self._outcome(self.verdict)
        if self.sequential:
            seeds, cap = self.sequential.seeds, self.sequential.looks[-1]
            text += f", by the sequential test at {seeds} of at most {cap} seeds"
        elif math.isnan(self.p):
            text += ": a verdict needs at least 2 scored seeds in each group"
        elif self.is_cut_off:
            text += ": the budgets differ, and not every seed reached the threshold"
        elif self.difference.value == 0:
            text += ": the means are equal, and no number of seeds finds a gap of 0"
        elif self.verdict == "undecided" and self.seeds_needed:
            text += f": a gap of this size needs about {self.seeds_needed:,} seeds each"
        elif self.verdict == "undecided":
            text += f": a gap of this size needs over {MOST_SEEDS:,} seeds each"
        if self.verdict == "undecided" and self.p_adjusted < ALPHA and not self.is_cut_off:
            text += "; p runs too low between groups of unequal size"
        if self.verdict_without_diverged != self.verdict:
            text += f"; without the diverged seeds, {self._outcome(self.verdict_without_diverged)}"
        return text

    def _outcome(self, verdict: Verdict) -> str:
        winner = self.a if verdict == "a" else self.b
        return "undecided" if verdict == "undecided" else f"{winner.group.name} is better"


def find_baselines(groups: Sequence[Group], wanted: str | None) -> dict[str, Group]:
    """The baseline on each task that has it. `wanted` is a name, or conditions."""
    if wanted is None:
        return {}
    found = [each for each in groups if wanted in (each.name, each.method)]
    if not found:
        variants = {each.setup.variant for each in groups} & {*wanted.split()}
        among = [each for each in groups if not variants or each.setup.variant in variants]
        words = [w if "=" in w else f"algo={w}" for w in wanted.split() if w not in variants]
        try:
            setups = {run.setup.key() for run in matching([g.runs[0] for g in among], words, True)}
        except InputError:
            setups = set()
        found = [each for each in among if each.setup.key() in setups] if wanted.split() else []
    if not found:
        names = dict.fromkeys(each.name for each in groups)
        raise InputError(
            f"no group is the baseline '{wanted}'.{suggest(wanted, names)} "
            f"The groups are: {listing(names)}."
        )
    for env, rivals in collect(found, lambda each: each.env).items():
        if len(rivals) > 1:
            fitting = listing(each.name for each in rivals)
            raise InputError(f"the baseline '{wanted}' fits several groups on {env}: {fitting}.")
    return {each.env: each for each in found}


def choose_pairs(
    means: dict[str, float], baseline: str | None, lower_is_better: bool
) -> tuple[list[tuple[str, str]], int]:
    """The pairs of names to compare, and how many tests the correction must allow for."""
    if baseline in means:
        return [(name, baseline) for name in means if name != baseline], len(means) - 1
    every = math.comb(len(means), 2)
    if len(means) <= MOST_GROUPS_IN_ALL_PAIRS:
        return list(itertools.combinations(means, 2)), every
    # The scores choose the leader, so the correction still has to allow for every pair.
    leader = (min if lower_is_better else max)(means, key=means.__getitem__)
    return [(leader, name) for name in means if name != leader], every


def compare(
    groups: Sequence[Scored], baselines: dict[str, Group], scoring: Scoring
) -> list[Comparison]:
    """One correction covers the whole report: the chance of any false verdict in it is 5%."""
    comparisons, family, lower_is_better = [], 0, scoring.lower_is_better
    for env, rivals in collect(groups, lambda each: each.group.env).items():
        by_name = {each.group.name: each for each in rivals if each.scores.size}
        means = {name: float(each.scores.mean()) for name, each in by_name.items()}
        baseline = baselines[env].name if env in baselines else None
        pairs, tests = choose_pairs(means, baseline, lower_is_better)
        found = [Comparison(by_name[a], by_name[b]) for a, b in pairs]
        comparisons += found
        if len(pairs) == tests:
            family += sum(_is_testable(each.a.scores, each.b.scores) for each in found)
        else:
            family += math.comb(sum(len(each.scores) > 1 for each in by_name.values()), 2)

    samples = [(each.a.scores, each.b.scores) for each in comparisons]
    healthy = [(e.a.scores_without_diverged, e.b.scores_without_diverged) for e in comparisons]
    tested = _decide(samples, family, lower_is_better)
    any_diverged = any(each.group.count("diverged") for each in groups)
    retested = _decide(healthy, family, lower_is_better) if any_diverged else tested
    for comparison, outcome, other in zip(comparisons, tested, retested, strict=True):
        comparison.difference, comparison.p, comparison.p_adjusted, comparison.verdict = outcome
        comparison.verdict_without_diverged = other[-1]
        if not math.isnan(comparison.p):
            _add_details(comparison, family)
        if stored := stored_verdict(comparison.a, comparison.b, scoring, len(comparisons)):
            _adopt(comparison, stored)
    return comparisons


def _adopt(comparison: Comparison, stored: SequentialVerdict) -> None:
    """The scores decided how many seeds there are, so a test for a fixed number would mislead."""
    winner = winner_of(stored, comparison.a, comparison.b)
    verdict: Verdict = "undecided" if winner is None else "a" if winner is comparison.a else "b"
    comparison.sequential, comparison.p, comparison.p_adjusted = stored, stored.p, stored.p_adjusted
    if not comparison.is_cut_off:
        comparison.verdict = comparison.verdict_without_diverged = verdict


def _is_testable(a: Array, b: Array) -> bool:
    return min(len(a), len(b)) >= 2


def _decide(
    samples: Sequence[tuple[Array, Array]], family: int, lower_is_better: bool
) -> list[tuple[Estimate, float, float, Verdict]]:
    tests = [
        welch(a, b)
        if _is_testable(a, b)
        else (Estimate(a.mean() - b.mean()) if a.size and b.size else UNKNOWN, math.nan)
        for a, b in samples
    ]
    raw = np.array([p for _, p in tests], float)
    tested = [at for at, p in enumerate(raw) if not math.isnan(p)]
    adjusted, guarded = raw.copy(), raw.copy()
    adjusted[tested] = holm(raw[tested], family)
    guarded[tested] = holm(np.array([guarded_p(*samples[at], raw[at]) for at in tested]), family)
    outcomes = []
    for (difference, p), p_adjusted, p_guarded in zip(tests, adjusted, guarded, strict=True):
        ahead: Verdict = "a" if (difference.value > 0) != lower_is_better else "b"
        verdict = ahead if p_guarded < ALPHA else "undecided"
        outcomes.append((difference, float(p), float(p_adjusted), verdict))
    return outcomes


def _add_details(comparison: Comparison, family: int) -> None:
    a, b = comparison.a.scores, comparison.b.scores
    ks = kolmogorov_smirnov(a, b)
    comparison.ks_statistic, comparison.ks_p = float(ks.statistic), float(ks.pvalue)
    comparison.effect_size, comparison.improvement = hedges_g(a, b), float(wins(a, b).mean())
    comparison.bootstrap = percentile_bootstrap(a, b)
    faster, slower = sorted((comparison.a, comparison.b), key=lambda each: each.scores.mean())
    if any((run.budget or 0) < FULL_BUDGET * slower.scores.max() for run in faster.censored):
        comparison.is_cut_off = True
        comparison.verdict = comparison.verdict_without_diverged = "undecided"
    elif comparison.verdict == "undecided":
        comparison.seeds_needed = seeds_needed(a, b, ALPHA / family)
