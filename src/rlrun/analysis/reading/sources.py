"""From the paths that the user names to runs."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rlrun.analysis.collecting import collect
from rlrun.analysis.reading.baselines import UNNAMED_TASK, read_table
from rlrun.analysis.reading.folders import read_configuration
from rlrun.analysis.reading.monitors import MONITOR_FILE, is_monitor, monitor_runs, read_monitor
from rlrun.analysis.reading.sheets import DecimalMark, clean_name, read_sheet
from rlrun.analysis.runs import FULL_BUDGET, Run, listing
from rlrun.base.errors import InputError
from rlrun.store.configuration import find_configurations
from rlrun.store.sweep import SweepFolder

REPORT_MARKER = ".rlrun-report"


def report_files(folder: Path) -> list[str]:
    """The names of the files that an earlier report made in this folder."""
    marker = folder / REPORT_MARKER
    return marker.read_text("utf-8", "replace").split() if marker.exists() else []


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
            known = len(self.notes)
            folders = find_configurations(path) if path.is_dir() else []
            if folders and name:
                raise InputError(f"{path} holds rlrun's runs, which their settings name.")
            files = self._files_in(path, bool(folders)) if path.is_dir() else [path]
            if not (folders or files):
                problem = f"there are no runs, CSV files or monitor files in {path}."
                raise InputError(" ".join([problem, *self.notes[known:]]))
            jobs = SweepFolder(path).read() if SweepFolder(path).exists() else []
            variants = {Path(each.folder): each.variant for each in jobs}
            for folder, seeds in folders:
                runs += read_configuration(folder, seeds, variants.get(folder.path))
            loose_files += [(name, file) for file in files]
        for name, pairs in collect(loose_files, lambda pair: pair[0]).items():
            runs += self._read_files([file for _, file in pairs], name)
        _mark_short_runs([run for run in runs if run.setup.origin != "rlrun"])
        return runs

    def _files_in(self, folder: Path, has_runs: bool) -> list[Path]:
        monitors, links, strays = [], [], []
        for parent, children, names in os.walk(folder):
            is_ours = {"identity.json", "config.yaml"} <= {*names} or SweepFolder.RECORD in names
            children[:] = [] if is_ours else sorted(children)
            monitors += [
                Path(parent, name) for name in sorted(names) if MONITOR_FILE.fullmatch(name)
            ]
            for child in (Path(parent, name) for name in children):
                if not child.resolve().is_relative_to(folder.resolve()):
                    links.append(str(child))
                elif child.name.startswith("seed-") and os.path.exists(child / "run.json"):
                    strays.append(str(child))
        if links:
            self.notes.append(f"Not read: {listing(links)}. To follow a link, give its own path.")
        if strays:
            cause = "A seed needs its configuration's config.yaml and identity.json beside it."
            self.notes.append(f"Not read: {listing(strays)}. {cause}")
        if (folder / "run.json").exists():
            return monitors
        made = report_files(folder)
        tables = [
            each
            for each in sorted(folder.iterdir())
            if each.suffix.lower() in (".csv", ".tsv")
            and not each.name.startswith(".")
            and not MONITOR_FILE.fullmatch(each.name)
            and each.name not in made
        ]
        if tables and (has_runs or monitors):  # they may hold anything, such as a training log
            unread = listing(map(str, tables))
            self.notes.append(f"Not read: {unread}. To include a table, give its own path.")
            return monitors
        return monitors + tables

    def _read_files(self, files: Sequence[Path], name: str | None) -> list[Run]:
        tables, monitors = [], []
        for path in files:
            if path.resolve() in self.files:
                continue
            self.files.add(path.resolve())
            sheet = read_sheet(path, self._decimal)
            # Files need not number their seeds, so a copy would pass for more of them.
            cells = "\n".join("\t".join(row.cells).rstrip() for row in sheet.rows)
            original = self._contents.setdefault((name, cells), path)
            if original != path:
                self.notes.append(f"{path} is a duplicate of {original}, and is counted once.")
            elif is_monitor(sheet):
                monitors.append(read_monitor(sheet, self._env))
            else:
                tables += [(run, path) for run in _renamed(read_table(sheet, self._env), name)]
        self._note_pooling(tables)
        return [run for run, _ in tables] + monitor_runs(monitors, name)

    def _note_pooling(self, tables: list[tuple[Run, Path]]) -> None:
        """hopper.csv and ant.csv look just like two batches of seeds."""
        unnamed = [(run, path) for run, path in tables if run.setup.env == UNNAMED_TASK]
        by_algo = collect(unnamed, lambda pair: pair[0].setup.algo).values()
        lots = [{str(path) for _, path in pairs} for pairs in by_algo]
        if pooled := sorted({path for lot in lots if len(lot) > 1 for path in lot}):
            self.notes.append(
                f"{listing(pooled)} name no task, so their rows are pooled as seeds of one. "
                "If they hold several, give each a column env."
            )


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
