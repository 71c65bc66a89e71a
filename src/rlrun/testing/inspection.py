"""Looking inside an agent, to say where a check went wrong."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rlrun.base.state import State, Stateful, tensors_of
from rlrun.nn.capture.recording import leaves
from rlrun.store.run import digest

_MOST_NAMES = 4


def differing(ours: State, theirs: State) -> str:
    """Words for the parts of two saved states whose bytes differ. Empty if there are none."""
    if digest(ours) == digest(theirs):
        return ""
    names = [
        name
        for name in ours | theirs
        if name not in ours.keys() & theirs.keys()
        or digest({name: ours[name]}) != digest({name: theirs[name]})
    ]
    # The envs and the unroll only follow from what the agent does.
    own = [name.removeprefix("learner.") for name in names if name.startswith("learner.agent.")]
    parts = [*dict.fromkeys(".".join(name.split(".")[:2]) for name in own)] or names
    return ", ".join(parts[:_MOST_NAMES]) + (" and more" if parts[_MOST_NAMES:] else "")


def unsaved_values(agent: Stateful) -> dict[str, Any]:
    """A copy of the numbers and arrays that an agent holds and that no checkpoint does."""
    return {name: copy.deepcopy(value) for name, value in _unsaved(agent)}


def changed_since(agent: Stateful, before: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, value in _unsaved(agent)
        if name not in before or not np.array_equal(value, before[name])
    ]


def _unsaved(agent: Stateful) -> Iterator[tuple[str, Any]]:
    for name, value in vars(agent).items():
        found = {name: value} if name.startswith("_") else {}
        if isinstance(value, torch.nn.Module):
            saved = {} if name.startswith("_") else tensors_of(value, name)
            found = {key: each for key, each in value.named_buffers(name) if key not in saved}
        for key, each in found.items():
            if isinstance(each, torch.Tensor):
                yield key, each.detach().numpy()
            elif isinstance(each, np.ndarray | np.generic | int | float):
                yield key, each


class OneDevice(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Refuses a CPU tensor among meta tensors, as CUDA would. Meta alone often lets it pass."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        devices = {each.device for each in leaves(args, torch.Tensor) if each.dim()}
        if len(devices) > 1 and func is not torch.ops.aten.copy_.default:
            raise AssertionError(
                f"{func} is given tensors on two devices: create each with device=setup.device."
            )
        return func(*args, **(kwargs or {}))
