"""The verdicts of `seeds=auto`: making them, and finding a stored one for a report."""

import numpy as np

from rlrun.analysis.scores import Scored, Scoring
from rlrun.analysis.stats.intervals import ALPHA
from rlrun.analysis.stats.looks import level_at_each_look, look_until_decided
from rlrun.store.configuration import identity_hash, short_hash
from rlrun.store.records import SequentialVerdict


def judge(
    a: Scored, b: Scored, scoring: Scoring, looks: tuple[int, ...], comparisons: int
) -> SequentialVerdict:
    """Both groups hold seeds from 0, all scored. The comparisons share the 5% equally."""
    level = level_at_each_look(looks, ALPHA / comparisons)
    seeds, gap, p = look_until_decided(a.by_run, b.by_run, looks, level)
    ahead = a if (gap > 0) != scoring.lower_is_better else b
    return SequentialVerdict(
        pair=(_hash(a), _hash(b)),
        better=_hash(ahead) if p < level else None,
        seeds=int(seeds),
        p=float(p),
        p_adjusted=min(1, float(p) * ALPHA / level),
        looks=looks,
        comparisons=comparisons,
        measure=_measure(a, b, scoring),
    )


def stored_verdict(
    a: Scored, b: Scored, scoring: Scoring, comparisons: int
) -> SequentialVerdict | None:
    """The verdict on this pair and score, if the groups hold that study's seeds.

    Of several studies, one with as many comparisons as the report comes first, then the latest.
    """
    fitting = [
        each
        for each in (*b.group.setup.verdicts, *a.group.setup.verdicts)
        if {*each.pair} == {_hash(a), _hash(b)}
        and each.measure == _measure(a, b, scoring)
        and _is_about(each, _scored_seeds(a), _scored_seeds(b))
    ]
    return max(reversed(fitting), key=lambda each: each.comparisons == comparisons, default=None)


def _is_about(verdict: SequentialVerdict, a: set[int | str], b: set[int | str]) -> bool:
    used, planned = {*range(verdict.seeds)}, {*range(verdict.looks[-1])}
    later = [each for each in verdict.looks if each > verdict.seeds]
    was_abandoned = verdict.better is None and later and {*range(later[0])} <= a & b
    return used <= a & b and a | b <= planned and not was_abandoned


def winner_of(verdict: SequentialVerdict, a: Scored, b: Scored) -> Scored | None:
    return next((each for each in (a, b) if _hash(each) == verdict.better), None)


def _hash(scored: Scored) -> str:
    identity = scored.group.setup.identity
    return identity_hash(identity) if identity else ""


def _scored_seeds(scored: Scored) -> set[int | str]:
    pairs = zip(scored.group.runs, scored.by_run, strict=True)
    return {run.seed for run, score in pairs if not np.isnan(score)}


def _measure(a: Scored, b: Scored, scoring: Scoring) -> str:
    records = [run.record for each in (a, b) for run in each.group.runs if run.record]
    evaluations = {each.evaluation or "" for each in records if each.status == "finished"}
    threshold = scoring.threshold(a.group.env) if scoring.kind == "threshold" else None
    return short_hash([scoring.label, threshold, sorted(evaluations)])
