"""Runs as tidy data frames, for a notebook."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlrun.analysis.grouping import group_runs
from rlrun.analysis.naming import value_text
from rlrun.analysis.reading.sheets import DecimalMark
from rlrun.analysis.reading.sources import Sources
from rlrun.analysis.runs import Columns, Run
from rlrun.analysis.scores import Scoring, score_groups
from rlrun.store.tables import EPISODE_COLUMNS, EVAL_COLUMNS

_KEYS = ["group", "algo", "env", "seed"]
_COUNTS = ("step", "episode", "length")


@dataclass(frozen=True, repr=False)
class Frames:
    """Each frame starts with the columns group, algo, env and seed."""

    runs: pd.DataFrame  # a row for each seed: its status, score and settings
    episodes: pd.DataFrame  # a row for each training episode
    evals: pd.DataFrame  # a row for each evaluation episode
    metrics: pd.DataFrame  # a row for each logged step

    def __repr__(self) -> str:
        return f"Frames({', '.join(f'{k}: {len(v):,} rows' for k, v in vars(self).items())})"


def load(
    path: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    env: str | None = None,
    decimal: DecimalMark | None = None,
) -> Frames:
    """Read what `rlrun report` reads, as the data frames runs, episodes, evals and metrics.

    `env` names the task of files that do not, and `decimal` settles numbers such as 1,234.
    """
    sources = Sources(env, decimal)
    groups = score_groups(group_runs(sources.read([path, *more])), Scoring())
    for note in sources.notes:
        warnings.warn(note, stacklevel=2)
    runs = [run for each in groups for run in each.group.runs]
    table = pd.DataFrame(
        _describe(each.group.name, run, score)
        for each in groups
        for run, score in zip(each.group.runs, each.by_run, strict=True)
    )
    keys = table[_KEYS].astype(dict.fromkeys(_KEYS[:3], "category"))
    return Frames(
        table,
        _stack(keys, [run.episodes for run in runs], EPISODE_COLUMNS),
        _stack(keys, [run.evals for run in runs], EVAL_COLUMNS),
        _stack(keys, [run.metrics for run in runs], ("step", "seconds")),
    )


def _describe(group: str, run: Run, score: float) -> dict[str, Any]:
    # As text, lists can be grouped by.
    facts = {k: value_text(v) if isinstance(v, list) else v for k, v in run.setup.facts().items()}
    own = {
        **dict(zip(_KEYS, (group, run.setup.algo, run.setup.env, run.seed), strict=True)),
        "status": run.status,
        "score": score,
        "steps_done": run.steps,
        "seconds": run.record.seconds if run.record else None,
        "inexact": bool(run.record and run.record.inexact),
        "remarks": "; ".join(run.remarks),
        "source": run.source,
    }
    return own | {key: value for key, value in facts.items() if key not in own}


def _stack(keys: pd.DataFrame, tables: list[Columns], usual: Sequence[str]) -> pd.DataFrame:
    lengths = [len(table.get("step", ())) for table in tables]
    frame = keys.loc[keys.index.repeat(lengths)].reset_index(drop=True)
    for name in dict.fromkeys([*usual, *(name for table in tables for name in table)]):
        parts = [t.get(name, np.full(n, np.nan))[:n] for t, n in zip(tables, lengths, strict=True)]
        column = np.concatenate(parts)
        is_whole = name in _COUNTS and bool(np.all(column == np.floor(column)))
        frame[f"metric.{name}" if name in _KEYS else name] = column.astype(
            int if is_whole else float
        )
    return frame
