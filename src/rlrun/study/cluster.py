"""Running a study through submitit: each cluster job trains the seeds of one configuration."""

import dataclasses
import math
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from rlrun.base.errors import InputError, describe
from rlrun.store.files import DamagedFileError
from rlrun.study.execution import mirror_of
from rlrun.study.identity import identify, provenance
from rlrun.study.launching import LocalLauncher
from rlrun.study.planning import (
    LARGEST_CPU_STACK,
    LARGEST_GPU_STACK,
    Configuration,
    Plan,
    is_settled,
    unfinished,
)
from rlrun.study.pool import Outcome
from rlrun.tracking.mirror import Mirror
from rlrun.tracking.progress import Display

_LARGEST_ARRAY = 1000  # Slurm's default limit
_POLL_EVERY = 1.0  # seconds, or longer if reading the folders is slow
_SQUEUE_EVERY = 15.0
_WAIT_FOR_A_WARNING = 5.0
_SHARED_PARAMETERS = (
    "timeout_min", "cpus_per_task", "gpus_per_node", "tasks_per_node", "mem_gb", "nodes", "name",
    "stderr_to_stdout",
)  # fmt: skip


class NodeJob:
    """What runs on a node. The run folders are its only state, so a requeue starts it afresh."""

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration

    def __call__(self) -> list[str]:
        try:
            outcome = self._train()
        except InputError as error:
            return [str(error).removesuffix(".")]
        if not outcome.interrupted or self.configuration.has_ended():
            return outcome.problems
        # Everything is saved. submitit requeues on its warning signal, which may be yet to come.
        if signal.SIGUSR2 in outcome.signals:
            signal.raise_signal(signal.SIGUSR2)
        time.sleep(_WAIT_FOR_A_WARNING)
        sys.exit(1)  # with no result, since the scheduler itself may run this job again

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        return submitit.helpers.DelayedSubmission(self)

    def _train(self) -> Outcome:
        planned, launcher = self.configuration, LocalLauncher()
        job = planned.job
        if changed := planned.identity.differences(identify(job.settings, job.task)):
            raise InputError(f"changed since the job was submitted: {'; '.join(changed)}")
        if job.settings.device == "cuda" and not launcher.has_gpu():
            raise InputError("the job asked for a GPU, but torch finds none on its node")
        job = dataclasses.replace(
            job, provenance=provenance(job.provenance.command, planned.identity)
        )
        configurations = [dataclasses.replace(planned, job=job)]
        plan = launcher.plan(configurations)
        if os.environ.pop("WANDB_SWEEP_ID", None):  # the submitting process answers the agent
            for name in ("WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH"):
                os.environ.pop(name, None)
        with mirror_of(configurations) as mirror, Display(plan.work()) as display:
            outcome = launcher.launch(plan, display, mirror)
            mirror.hurry = outcome.interrupted
        return outcome


class _SlurmQueue:
    """submitit asks sacct, which needs accounting and takes a suspended job for an ended one."""

    def __init__(self) -> None:
        self._listed: set[str] = set()
        self._listed_at = -math.inf
        self._seen_at: dict[str, float] = {}

    def has_lost(self, job: submitit.Job[list[str]]) -> bool:
        if job.paths.result_pickle.exists():
            return True
        now = time.monotonic()
        if now > self._listed_at + _SQUEUE_EVERY:
            line = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
            answer = subprocess.run(line, capture_output=True, text=True, check=False)
            self._listed_at = now
            self._listed = {*self._seen_at} if answer.returncode else {*answer.stdout.split()}
        if job.job_id in self._listed or job.job_id not in self._seen_at:
            self._seen_at[job.job_id] = now
        # A shared file system may show the result late.
        return now > self._seen_at[job.job_id] + 2 * _SQUEUE_EVERY


