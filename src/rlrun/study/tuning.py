"""A search with Optuna, over trials of several seeds each.

Optuna keeps nothing on disk. Its draws are seeded and each score comes from a run folder, so the
same command plays the search again at no cost, up to where it was stopped.
"""

import dataclasses
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState

from rlrun.base.errors import InputError
from rlrun.store.run import RunFolder
from rlrun.study.execution import EXIT_INTERRUPTED, execute
from rlrun.study.launching import Launcher
from rlrun.study.planning import Configuration, is_settled
from rlrun.study.settings import TuneSettings

_RUNGS = (25, 50)  # per cent of the budget, at which a trial may be pruned
_RECENT = 0.8  # a rung judges the episodes that ended after this share of its steps
_RANDOM_TRIALS = 8
_TRIALS_BEFORE_PRUNING = 4


@dataclass
class Trial:
    asked: optuna.Trial
    configuration: Configuration | None = None
    state: str = "running"  # then finished, pruned, failed or invalid
    score: float | None = None  # the mean final evaluation over its seeds
    remark: str = ""

    @property
    def number(self) -> int:
        return self.asked.number


class Search:
    """`build` turns Optuna's draws into a configuration, with the seeds of a trial."""

    def __init__(
        self,
        distributions: Mapping[str, BaseDistribution],
        build: Callable[[dict[str, Any]], Configuration],
        settings: TuneSettings,
        launcher: Launcher,
    ) -> None:
        self._distributions, self._build = dict(distributions), build
        self._settings, self._launcher = settings, launcher
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=settings.sampler_seed
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
        )

    def run_batch(self) -> list[Trial]:
        """Draw, train and score the next trials. There are none once all have run."""
        count = min(self._settings.batch, self._settings.trials - len(self._study.trials))
        trials = [self._prepare(self._study.ask(self._distributions)) for _ in range(count)]
        for percent in _RUNGS if self._settings.prune else ():
            for trial, configuration in self._train(trials, percent):
                if (level := _level_at_end(configuration)) is not None:
                    trial.asked.report(level, percent)
                    if trial.asked.should_prune():
                        trial.state, trial.remark = "pruned", f"at {percent}%"
        for trial, configuration in self._train(trials, 100):
            _score(trial, configuration)
        states = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
        for trial in trials:
            self._study.tell(trial.asked, trial.score, states.get(trial.state, TrialState.FAIL))
            if trial.state == "pruned" and trial.configuration:
                for seed in trial.configuration.request.seeds:  # a replay buffer is large
                    trial.configuration.folder.run(seed).remove_checkpoints()
        return trials

    def _prepare(self, asked: optuna.Trial) -> Trial:
        trial = Trial(asked)
        try:
            trial.configuration = self._build(asked.params)
            self._launcher.plan([trial.configuration])
        except InputError as error:
            if any(map(RunFolder.is_locked, _runs(trial.configuration))):
                raise
            trial.state, trial.remark = "invalid", str(error)
        return trial

    def _train(self, trials: Sequence[Trial], percent: int) -> list[tuple[Trial, Configuration]]:
        """Take the running trials this far. Those that got there come back."""
        live = [
            (each, _cut_short(each.configuration, percent))
            for each in trials
            if each.state == "running" and each.configuration
        ]
        distinct = {each.job.folder: each for _, each in live}  # Optuna may draw the same twice
        self._execute([*distinct.values()])
        # Stopping at a rung must not change a trial, so an env that did not restore starts again.
        runs = [run for each in distinct.values() for run in _runs(each)]
        if bent := [run for run in runs if (record := run.read_record()) and record.inexact]:
            for run in bent:
                run.start_over()
            self._execute([*distinct.values()])
        for trial, configuration in live:
            for record in configuration.records().values():
                if not is_settled(record, configuration.job):
                    if not (
                        record and record.failure
                    ):  # such as a full disk: no fault of the trial
                        raise OSError("the search cannot go on. The same command carries on")
                    trial.state, trial.remark = "failed", record.failure.cause
        return [pair for pair in live if pair[0].state == "running"]

    def _execute(self, jobs: list[Configuration]) -> None:
        if jobs and execute(jobs, self._launcher, lambda _: None) == EXIT_INTERRUPTED:
            raise KeyboardInterrupt


def _runs(configuration: Configuration | None) -> list[RunFolder]:
    return [*map(configuration.folder.run, configuration.request.seeds)] if configuration else []


def _cut_short(configuration: Configuration, percent: int) -> Configuration:
    job = configuration.job
    stop_at = max(1, job.settings.budget * percent // 100)
    return dataclasses.replace(configuration, job=dataclasses.replace(job, stop_at=stop_at))


def _level_at_end(configuration: Configuration) -> float | None:
    """The mean over seeds of the latest training returns. None if a seed has had no episode."""
    end, levels = configuration.job.end, []
    for run in _runs(configuration):
        record = run.read_record()
        if record and record.status == "diverged" and record.steps <= end:
            levels.append(record.random_return)
            continue
        episodes = [(step or 0, value or 0) for step, value, _ in run.episodes.read()[1]]
        so_far = [each for each in episodes if each[0] <= end]
        recent = [each for each in so_far if each[0] > _RECENT * end] or so_far[-1:]
        levels.append(statistics.fmean(value for _, value in recent) if recent else None)
    return _mean(levels)


def _score(trial: Trial, configuration: Configuration) -> None:
    records = [each for each in configuration.records().values() if each]
    trial.score = _mean([each.counted_score for each in records])
    trial.state = "failed" if trial.score is None else "finished"
    if diverged := sum(each.status == "diverged" for each in records):
        trial.remark = f"{diverged} of {len(records)} seeds diverged"


def _mean(values: Sequence[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return statistics.fmean(known) if len(known) == len(values) else None
