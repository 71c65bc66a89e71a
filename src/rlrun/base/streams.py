"""Random numbers, derived from (seed, purpose) so that no seed depends on its neighbours."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.base.experience import Array
from rlrun.base.state import State, Stateful

_BLOCK = 4096


def derive(*key: int | str) -> int:
    """Hash a key to 128 bits."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=16).digest())


def reset_seed(seed: int, env: int, episode: int, evaluation: bool) -> int:
    """The seed of one episode's reset: even in training, odd in evaluation, below 2**31."""
    return derive(seed, "reset", env, episode, int(evaluation)) % 2**30 * 2 + evaluation


def generators(seeds: Sequence[int], purpose: str) -> list[np.random.Generator]:
    return [np.random.Generator(np.random.SFC64(derive(seed, purpose))) for seed in seeds]


class _Block(Stateful):
    """Numbers drawn ahead, because one call for each seed at each step would be slow."""

    def __init__(self, sources: Sequence[Any], dtype: type) -> None:
        self._sources = sources
        self.values: Array = np.zeros((len(sources), _BLOCK), dtype)
        self.used = _BLOCK

    def take(self, shape: tuple[int, ...]) -> Array:
        count = math.prod(shape)
        if count > _BLOCK // 4:
            return self._fill(np.empty((len(self.values), *shape), self.values.dtype))
        if self.used + count > _BLOCK:
            self.values, self.used = self._fill(np.empty_like(self.values)), 0
        self.used += count
        return self.values[:, self.used - count : self.used].reshape(-1, *shape)

    def _fill(self, values: Array) -> Array:
        for row, source in zip(values, self._sources, strict=True):
            source(out=row, dtype=row.dtype)
        return values


class Stream(Stateful):
    """One generator for each seed. Every draw is shaped [seed, *shape]."""

    def __init__(self, seeds: Sequence[int], purpose: str) -> None:
        self._generators = generators(seeds, purpose)
        self.normals = _Block([each.standard_normal for each in self._generators], np.float32)
        self.uniforms = _Block([each.random for each in self._generators], np.float64)

    def normal(self, *shape: int) -> Array:
        """Standard normal, float32."""
        return self.normals.take(shape)

    def uniform(self, *shape: int) -> Array:
        """Uniform on [0, 1), float64 so that it can index a large replay evenly."""
        return self.uniforms.take(shape)

    def permutation(self, count: int) -> Array:
        return np.stack([each.permutation(count) for each in self._generators])

    def save(self, index: int) -> State:
        state = self._generators[index].bit_generator.state
        words = [*state["state"]["state"], state["has_uint32"], state["uinteger"]]
        return super().save(index) | {"generator": np.array(words, np.uint64)}

    def load(self, index: int, state: Mapping[str, Array]) -> None:
        super().load(index, state)
        words = state["generator"]
        self._generators[index].bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": words[:4]},
            "has_uint32": int(words[4]),
            "uinteger": int(words[5]),
        }
