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
        measure=_measure(a, b, scoring),
    )


def stored_verdict(a: Scored, b: Scored, scoring: Scoring) -> SequentialVerdict | None:
    """The verdict on this pair and score, if the groups hold that study's seeds."""
    for verdict in (*a.group.setup.verdicts, *b.group.setup.verdicts):
        if {*verdict.pair} == {_hash(a), _hash(b)} and verdict.measure == _measure(a, b, scoring):
            used, planned = {*range(verdict.seeds)}, {*range(verdict.looks[-1])}
            if all(used <= _scored_seeds(each) <= planned for each in (a, b)):
                return verdict
    return None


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
