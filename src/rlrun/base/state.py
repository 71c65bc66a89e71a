"""Saving and loading one seed's share of a stacked object.

Every public attribute of a `Stateful` object is state: an array or tensor with the seed axis
first, a network, a number that all seeds share, or another `Stateful`. Attributes that start
with an underscore are constants or scratch, and are left out.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from rlrun.base.experience import Array

State = dict[str, Array]


class Stateful:
    def save(self, index: int) -> State:
        """Return the state of the seed at `index`. The arrays may be views of live memory."""
        state: State = {}
        for name, value in self._parts():
            if isinstance(value, Stateful):
                state |= prefixed(name, value.save(index))
            elif isinstance(value, torch.Tensor):
                state[name] = value[index].detach().cpu().numpy()
            else:
                state[name] = np.asarray(value[index] if isinstance(value, np.ndarray) else value)
        return state

    def load(self, index: int, state: Mapping[str, Array]) -> None:
        """Write a saved seed into place `index`, keeping every tensor at its address."""
        for name, value in self._parts():
            if isinstance(value, Stateful):
                value.load(index, under(name, state))
            elif isinstance(value, torch.Tensor):
                copy_into(value.detach()[index], state[name])
            elif isinstance(value, np.ndarray):
                value[index] = state[name]
            else:
                setattr(self, name, state[name].item())

    def size_in_bytes(self) -> int:
        """The memory that the state of all seeds takes."""
        return sum(
            value.size_in_bytes() if isinstance(value, Stateful) else getattr(value, "nbytes", 0)
            for _, value in self._parts()
        )

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for name, value in list(vars(self).items()):
            if name.startswith("_"):
                continue
            if isinstance(value, torch.nn.Module):
                yield from tensors_of(value, name).items()
            elif isinstance(value, Stateful | torch.Tensor | np.ndarray | int | float):
                yield name, value
            elif isinstance(value, list | dict | set):
                raise TypeError(
                    f"{type(self).__name__}.{name} is a {type(value).__name__}, which a checkpoint "
                    "cannot hold: use an array with the seed axis first, or name it with an "
                    "underscore if it never changes"
                )


def tensors_of(network: torch.nn.Module, name: str) -> dict[str, torch.Tensor]:
    """Its parameters, and its buffers unless they were registered with persistent=False."""
    return {key: each.detach() for key, each in network.state_dict(prefix=f"{name}.").items()}


def copy_into(tensor: torch.Tensor, array: Array) -> None:
    if tensor.shape != array.shape:
        raise ValueError(f"expected shape {tuple(tensor.shape)}, found {array.shape}")
    tensor.copy_(torch.from_numpy(array))


def prefixed(prefix: str, state: Mapping[str, Array]) -> State:
    return {f"{prefix}.{name}": value for name, value in state.items()}


def under(prefix: str, state: Mapping[str, Array]) -> State:
    start = f"{prefix}."
    return {name.removeprefix(start): state[name] for name in state if name.startswith(start)}
