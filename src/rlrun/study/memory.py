"""How much memory a stack needs, and how much there is."""

from pathlib import Path

import psutil
from torch import nn

from rlrun.envs.stack import Task
from rlrun.envs.tasks import BATCHED_MUJOCO, GYMNASIUM
from rlrun.nn.networks import CNN
from rlrun.training.settings import TrainingSettings
from rlrun.training.trainer import Learner

WORKER_BYTES = 350 * 10**6  # Python, torch and the simulator, before any seed
_ENV_BYTES = {GYMNASIUM: 2 * 10**6, BATCHED_MUJOCO: 3 * 10**5}
_COPIES_OF_WEIGHTS = 8  # gradients and the optimiser's temporaries
_COPIES_OF_ACTIVATIONS = 6
_COPIES_OF_UNROLL = 3
_GRAPHS = 3  # that pass a whole batch; each CUDA graph keeps its temporaries to itself


def bytes_per_seed(settings: TrainingSettings, task: Task) -> int:
    """Build the agent on torch's meta device, which allocates nothing, and add up its tensors."""
    learner = Learner(settings, task.spaces, (0,), "meta")
    weights = learner.agent.named_weights()
    width = sum(each.shape[-1] for name, each in weights.items() if name.endswith("weight"))
    row_values = _COPIES_OF_ACTIVATIONS * width + sum(
        each.values_per_row(settings.device)
        for network in vars(learner.agent).values()
        if isinstance(network, nn.Module)
        for each in network.modules()
        if isinstance(each, CNN)
    )
    state = learner.agent.size_in_bytes()
    return (
        state
        + _COPIES_OF_UNROLL * (learner.size_in_bytes() - state)
        + _COPIES_OF_WEIGHTS * sum(each.nbytes for each in weights.values())
        + 4 * row_values * learner.agent.batch_rows * (_GRAPHS if settings.device == "cuda" else 1)
        + _ENV_BYTES[task.engine] * (settings.algo.num_envs + min(settings.eval.episodes, 10))
    )


def weight_count(settings: TrainingSettings, task: Task) -> int:
    agent = Learner(settings, task.spaces, (0,), "meta").agent
    return sum(each.numel() for each in agent.named_weights().values())


def available_bytes() -> int:
    """Free memory, within the limits of any control group that a container or scheduler has set."""
    limits = [psutil.virtual_memory().available]
    root, membership = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        folder = root / controller / group.lstrip("/")
        for each in (folder, *folder.parents):
            for file in (each / "memory.max", each / "memory.limit_in_bytes"):
                if file.is_file() and (limit := file.read_text().strip()).isdigit():
                    limits.append(int(limit))
    return int(min(limits))
