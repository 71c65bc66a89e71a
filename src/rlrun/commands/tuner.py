"""The steps of `rlrun tune`: check, search, confirm on fresh seeds, and write the winner."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from rlrun.analysis.reading.sources import Sources
from rlrun.analysis.report import Options, build_report
from rlrun.base.errors import InputError
from rlrun.commands.sweep import end_with_report
from rlrun.config.composition import Composer
from rlrun.config.jobs import JobBuilder
from rlrun.config.overrides import as_word, parse
from rlrun.config.search_space import SearchSpace
from rlrun.config.study import JobWords, read_study
from rlrun.store.files import write_text
from rlrun.study.execution import EXIT_FAILED, EXIT_INTERRUPTED, execute
from rlrun.study.listing import record_sweep, sweep_folder
from rlrun.study.overview import list_jobs
from rlrun.study.planning import Configuration
from rlrun.study.settings import FIRST_TUNING_SEED, TuneSettings
from rlrun.study.tuning import Search, Trial
from rlrun.tracking.summary import number_text, print_table

_DEFAULTS = "defaults"
_NOT_PART_OF_A_RESULT = ("workers", "memory_gb", "output_dir", "wandb", "checkpoint")


class Tuner:
    def __init__(self, words: Sequence[str], config_dir: Path | None, command: str) -> None:
        composer = Composer([config_dir.expanduser()] if config_dir else [])
        study = read_study(words, True, composer.user_dirs)
        self._base, self._command = study.jobs[0].overrides, command
        self._flags = ["--config-dir", str(config_dir)] if config_dir else []
        if len(study.jobs) > 1:
            raise InputError("tune one configuration at a time: no grid, variants or lists.")
        if study.has_auto_seeds or {"seed", "seeds"} & {each.key_or_group for each in self._base}:
            raise InputError("a search chooses its own seeds: set tune.seeds and tune.final_seeds.")
        if study.section("report") or study.section("auto_seeds"):
            raise InputError("report.* and auto_seeds.* have no effect on a search.")
        self._settings = settings = study.settings("tune", TuneSettings)
        self._space = SearchSpace(study.file.search, {parse(word).key_or_group for word in words})
        self._builder = JobBuilder(composer, study, command)
        self._defaults = self._build({}, range(settings.final_seeds), _DEFAULTS)
        if not self._defaults.request.eval.episodes:
            raise InputError("trials are scored by evaluation, so eval.episodes cannot be 0.")
        self._check_space()
        self._builder.launcher.plan([self._defaults])
        self._seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + settings.seeds)
        # More trials carry the same search on, so their number is left out.
        self._folder = sweep_folder(
            study.file.name,
            [self._defaults],
            repr(self._space.distributions),
            settings.model_dump(exclude={"trials", "finalists"}),
        )
        budget = self._defaults.job.settings.budget
        runs = settings.trials * settings.seeds + (settings.finalists + 1) * settings.final_seeds
        print(
            f"Tuning {', '.join(self._space.distributions)} on {self._defaults.request.env.id}: "
            f"{settings.trials} trials of {settings.seeds} seeds, then the best "
            f"{settings.finalists} and the defaults on {settings.final_seeds}. "
            f"Steps without pruning: {runs * budget:,}."
        )

    def run(self) -> int:
        if not self._folder.exists():
            record_sweep(self._folder, [], self._command)
        trials = self._search()
        exit_code = EXIT_FAILED if any(each.state == "failed" for each in trials) else 0
        finalists = self._finalists(trials)
        if not finalists:
            print("No trial finished with settings other than the defaults, so there is no winner.")
            return EXIT_FAILED
        for earlier in (*self._folder.path.glob("trial-*.yaml"), self._folder.path / "winner.yaml"):
            earlier.unlink(missing_ok=True)  # more trials may end with other finalists
        jobs = [self._defaults]
        for name, values in finalists.items():
            jobs.append(self._build(values, range(self._settings.final_seeds), name))
            self._write_settings(name, values)
        print("\nThe best trials and the defaults, on fresh seeds:")
        final_code = execute(jobs, self._builder.launcher, list_jobs)
        if final_code == EXIT_INTERRUPTED:
            return final_code
        record_sweep(self._folder, jobs, self._command)
        report_code = end_with_report(self._folder, [f"--baseline={_DEFAULTS}"])
        if all(job.has_ended() for job in jobs):
            self._declare_winner(finalists)
        else:
            print("Some seeds have no score, so no winner is named. The same command tries again.")
        return max(exit_code, final_code, report_code)

    def _build(self, values: Mapping[str, Any], seeds: range, name: str | None) -> Configuration:
        overrides = [*self._base, *(parse(as_word(*each)) for each in values.items())]
        latest = {each.key_or_group: each for each in overrides}
        return self._builder.build(JobWords(name, [*latest.values()])).with_request(
            seeds=tuple(seeds)
        )

    def _build_trial(self, drawn: dict[str, Any]) -> Configuration:
        apart = {"output_dir": str(self._folder.path / "trials"), "wandb": "off"}
        return self._build(self._space.values(drawn) | apart, self._seeds, None)

    def _check_space(self) -> None:
        """Refuse a value that is wrong both beside the defaults and beside the other values."""
        extremes = dict(self._space.extremes())
        company = [{}, *({key: each[at] for key, each in extremes.items()} for at in (0, -1))]
        for key, value in ((key, value) for key, each in extremes.items() for value in each):
            errors = [self._error_of(others | {key: value}) for others in company]
            if all(errors):
                raise InputError(f"in the search space, {errors[0]}")

    def _error_of(self, values: Mapping[str, Any]) -> InputError | None:
        try:
            self._build(values, range(1), None)
        except InputError as error:
            return error
        return None

    def _search(self) -> list[Trial]:
        search = Search(
            self._space.distributions, self._build_trial, self._settings, self._builder.launcher
        )
        trials: list[Trial] = []
        while batch := search.run_batch():
            trials += batch
            rows = [
                [
                    str(each.number),
                    each.state,
                    "" if each.score is None else number_text(each.score),
                    " ".join(
                        as_word(*pair) for pair in self._space.values(each.asked.params).items()
                    ),
                    each.remark,
                ]
                for each in batch
            ]
            print_table(["trial", "state", "score", "settings", ""], rows, left=(1, 3, 4))
            self._write_trials(trials)
        return trials

    def _finalists(self, trials: Sequence[Trial]) -> dict[str, dict[str, Any]]:
        """The best trials that differ from the defaults and from each other."""
        distinct = {self._defaults.identity.settings: (_DEFAULTS, dict[str, Any]())}
        for trial in sorted(trials, key=lambda each: -(each.score or 0)):
            if trial.score is not None and trial.configuration:
                entry = (f"trial-{trial.number}", self._space.values(trial.asked.params))
                distinct.setdefault(trial.configuration.identity.settings, entry)
        return dict([*distinct.values()][1 : self._settings.finalists + 1])

    def _declare_winner(self, finalists: Mapping[str, Mapping[str, Any]]) -> None:
        report = build_report(Sources().read([self._folder.path]), Options(baseline=_DEFAULTS))
        better = [each for each in report.comparisons if each.verdict == "a"]
        if not better:
            print("No winner: on fresh seeds, no trial is shown to beat the defaults.")
            return
        best = max(better, key=lambda each: each.a.scores.mean())
        name = str(best.a.group.setup.variant)
        path = self._write_settings("winner", finalists[name])
        ours, theirs = (number_text(each.scores.mean()) for each in (best.a, best.b))
        print(f"Winner: {name}, with {ours} on fresh seeds where the defaults have {theirs}.")
        print(f"To use it: {shlex.join(['rlrun', *self._flags, f'sweep={path}'])} seeds=10")

    def _write_settings(self, name: str, values: Mapping[str, Any]) -> Path:
        fixed = {
            each.key_or_group: each.value()
            for each in self._base
            if each.key_or_group.partition(".")[0] not in _NOT_PART_OF_A_RESULT
        }
        path = self._folder.path / f"{name}.yaml"
        write_text(path, yaml.safe_dump(fixed | dict(values), sort_keys=False, allow_unicode=True))
        return path

    def _write_trials(self, trials: Sequence[Trial]) -> None:
        rows = [
            {
                "trial": each.number,
                "state": each.state,
                "score": each.score,
                "remark": each.remark,
                "settings": self._space.values(each.asked.params),
                "folder": each.configuration
                and str(each.configuration.job.folder.relative_to(self._folder.path)),
            }
            for each in trials
        ]
        write_text(self._folder.path / "trials.json", json.dumps(rows, indent=1) + "\n")
