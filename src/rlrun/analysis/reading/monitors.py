"""Stable-Baselines3 monitor files: the return, length and time of each training episode."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.analysis.collecting import collect
from rlrun.analysis.reading.baselines import UNNAMED_TASK
from rlrun.analysis.reading.sheets import MISSING, Sheet, clean_name, column_keys
from rlrun.analysis.runs import Run, Setup
from rlrun.base.errors import InputError
from rlrun.base.experience import Array

MONITOR_FILE = re.compile(r"(.*?)[._-]?monitor\.csv", re.IGNORECASE)

# Not parsed as JSON: a spreadsheet splits this line at its commas and doubles its quotes.
_ENV_ID = re.compile(r'env_id"+: *"+([^"]+)"')
_SEED_IN_A_NAME = re.compile(r"(?<![a-z])(seed|run)[-_= ]?\d+", re.IGNORECASE)
_NUMBERED_WORD = re.compile(r"(?:([^-_ ]+)[-_ ])?\d+")


@dataclass
class Monitor:
    path: Path
    env: str
    episodes: Array  # return, length and seconds of each


def is_monitor(sheet: Sheet) -> bool:
    return "t_start" in sheet.rows[0].cells[0] or _header(sheet) is not None


def _header(sheet: Sheet) -> int | None:
    header = sheet.find_header("r")
    return header if header is not None and {*"rlt"} <= {*column_keys(sheet.rows[header])} else None


def read_monitor(sheet: Sheet, env: str | None) -> Monitor:
    header = _header(sheet)
    if header is None:
        raise InputError(f"{sheet.path} lacks a monitor file's columns r, l and t.")
    keys, rows = column_keys(sheet.rows[header]), sheet.body(header)
    columns = [keys.index(key) for key in "rlt"]
    if len(rows) > 1 and not sheet.text.endswith("\n"):
        before, last = sheet.numbers(rows[-2:], columns[2:])[:, 0]
        if not last >= before:  # the writer was killed in mid-line
            rows.pop()
    episodes = sheet.numbers(rows, columns)
    has_return = np.array([row.cells[columns[0]].lower() not in MISSING for row in rows])
    is_whole = has_return & np.isfinite(episodes[:, 1:]).all(axis=1) & (episodes[:, 1] >= 0)
    for at in np.flatnonzero(~is_whole)[:1]:
        raise sheet.error(rows[at], "an episode needs a return r, a length l and a time t.")
    for at in np.flatnonzero(np.diff(episodes[:, 2]) < 0)[:1]:
        raise sheet.error(rows[at + 1], "t runs backwards, so this is not one run in its order.")
    found = _ENV_ID.search(sheet.text[:5000])
    named = clean_name(found[1]) if found and found[1] != "None" else None
    return Monitor(sheet.path, named or env or UNNAMED_TASK, episodes)


def monitor_runs(monitors: Sequence[Monitor], name: str | None) -> list[Run]:
    """0.monitor.csv, 1.monitor.csv and so on in one folder are the parallel envs of one run."""

    def run_path(monitor: Monitor) -> tuple[Path, str]:
        is_one_env = _stem(monitor.path).isdigit()
        return monitor.path.parent if is_one_env else monitor.path, monitor.env

    by_run = collect(monitors, run_path)
    names = _algo_names([parts[0] for parts in by_run.values()])
    runs = []
    for ((path, env), parts), algo in zip(by_run.items(), names, strict=True):
        episodes = np.concatenate([part.episodes for part in parts])
        returns, lengths, seconds = episodes[np.argsort(episodes[:, 2], kind="stable")].T
        steps = np.cumsum(lengths)
        setup = Setup("monitor", name or algo, env)
        run = Run(setup, str(path), str(path), steps=int(steps[-1]), budget=int(steps[-1]))
        run.episodes = {"step": steps, "return": returns, "length": lengths}
        run.metrics = {"step": steps, "seconds": seconds}
        if not np.isfinite(returns).all():
            run.status = "diverged"
            run.remarks.append("an episode's return is not finite")
        if len(parts) > 1:
            run.remarks.append(f"{len(parts)} numbered files are read as one run's parallel envs")
        runs.append(run)
    return runs


def _stem(path: Path) -> str:
    match = MONITOR_FILE.fullmatch(path.name)
    return match[1] if match else path.stem


def _algo_names(monitors: Sequence[Monitor]) -> list[str]:
    """The nearest telling part of each path, after any that set it apart from its namesakes."""
    paths = [(each.env, _telling_parts(each)) for each in monitors]
    common = {
        key: set.intersection(*({*parts} for _, parts in namesakes))
        for key, namesakes in collect(paths, lambda path: (path[0], path[1][-1])).items()
    }
    return [
        " ".join([*(each for each in parts[:-1] if each not in common[env, parts[-1]]), parts[-1]])
        for env, parts in paths
    ]


def _telling_parts(monitor: Monitor) -> list[str]:
    """The parts of the path that say more than the env and the seed, the outermost first."""
    stem, folders = _stem(monitor.path), Path(os.path.abspath(monitor.path)).parents
    parts, has_seed = [], False
    for part in ("" if stem.isdigit() else stem, *(folder.name for folder in folders)):
        rest, seeds = _SEED_IN_A_NAME.subn("", part.replace(monitor.env, ""))
        rest, has_seed = rest.strip("-_. "), has_seed or seeds > 0
        # PPO_1 is a repeat, but ppo_batch_64 is a setting, and so is batch_64 above seed_1.
        if not has_seed and (numbered := _NUMBERED_WORD.fullmatch(rest)):
            rest, has_seed = numbered[1] or "", True
        parts.append(clean_name(rest))
    return [each for each in reversed(parts) if each] or ["monitor"]
