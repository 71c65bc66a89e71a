"""From runs to every number of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rlrun.analysis import notes
from rlrun.analysis.aggregates import AcrossTasks, Ranges, aggregate
from rlrun.analysis.comparisons import Comparison, compare, find_baselines
from rlrun.analysis.filters import matching, unversioned
from rlrun.analysis.grouping import group_runs
from rlrun.analysis.runs import Run, listing
from rlrun.analysis.scores import Scoring, score_groups
from rlrun.analysis.summaries import Summary, summarize
from rlrun.base.errors import InputError


@dataclass(frozen=True)
class Options:
    scoring: Scoring = field(default_factory=Scoring)
    where: Sequence[str] = ()
    baseline: str | None = None
    ranges: Ranges | None = None
    half_size: int | None = None
    points: int = 50  # of each curve


@dataclass
class Report:
    options: Options
    summaries: list[Summary]
    comparisons: list[Comparison]
    across_tasks: AcrossTasks | None
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        return [run for each in self.summaries for run in each.group.runs]


def build_report(runs: Sequence[Run], options: Options, remarks: Sequence[str] = ()) -> Report:
    kept = matching(runs, options.where)
    if not kept:
        raise InputError(f"no run meets {' and '.join(options.where) or 'the request'}.")
    if options.scoring.kind == "final" and all(run.setup.origin == "monitor" for run in kept):
        options = replace(options, scoring=replace(options.scoring, kind="last"))
    scoring, groups = options.scoring, group_runs(kept)
    baselines = find_baselines(groups, options.baseline)
    scored = score_groups(groups, scoring)
    tasks = dict.fromkeys(run.setup.env for run in runs)
    for name in sorted(scoring.thresholds.keys() - {"", *tasks, *map(unversioned, tasks)}):
        raise InputError(f"--threshold names {name}, but the tasks are: {listing(tasks)}.")
    baseline = next((each.method for each in baselines.values()), None)
    across_tasks = aggregate(scored, options.ranges, baseline, scoring.lower_is_better)
    comparisons = compare(scored, baselines, scoring)
    filtered = f"--where leaves out {len(runs) - len(kept)} of {len(runs)} runs."
    return Report(
        options,
        [summarize(each, options.half_size) for each in scored],
        comparisons,
        across_tasks,
        [
            *notes.about_score(scoring),
            *remarks,
            *([filtered] if len(kept) < len(runs) else []),
            *notes.about_looks(comparisons),
            *notes.about_tasks(scored, baselines, scoring.kind),
            *(note for each in scored for note in notes.about_group(each, scoring)),
            *notes.about_aggregates(across_tasks, scored),
        ],
    )
