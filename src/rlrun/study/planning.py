"""From requests to stacks. Everything is checked here, before anything is written."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import joblib
import torch

from rlrun.base.errors import InputError
from rlrun.envs.making import is_atari, is_preprocessed, is_stock
from rlrun.envs.stack import Task
from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.records import Identity, RunRecord
from rlrun.study import memory
from rlrun.study.devices import choose_device
from rlrun.study.identity import evaluation_hash, identify, provenance
from rlrun.study.request import Request
from rlrun.training.job import Job

LARGEST_CPU_STACK = 32  # beyond this the overhead is shared out, and the cache is outgrown
LARGEST_GPU_STACK = 256
_WORKER_MEMORY_GOAL = 10**9  # a larger stack is split, unless one seed alone needs more
_GPU_SHARE = 80  # per cent of a card's memory that a stack may plan on
_LOCK_WAIT = 3.0  # seconds; the workers of a command that was just killed are still saving


@dataclass
class Configuration:
    request: Request
    identity: Identity
    job: Job
    notices: list[str] = field(default_factory=list)
    overlays: Sequence[str] = ()
    variant: str | None = None  # its name in a sweep file

    @property
    def folder(self) -> ConfigurationFolder:
        return ConfigurationFolder(self.job.folder)

    @property
    def title(self) -> str:
        name = self.job.folder.name
        return f"{self.variant} ({name})" if self.variant else name

    def records(self) -> dict[int, RunRecord | None]:
        return {seed: self.folder.run(seed).read_record() for seed in self.request.seeds}

    def has_ended(self) -> bool:
        """Whether no seed needs more work."""
        return all(is_settled(each, self.job) for each in self.records().values())

    def with_request(self, **changes: Any) -> Self:
        """For changes that leave the identity as it is."""
        return replace(self, request=self.request.model_copy(update=changes))


@dataclass(frozen=True)
class Stack:
    job: Job
    seeds: tuple[int, ...]
    start: int  # the step it is expected to start from

    def cut(self, parts: int) -> list["Stack"]:
        count = len(self.seeds)
        parts = min(parts, count)
        cuts = [count * part // parts for part in range(parts + 1)]
        return [replace(self, seeds=self.seeds[start:end]) for start, end in pairwise(cuts)]

    @property
    def is_movable(self) -> bool:
        """Whether it is sure to end with the same bytes if it is stopped and cut in pieces."""
        return self.job.settings.device == "cpu" and is_stock(self.job.settings.env)


@dataclass(frozen=True)
class Plan:
    configurations: list[Configuration]
    stacks: list[Stack]
    workers: int
    cores: int = 1  # that all workers together may keep busy
    gpus: int = 0

    def work(self) -> dict[tuple[Path, int], tuple[int, int]]:
        """The step that each run starts from, and the step that it ends at."""
        return {
            (stack.job.folder, seed): (stack.start, stack.job.end)
            for stack in self.stacks
            for seed in stack.seeds
        }


def configure(
    request: Request, task: Task, label: str, command: str, finds_gpu: Callable[[], bool]
) -> Configuration:
    """Settle the device, and find the folder of this request as the code now stands."""
    device, notice = choose_device(request, task, finds_gpu)
    request = request.model_copy(update={"device": device})
    settings = request.training()
    identity = identify(settings, task)
    output_dir = Path(request.output_dir).expanduser()
    folder = ConfigurationFolder.locate(output_dir, request.env.id, label, identity)
    job = Job(
        settings,
        task,
        folder.path,
        provenance(command, identity),
        identity.code,
        evaluation_hash(settings),
    )
    notices = [notice] if notice else []
    if task.spaces.byte_image and request.obs_norm.kind != "none":
        notices.append("obs_norm does not act on images of bytes: the CNN scales them.")
    env = request.env
    if env.atari_preprocessing == "auto" and is_atari(env) and not is_preprocessed(env):
        notices.append("Frames are the emulator's own. env.atari_preprocessing=true changes that.")
    return Configuration(request, identity, job, notices)


def explain_fresh_folder(configuration: Configuration) -> None:
    """If these settings ran before under other code or versions, say what has changed."""
    folder, identity = configuration.folder, configuration.identity
    if not folder.exists() and (sibling := folder.newest_sibling(identity.settings)):
        name, earlier = sibling
        changed = "; ".join(earlier.differences(identity))
        configuration.notices.append(f"Changed since {name}: {changed}. Starting a fresh folder.")


def is_settled(record: RunRecord | None, job: Job) -> bool:
    """Whether a seed needs no more work. A divergence would only repeat; a failure may not."""
    if record and job.end < job.settings.budget and record.steps >= job.end:
        return True
    if record is None or record.status not in ("finished", "diverged"):
        return False
    wants_evaluation = record.status == "finished" and job.settings.eval.episodes > 0
    return not wants_evaluation or record.evaluation == job.evaluation


def group_by_start(checkpoints: dict[int, list[int]]) -> dict[int, tuple[int, ...]]:
    """Group seeds by the step to resume from, given their checkpoints' steps, newest first.

    A kill in the middle of a save leaves some seeds a checkpoint ahead. They go back one, to
    stay with their stack.
    """
    groups: dict[int, list[int]] = {}
    newest = Counter(steps[0] for steps in checkpoints.values() if steps)
    for seed, steps in checkpoints.items():
        shared = [step for step in steps[1:] if newest[step]]
        groups.setdefault((shared or steps or [0])[0], []).append(seed)
    return {start: tuple(seeds) for start, seeds in groups.items()}


def make_plan(configurations: Sequence[Configuration]) -> Plan:
    first = configurations[0].request
    workers = joblib.cpu_count() if first.workers == "auto" else first.workers
    cores = min(workers, joblib.cpu_count())
    budget = memory.available_bytes() if first.memory_gb == "auto" else int(first.memory_gb * 1e9)
    groups = [group for each in configurations for group in unfinished(each)]
    workers = max(1, min(workers, sum(len(group.seeds) for group in groups)))
    on_cpu = {each.job.folder: each.job for each in groups if each.job.settings.device == "cpu"}
    sizes = {folder: _seed_bytes(job, budget) for folder, job in on_cpu.items()}
    workers = min(workers, budget // (memory.WORKER_BYTES + max(sizes.values(), default=0)) or 1)

    stacks = []
    for group in groups:
        job, count = group.job, len(group.seeds)
        if job.settings.device == "cuda":
            # The stack decides the bytes on a GPU, so only the card may decide the stack.
            room = _GPU_SHARE * torch.cuda.get_device_properties(0).total_memory // 100
            largest = min(LARGEST_GPU_STACK, _fitting(room, _seed_bytes(job, room)))
            parts = 1 if group.start else math.ceil(count / largest)
        else:
            fitting = _fitting(min(budget // workers, _WORKER_MEMORY_GOAL), sizes[job.folder])
            # Few groups are cut so that all workers have some. The pool cuts more, if it may.
            pieces = workers // math.gcd(workers, len(groups)) if group.is_movable else workers
            pieces = pieces if len(groups) < 4 * workers else 1
            parts = math.ceil(count / min(LARGEST_CPU_STACK, fitting) / pieces) * pieces
        stacks += group.cut(parts)
    needs_a_gpu = any(stack.job.settings.device == "cuda" for stack in stacks)
    gpus = torch.cuda.device_count() if needs_a_gpu else 0
    if not on_cpu:
        workers = min(workers, gpus or 1)
    return Plan(list(configurations), stacks, workers, cores, gpus)


def _fitting(room: int, seed_bytes: int) -> int:
    return max(1, (room - memory.WORKER_BYTES) // seed_bytes)


def _seed_bytes(job: Job, budget: int) -> int:
    try:
        needed = memory.bytes_per_seed(job.settings, job.task)
    except (MemoryError, ValueError, OverflowError) as error:
        raise InputError(
            f"one seed of {job.folder.name} cannot fit in memory ({error})."
        ) from error
    if memory.WORKER_BYTES + needed > budget:
        raise InputError(
            f"one seed of {job.folder.name} needs about "
            f"{(memory.WORKER_BYTES + needed) / 1e9:,.2f} GB of memory, and {budget / 1e9:,.2f} GB "
            "is available. Use a smaller replay, rollout or network."
        )
    return needed


def unfinished(configuration: Configuration) -> list[Stack]:
    """The seeds that need work, in groups that can share a stack."""
    job = configuration.job
    by_stack: dict[tuple[int, ...], dict[int, list[int]]] = {}
    for seed in configuration.request.seeds:
        run = configuration.folder.run(seed)
        if run.is_locked(_LOCK_WAIT):
            raise InputError(f"{run.path} is locked: another process is training it.")
        record = run.read_record()
        if not is_settled(record, job):
            trained = record is not None and record.status == "finished"
            stack = tuple(record.stack) if record and job.settings.device == "cuda" else ()
            steps = [job.settings.budget] if trained else run.checkpoint_steps()
            by_stack.setdefault(stack, {})[seed] = steps
    return [
        Stack(job, seeds, start)
        for checkpoints in by_stack.values()
        for start, seeds in group_by_start(checkpoints).items()
    ]
