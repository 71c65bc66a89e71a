"""From the paths that the user names to runs."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rlrun.analysis.collecting import collect
from rlrun.analysis.reading.baselines import read_table
from rlrun.analysis.reading.folders import read_configuration
from rlrun.analysis.reading.monitors import MONITOR_FILE, is_monitor, monitor_runs, read_monitor
from rlrun.analysis.reading.sheets import DecimalMark, clean_name, read_sheet
from rlrun.analysis.runs import FULL_BUDGET, Run, listing
from rlrun.base.errors import InputError
from rlrun.store.configuration import find_configurations

REPORT_MARKER = ".rlrun-report"


class Sources:
    """Reads paths. `notes` says what was passed over, and `files` which files were read."""

    def __init__(self, env: str | None = None, decimal: DecimalMark | None = None) -> None:
        self._env, self._decimal = env, decimal
        self._contents: dict[tuple[str | None, str], Path] = {}
        self.files: set[Path] = set()
        self.notes: list[str] = []

    def read(self, paths: Iterable[str | os.PathLike[str]]) -> list[Run]:
        """A path may be written NAME=PATH, to name the algorithm of the files in it."""
        runs, loose_files = [], []
        for name, path in (_split_name(os.fspath(each)) for each in paths):
            folders = find_configurations(path) if path.is_dir() else []
            if folders and name:
                raise InputError(f"{path} holds rlrun's runs, which their settings name.")
            files = self._files_in(path, bool(folders)) if path.is_dir() else [path]
            if not (folders or files):
                raise InputError(f"there are no runs, CSV files or monitor files in {path}.")
            runs += [run for folder in folders for run in read_configuration(*folder)]
            loose_files += [(name, file) for file in files]
        for name, pairs in collect(loose_files, lambda pair: pair[0]).items():
            runs += self._read_files([file for _, file in pairs], name)
        _mark_short_runs([run for run in runs if run.setup.origin != "rlrun"])
        return runs

    def _files_in(self, folder: Path, has_runs: bool) -> list[Path]:
        monitors = []
        for parent, children, names in os.walk(folder):
            children[:] = [] if "identity.json" in names else sorted(children)
            monitors += [
                Path(parent, name) for name in sorted(names) if MONITOR_FILE.fullmatch(name)
            ]
        tables = [
            each
            for each in sorted(folder.iterdir())
            if each.suffix.lower() in (".csv", ".tsv")
            and not each.name.startswith(".")
            and not MONITOR_FILE.fullmatch(each.name)
        ]
        if {REPORT_MARKER, "run.json"} & {each.name for each in folder.iterdir()}:
            return monitors
        if tables and (has_runs or monitors):  # they may hold anything, such as a training log
            unread = listing(map(str, tables))
            self.notes.append(f"Not read: {unread}. To include a table, give its own path.")
            return monitors
        return monitors + tables

    def _read_files(self, files: Sequence[Path], name: str | None) -> list[Run]:
        runs, monitors = [], []
        for path in files:
            if path.resolve() in self.files:
                continue
            self.files.add(path.resolve())
            sheet = read_sheet(path, self._decimal)
            # Files need not number their seeds, so a copy would pass for more of them.
            original = self._contents.setdefault((name, sheet.text), path)
            if original != path:
                self.notes.append(f"{path} is a duplicate of {original}, and is counted once.")
            elif is_monitor(sheet):
                monitors.append(read_monitor(sheet, self._env))
            else:
                runs += _renamed(read_table(sheet, self._env), name)
        return runs + monitor_runs(monitors, name)


def _split_name(word: str) -> tuple[str | None, Path]:
    name, _, rest = word.partition("=")
    if os.path.exists(whole := os.path.expanduser(word)):
        return None, Path(whole)
    if clean_name(name) and os.path.exists(path := os.path.expanduser(rest)):
        return clean_name(name), Path(path)
    raise InputError(f"{word} does not exist.")


def _renamed(runs: list[Run], name: str | None) -> list[Run]:
    if name:
        is_one_algo = len({run.setup.algo for run in runs}) == 1
        for run in runs:
            algo = name if is_one_algo else f"{name} {run.setup.algo}"
            run.setup = dataclasses.replace(run.setup, algo=algo)
    return runs


def _mark_short_runs(imported: list[Run]) -> None:
    """Other codebases record no status, so a run that ends before its fellows is unfinished."""
    for runs in collect(imported, lambda run: run.setup.key()).values():
        longest = max(run.steps or 0 for run in runs)
        episode = max(run.episodes["length"].max() if run.episodes else 0 for run in runs)
        for run in runs:
            if run.steps is None:
                continue
            run.budget = longest
            is_short = run.steps < min(FULL_BUDGET * longest, longest - episode)
            if is_short and run.status == "finished":
                run.status, run.final = "cut short", None
                run.remarks.append(f"ends at step {run.steps:,} of {longest:,}")
