"""Choosing a device by the algorithm, the network and the hardware; never by the seeds."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch

from rlrun.base.errors import InputError
from rlrun.envs.stack import Task
from rlrun.study.memory import weight_count
from rlrun.training.settings import TrainingSettings

MOST_WEIGHTS_FOR_THE_CPU = 2**16  # docs/results.md has the measurements


class Choice(NamedTuple):
    device: Literal["cpu", "cuda"]
    notice: str | None = None


def choose_device(settings: TrainingSettings, task: Task, finds_gpu: Callable[[], bool]) -> Choice:
    if settings.device == "cpu" or not finds_gpu():
        if settings.device == "cuda":
            raise InputError(
                "device=cuda, but jobs will find no CUDA device. Use device=cpu or device=auto."
            )
        is_emulated = settings.precision == "bf16" and not _cpu_has_bfloat16()
        return Choice(
            "cpu", "This CPU lacks bf16: float32 is much faster." if is_emulated else None
        )
    if settings.device == "cuda":
        return Choice("cuda")
    weights = weight_count(settings, task)
    if weights > MOST_WEIGHTS_FOR_THE_CPU:
        return Choice("cuda", f"device=auto chose the GPU, for {weights:,} weights.")
    return Choice(
        "cpu",
        f"device=auto chose the CPU: {weights:,} weights are too few to gain from a GPU. "
        "device=cuda overrides this.",
    )


def _cpu_has_bfloat16() -> bool:
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return bool(has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported())
