"""What each chart shows. figures.py draws them for a paper, and the page in a browser."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rlrun.analysis.collecting import collect
from rlrun.analysis.curves import make_curve, quantities
from rlrun.analysis.output.formats import one_line
from rlrun.analysis.report import Report
from rlrun.analysis.stats.intervals import Estimate
from rlrun.base.experience import Array

# Okabe and Ito's colours, less the yellow that is lost on white. Dashes tell the rest apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2))
NEUTRAL = "#777777"

_MOST_NUMBERS = 1_100_000  # in all curves together: about 6 MB of the page


class Style(NamedTuple):
    colour: str
    dashes: tuple[float, ...] = ()


@dataclass
class Line:
    name: str
    style: Style
    x: Array
    mean: Estimate
    seeds: Array = field(default_factory=lambda: np.empty((0, 0)))
    seconds: Array | None = None


@dataclass
class Bar:
    name: str
    style: Style
    estimate: Estimate
    seeds: Array = field(default_factory=lambda: np.empty(0))


@dataclass
class Panel:
    """Holds lines or bars."""

    title: str
    x_label: str
    y_label: str = ""
    lines: list[Line] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    reference: float | None = None  # where a bar would show no difference


@dataclass
class Charts:
    curves: dict[str, list[Panel]]  # by quantity, a panel for each task
    others: dict[str, list[Panel]]  # by the name of the table that they go with


def make_charts(report: Report) -> Charts:
    styles = _styles(report)
    others = {
        "scores": _scores(report, styles),
        "differences": _differences(report),
        **_across_tasks(report, styles),
    }
    return Charts(_curves(report, styles), {name: each for name, each in others.items() if each})


def _styles(report: Report) -> dict[str, Style]:
    """Once every style is taken, a method shares one with a method that it never meets."""
    choices = [Style(colour, dashes) for dashes in DASHES for colour in COLOURS]
    styles: dict[str, Style] = {}
    on_task: defaultdict[str, Counter[Style]] = defaultdict(Counter)
    uses: Counter[Style] = Counter()
    for method, summaries in collect(report.summaries, lambda each: each.group.method).items():
        rivals = [on_task[each.group.env] for each in summaries]
        style = min(choices, key=lambda each: (sum(on[each] for on in rivals), uses[each]))
        styles[method] = style
        for counts in (uses, *rivals):
            counts[style] += 1
    return styles


def _curves(report: Report, styles: dict[str, Style]) -> dict[str, list[Panel]]:
    drawn = [(each.scored, quantities(each.group.runs)) for each in report.summaries]
    numbers_a_point = sum(len(names) * (len(each.group.runs) + 5) for each, names in drawn)
    points = min(report.options.points, max(_MOST_NUMBERS // max(numbers_a_point, 1), 10))
    panels: dict[str, dict[str, Panel]] = {}
    for scored, names in drawn:
        name, env = scored.group.name, scored.group.env
        for quantity in names:
            curve = make_curve(scored, quantity, points)
            empty = Panel(one_line(env), "environment steps", one_line(quantity))
            panels.setdefault(quantity, {}).setdefault(env, empty).lines.append(
                Line(
                    one_line(name),
                    styles[scored.group.method],
                    curve.steps,
                    curve.mean,
                    curve.seeds,
                    curve.seconds,
                )
            )
    return {quantity: list(by_task.values()) for quantity, by_task in panels.items()}


def _scores(report: Report, styles: dict[str, Style]) -> list[Panel]:
    scored = [each for each in report.summaries if each.n]
    return [
        _bars(
            env,
            report.options.scoring.label,
            [Bar(e.group.name, styles[e.group.method], e.mean, e.scored.scores) for e in summaries],
        )
        for env, summaries in collect(scored, lambda each: each.group.env).items()
    ]


def _differences(report: Report) -> list[Panel]:
    return [
        _bars(
            env,
            "difference of the means",
            [
                Bar(
                    f"{each.a.group.name} \N{MINUS SIGN} {each.b.group.name}",
                    Style(NEUTRAL if each.verdict == "undecided" else COLOURS[0]),
                    each.difference,
                )
                for each in comparisons
            ],
            reference=0,
        )
        for env, comparisons in collect(report.comparisons, lambda each: each.env).items()
    ]


def _across_tasks(report: Report, styles: dict[str, Style]) -> dict[str, list[Panel]]:
    across = report.across_tasks
    if across is None:
        return {}
    iqms = [Bar(each.name, styles[each.name], each.iqm) for each in across.methods]
    gaps = [Bar(each.name, styles[each.name], each.optimality_gap) for each in across.methods]
    wins = [Bar(f"{e.a} > {e.b}", styles[e.a], e.probability) for e in across.improvements]
    lines = [
        Line(one_line(e.name), styles[e.name], across.levels, e.profile) for e in across.methods
    ]
    return {
        "across-tasks": [
            _bars("IQM", "normalised score", iqms),
            _bars("Optimality gap", "normalised score", gaps),
            *([_bars("Probability of improvement", "probability", wins, 0.5)] if wins else []),
        ],
        "profiles": [
            Panel("Performance profiles", "normalised score", "share of runs above", lines)
        ],
    }


def _bars(title: str, label: str, bars: Sequence[Bar], reference: float | None = None) -> Panel:
    for bar in bars:
        bar.name = one_line(bar.name)
    return Panel(one_line(title), label, bars=list(bars), reference=reference)