class ClusterLauncher:
    """`parameters` are those of Hydra's submitit launchers. `cluster` is slurm or local."""

    def __init__(self, cluster: str, parameters: dict[str, Any]) -> None:
        self._cluster, self._parameters = cluster, parameters
        self._cores = parameters["cpus_per_task"] or 1
        if (parameters["nodes"], parameters["tasks_per_node"]) != (1, 1):
            raise InputError(
                "a job is one task on one node: leave hydra.launcher.nodes and tasks_per_node at "
                "1, and raise cpus_per_task."
            )

    def has_gpu(self) -> bool:
        asked = self._parameters
        extra = {
            key.replace("-", "_"): each
            for key, each in asked.get("additional_parameters", {}).items()
        }
        return any(
            each.get("gpus_per_node")
            or each.get("gpus_per_task")
            or each.get("gpus")
            or "gpu" in str(each.get("gres"))
            for each in (asked, extra)
        )

    def plan(self, configurations: Sequence[Configuration]) -> Plan:
        if self._cluster == "slurm" and submitit.SlurmExecutor.affinity() < 0:
            raise InputError("hydra/launcher=submitit_slurm needs Slurm, but srun is not found.")
        stacks = [stack for each in configurations for stack in unfinished(each)]
        return Plan(list(configurations), stacks, self._cores)

    def launch(self, plan: Plan, display: Display, mirror: Mirror) -> Outcome:
        waiting = deque(self._share_out(plan))
        running: list[tuple[submitit.Job[list[str]], Configuration]] = []
        # Slurm has a queue of its own. The local executor starts all that it is given.
        limit = len(waiting) if self._cluster == "slurm" else joblib.cpu_count() // self._cores
        ended: set[tuple[Path, int]] = set()
        problems: list[str] = []
        queue = _SlurmQueue()
        try:
            while waiting or running:
                if count := min(len(waiting), max(1, limit) - len(running), _LARGEST_ARRAY):
                    try:
                        running += self._submit([waiting.popleft() for _ in range(count)], display)
                    except InputError as error:  # such as a limit on queued jobs
                        if not running:
                            raise
                        problems.append(f"{error} Repeat the command for the rest")
                        display.say(f"{problems[-1]}.")
                        waiting.clear()
                began = time.monotonic()
                for job, configuration in list(running):
                    if is_done := queue.has_lost(job) if self._cluster == "slurm" else job.done():
                        running.remove((job, configuration))
                        problems += _problems_of(job, display)
                    _show_progress(configuration, is_done, display, ended)
                display.refresh()
                time.sleep(max(_POLL_EVERY, 10 * (time.monotonic() - began)) if running else 0)
        except KeyboardInterrupt:
            for job, _ in running:
                job.cancel(check=False)
            return Outcome((signal.SIGINT,), True, problems)
        return Outcome((), False, problems)

    def _share_out(self, plan: Plan) -> Iterator[Configuration]:
        seeds: dict[Path, list[int]] = {}
        for stack in plan.stacks:
            seeds.setdefault(stack.job.folder, []).extend(stack.seeds)
        for each in plan.configurations:
            own, on_gpu = seeds.get(each.job.folder, []), each.request.device == "cuda"
            size = LARGEST_GPU_STACK if on_gpu else LARGEST_CPU_STACK * self._cores
            workers = self._cores if each.request.workers == "auto" else each.request.workers
            for at in range(0, len(own), size):
                yield each.with_request(seeds=tuple(sorted(own[at : at + size])), workers=workers)

    def _submit(
        self, configurations: list[Configuration], display: Display
    ) -> list[tuple[submitit.Job[list[str]], Configuration]]:
        parameters, prefix = dict(self._parameters), f"{self._cluster}_"
        folder = parameters.pop("submitit_folder")
        timeouts = {f"{prefix}max_num_timeout": parameters.pop("max_num_timeout")}
        try:
            executor = submitit.AutoExecutor(folder, self._cluster, **timeouts)
            executor.update_parameters(
                **{
                    key if key in _SHARED_PARAMETERS else prefix + key: each
                    for key, each in parameters.items()
                }
            )
            jobs = executor.submit_array([NodeJob(each) for each in configurations])
        except (FailedJobError, ValueError) as error:
            raise InputError(f"the jobs could not be submitted ({describe(error)}).") from error
        for job, each in zip(jobs, configurations, strict=True):
            display.say(f"Job {job.job_id}: {each.title} on {each.request.env.id}")
        return list(zip(jobs, configurations, strict=True))


def _problems_of(job: submitit.Job[list[str]], display: Display) -> list[str]:
    problems = [f"it ended early; see {job.paths.stderr}. The same command carries on"]
    if job.paths.result_pickle.exists():
        with suppress(UncompletedJobError):
            problems = job.result()
    problems = [f"job {job.job_id}: {each}" for each in problems]
    for each in problems:
        display.say(f"{each}.")
    return problems


def _show_progress(
    configuration: Configuration, is_done: bool, display: Display, ended: set[tuple[Path, int]]
) -> None:
    folder = configuration.folder
    for seed in configuration.request.seeds:
        run = folder.run(seed)
        with suppress(DamagedFileError):  # a shared file system may show a file late
            record = None if (folder.path, seed) in ended else run.read_record()
            # While a job waits, a failure on record is that of an earlier try.
            if record and (is_settled(record, configuration.job) or (is_done and record.failure)):
                ended.add((folder.path, seed))
                display.end(folder.path, record)
            elif record and record.status == "running":
                display.advance(folder.path, run.logged_steps(), {seed: float("nan")})
