"""Evaluating stored policies on every core. Nothing is written."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import NamedTuple

import joblib
import numpy as np

from rlrun.analysis.collecting import collect
from rlrun.policies.children import children
from rlrun.policies.trained import Trained
from rlrun.store.records import RunRecord, changes
from rlrun.study.identity import identify, provenance
from rlrun.study.planning import LARGEST_CPU_STACK
from rlrun.training.evaluation import WIDTH, play


class Score(NamedTuple):
    episodes: list[tuple[float, int]]  # the return and the length of each
    failure: str | None = None


class _Stack(NamedTuple):
    seeds: tuple[int, ...]
    episodes: int


def score_all(
    work: Sequence[tuple[Trained, list[int]]], sampled: bool
) -> Iterator[dict[int, Score]]:
    """Play the given seeds, and yield their scores for each configuration in turn."""
    wish = work[0][0].request.workers
    workers = joblib.cpu_count() if wish == "auto" else wish
    share = math.ceil(sum(len(seeds) for _, seeds in work) / workers)
    plans = [_stacks(*each, min(share, LARGEST_CPU_STACK)) for each in work]
    with children(min(workers, sum(map(len, plans)))) as submit:
        futures = [
            [submit(_score, trained, stack, sampled) for stack in stacks]
            for (trained, _), stacks in zip(work, plans, strict=True)
        ]
        try:
            for parts in futures:
                yield {seed: score for part in parts for seed, score in part.result().items()}
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker died: the env crashed, or memory ran out (try workers=1)."
            ) from error


def circumstances(trained: Trained, record: RunRecord) -> str:
    """What differs between now and a run's training, for when its evaluation does not repeat."""
    now = identify(trained.stored.training().model_copy(update={"device": "cpu"}), trained.task)
    found = trained.folder.read_identity().differences(now)
    found += changes(record.hardware, provenance("", now).hardware)
    return "; ".join(found) or "nothing in versions, hardware or code; the env may ignore its seed"


def _stacks(trained: Trained, seeds: list[int], size: int) -> list[_Stack]:
    return [
        _Stack(tuple(alike[start : start + size]), episodes)
        for episodes, alike in collect(seeds, trained.episodes).items()
        for start in range(0, len(alike), size)
    ]


def _score(trained: Trained, stack: _Stack, sampled: bool) -> dict[int, Score]:
    act = trained.actor(stack.seeds, min(stack.episodes, WIDTH), sampled)
    settings = trained.request.eval.model_copy(update={"episodes": stack.episodes})
    with np.errstate(all="ignore"):
        result = play(act, settings, trained.task, stack.seeds)
    return {
        seed: Score([], result.failures[index].cause)
        if index in result.failures
        else Score(result.episodes[index])
        for index, seed in enumerate(stack.seeds)
    }
