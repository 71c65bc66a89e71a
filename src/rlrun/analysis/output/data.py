"""A report as the data that --json prints. A number that is not defined is null."""

import json
import math
from typing import Any

import numpy as np

from rlrun.analysis.aggregates import AcrossTasks
from rlrun.analysis.comparisons import Comparison
from rlrun.analysis.report import Report
from rlrun.analysis.runs import FAILED, UNFINISHED
from rlrun.analysis.stats.intervals import Estimate
from rlrun.analysis.summaries import Summary


def report_json(report: Report) -> str:
    data = {
        "score": report.options.scoring.kind,
        "lower_is_better": report.options.scoring.lower_is_better,
        "groups": [*map(_group, report.summaries)],
        "comparisons": [*map(_comparison, report.comparisons)],
        "across_tasks": report.across_tasks and _across_tasks(report.across_tasks),
        "notes": report.notes,
    }
    return json.dumps(_plain(data), indent=1, allow_nan=False)


def _interval(estimate: Estimate) -> list[Any] | None:
    return None if np.isnan(estimate.low).all() else [estimate.low, estimate.high]


def _with_interval(key: str, estimate: Estimate) -> dict[str, Any]:
    return {key: estimate.value, f"{key}_ci": _interval(estimate)}


def _group(summary: Summary) -> dict[str, Any]:
    group = summary.group
    return {
        "name": group.name,
        "env": group.env,
        "n": summary.n,
        "failed": group.count(*FAILED),
        "diverged": group.count("diverged"),
        "unfinished": group.count(*UNFINISHED),
        "inexact": sum(bool(run.record and run.record.inexact) for run in group.runs),
        **_with_interval("mean", summary.mean),
        **_with_interval("iqm", summary.iqm),
        "median": summary.median,
        "std": summary.deviation,
        "min": summary.lowest,
        "max": summary.highest,
        "bootstrap_ci": _interval(summary.bootstrap),
        "lift_power": summary.lift_power,
        "halves": summary.halves and summary.halves._asdict(),
        "seeds": [
            {"seed": run.seed, "status": run.status, "score": score}
            for run, score in zip(group.runs, summary.scored.by_run, strict=True)
        ],
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "a": comparison.a.group.name,
        "b": comparison.b.group.name,
        "env": comparison.env,
        "p": comparison.p,
        "p_adjusted": comparison.p_adjusted,
        "verdict": comparison.verdict,
        "text": comparison.text,
        "verdict_without_diverged": comparison.verdict_without_diverged,
        "sequential": comparison.sequential
        and comparison.sequential.model_dump(include={"seeds", "looks"}),
        "seeds_needed": comparison.seeds_needed,
        **_with_interval("difference", comparison.difference),
        "effect_size": comparison.effect_size,
        "a_above_b": comparison.improvement,
        "ks_statistic": comparison.ks_statistic,
        "ks_p": comparison.ks_p,
        "bootstrap_ci": _interval(comparison.bootstrap),
    }


def _across_tasks(across: AcrossTasks) -> dict[str, Any]:
    return {
        "ranges": across.ranges,
        "profile_levels": across.levels,
        "groups": [
            {
                "name": each.name,
                "runs": each.runs,
                **_with_interval("iqm", each.iqm),
                **_with_interval("mean", each.mean),
                **_with_interval("optimality_gap", each.optimality_gap),
                **_with_interval("profile", each.profile),
            }
            for each in across.methods
        ],
        "improvements": [
            {"a": each.a, "b": each.b, **_with_interval("probability", each.probability)}
            for each in across.improvements
        ],
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
