"""What each table of a report holds. formats.py writes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rlrun.analysis.naming import code_hash, differing_keys, value_text
from rlrun.analysis.report import Report
from rlrun.analysis.runs import FAILED, UNFINISHED, Run

Kind = Literal["text", "count", "number", "estimate", "p", "share"]


class Column(NamedTuple):
    key: str  # its name in a CSV file
    title: str
    kind: Kind


@dataclass
class Table:
    name: str
    title: str
    caption: str
    columns: list[Column]
    rows: list[Sequence[Any]]

    def without(self, *keys: str) -> "Table":
        kept = [at for at, column in enumerate(self.columns) if column.key not in keys]
        rows: list[Sequence[Any]] = [[row[at] for at in kept] for row in self.rows]
        return Table(self.name, self.title, self.caption, [self.columns[at] for at in kept], rows)


def _table(name: str, title: str, caption: str, items: Sequence[Any], *columns: Any) -> Table:
    """Each column is its key, title and kind, and the function that gets its cell from an item."""
    rows: list[Sequence[Any]] = [[column[3](item) for column in columns] for item in items]
    return Table(name, title, caption, [Column(*column[:3]) for column in columns], rows)


_TASK = ("env", "Task", "text", lambda each: each.group.env)
_GROUP = ("name", "Group", "text", lambda each: each.group.name)
_PAIR = (
    ("env", "Task", "text", lambda each: each.env),
    ("a", "A", "text", lambda each: each.a.group.name),
    ("b", "B", "text", lambda each: each.b.group.name),
)


def groups(report: Report) -> Table:
    return _table(
        "groups",
        "Scores",
        f"The score is the {report.options.scoring.label}. Brackets hold 95% intervals. "
        "n counts the scored seeds, diverged ones too.",
        report.summaries,
        _TASK,
        _GROUP,
        ("n", "n", "count", lambda each: each.n),
        ("failed", "Failed", "count", lambda each: each.group.count(*FAILED)),
        ("unfinished", "Unfinished", "count", lambda each: each.group.count(*UNFINISHED)),
        ("mean", "Mean", "estimate", lambda each: each.mean),
        ("std", "Deviation", "number", lambda each: each.deviation),
        ("median", "Median", "number", lambda each: each.median),
        ("iqm", "IQM", "estimate", lambda each: each.iqm),
        ("min", "Min", "number", lambda each: each.lowest),
        ("max", "Max", "number", lambda each: each.highest),
    )


def comparisons(report: Report) -> Table:
    return _table(
        "comparisons",
        "Comparisons",
        "Welch's test, with Holm's correction over the whole report. A verdict needs an adjusted "
        "p below 0.05. The 95% intervals are not adjusted.",
        report.comparisons,
        *_PAIR,
        ("difference", "A - B", "estimate", lambda each: each.difference),
        ("effect_size", "Hedges' g", "number", lambda each: each.effect_size),
        ("p", "p", "p", lambda each: each.p),
        ("p_adjusted", "Adjusted p", "p", lambda each: each.p_adjusted),
        ("verdict", "Verdict", "text", lambda each: each.text),
    )


def other_tests(report: Report) -> Table:
    return _table(
        "other-tests",
        "Other tests",
        "The Kolmogorov-Smirnov test and the percentile bootstrap, unadjusted. With few seeds the "
        "bootstrap's interval is too narrow, so no verdict rests on it.",
        report.comparisons,
        *_PAIR,
        ("ks_statistic", "KS distance", "number", lambda each: each.ks_statistic),
        ("ks_p", "KS p", "p", lambda each: each.ks_p),
        ("bootstrap", "A - B by bootstrap", "estimate", lambda each: each.bootstrap),
        ("a_above_b", "P(A > B)", "share", lambda each: each.improvement),
    )


def seed_checks(report: Report) -> Table:
    def of_halves(key: str, title: str, kind: Kind) -> Any:
        return (f"halves_{key}", title, kind, lambda each: getattr(each.halves, key, None))

    return _table(
        "seed-checks",
        "What the seeds alone can do",
        "Power is how often a 25% lift of the scores is found. Then each group's seeds are split "
        "in two, in their order and at random. The last three columns say how often each test "
        "calls two random halves different: each time is a false alarm.",
        [each for each in report.summaries if each.n > 1],
        _TASK,
        _GROUP,
        ("bootstrap", "Mean by bootstrap", "estimate", lambda each: each.bootstrap),
        ("lift_power", "Power", "share", lambda each: each.lift_power),
        of_halves("size", "Seeds a half", "count"),
        of_halves("first_mean", "First half", "number"),
        of_halves("second_mean", "Second half", "number"),
        of_halves("p", "p", "p"),
        of_halves("welch_rate", "Welch", "share"),
        of_halves("ks_rate", "KS", "share"),
        of_halves("bootstrap_rate", "Bootstrap", "share"),
    )


def aggregates(report: Report) -> Table:
    across = report.across_tasks
    scale = "the worst run at 0 and the best at 1"
    return _table(
        "across-tasks",
        "Across tasks",
        f"Normalised scores on {len(across.ranges) if across else 0} tasks, with "
        f"{'the given lows at 0 and highs at 1' if report.options.ranges else scale} on each. "
        "Brackets hold 95% intervals by stratified bootstrap. A lower optimality gap is better.",
        across.methods if across else [],
        ("name", "Group", "text", lambda each: each.name),
        ("runs", "Runs", "count", lambda each: each.runs),
        ("iqm", "IQM", "estimate", lambda each: each.iqm),
        ("mean", "Mean", "estimate", lambda each: each.mean),
        ("optimality_gap", "Optimality gap", "estimate", lambda each: each.optimality_gap),
    )


def improvements(report: Report) -> Table:
    return _table(
        "improvement",
        "Probability of improvement",
        "The chance that a run of A beats a run of B, on a task picked at random.",
        report.across_tasks.improvements if report.across_tasks else [],
        ("a", "A", "text", lambda each: each.a),
        ("b", "B", "text", lambda each: each.b),
        ("probability", "Probability", "estimate", lambda each: each.probability),
    )


def settings(report: Report) -> Table:
    """A row for each group, and a column for each setting that is not the same in all."""
    own = [each for each in report.summaries if each.group.setup.identity]
    facts = [each.group.setup.facts() for each in own]
    keys = [key for key in differing_keys(facts) if key != "env"]
    rows: list[Sequence[Any]] = [
        [each.group.env, each.group.name, *(value_text(known.get(key, "")) for key in keys)]
        for each, known in zip(own, facts, strict=True)
    ]
    columns = [Column(*_TASK[:2], "text"), Column(*_GROUP[:2], "text")]
    columns += [Column(key, key, "text") for key in keys]
    caption = "A cell is empty where an algorithm has no such setting."
    return Table("settings", "Settings that differ", caption, columns, rows if keys else [])


def scores(report: Report) -> Table:
    """Its first columns are those of a baseline file."""
    items = [
        (each.group, run, score)
        for each in report.summaries
        for run, score in zip(each.group.runs, each.scored.by_run.tolist(), strict=True)
    ]

    def of_run(key: str, title: str, kind: Kind, cell: Any) -> Any:
        return (key, title, kind, lambda item: cell(item[1]))

    return _table(
        "scores",
        "Runs",
        "Seconds are the wall time of the whole stack that a seed trained in.",
        items,
        ("algo", "Group", "text", lambda item: item[0].name),
        of_run("env", "Task", "text", lambda run: run.setup.env),
        of_run("seed", "Seed", "text", lambda run: str(run.seed)),
        ("return", "Score", "number", lambda item: item[2]),
        of_run("status", "Status", "text", lambda run: run.status),
        of_run("steps_done", "Steps", "count", lambda run: run.steps),
        of_run("seconds", "Seconds", "number", lambda run: run.record and run.record.seconds),
        of_run("stack", "Stack", "count", lambda run: run.record and len(run.record.stack)),
        of_run("remarks", "Remarks", "text", lambda run: "; ".join(run.remarks)),
        of_run("source", "Source", "text", lambda run: run.source),
    )


def provenance(report: Report) -> Table:
    seeds: dict[tuple[str, ...], list[str]] = {}
    for each in report.summaries:
        for run in each.group.runs:
            if origin := _origin(run):
                seeds.setdefault((each.group.env, each.group.name, *origin), []).append(
                    str(run.seed)
                )
    titles = ["Task", "Group", "Seeds", "Command", "Commit", "Code", "Versions", "Hardware"]
    return Table(
        "provenance",
        "Provenance",
        "Code is a hash of the modules that training used.",
        [Column(title.lower(), title, "text") for title in titles],
        [[*key[:2], ", ".join(numbers), *key[2:]] for key, numbers in seeds.items()],
    )


def _origin(run: Run) -> tuple[str, ...]:
    if not (run.record and run.setup.identity):
        return ()
    return (
        run.record.command,
        run.record.git_commit or "",
        code_hash(run.setup),
        ", ".join(f"{name} {version}" for name, version in run.record.versions.items()),
        ", ".join([run.setup.identity.device, *run.record.hardware.values()]),
    )


def for_a_paper(report: Report) -> list[Table]:
    makers = (groups, comparisons, aggregates, improvements, other_tests, seed_checks)
    return [table for make in makers if (table := make(report)).rows]


def for_the_record(report: Report) -> list[Table]:
    return [table for make in (settings, scores, provenance) if (table := make(report)).rows]
