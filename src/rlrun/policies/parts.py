"""The arrays that a raw observation is made of."""

import functools
import operator
from typing import Any, NamedTuple

from gymnasium import Space, spaces

from rlrun.envs.spaces import members


class Part(NamedTuple):
    path: tuple[str | int, ...]  # the keys that lead to it through Dicts and Tuples
    space: Space[Any]

    @property
    def name(self) -> str:
        return ".".join(map(str, ["obs", *self.path]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape or ()

    @property
    def is_one_hot(self) -> bool:
        return isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete)

    @property
    def layout(self) -> object:
        """All that decides how it is flattened. The bounds of a Box do not."""
        return self.path, self.space if self.is_one_hot else self.shape

    def of(self, obs: Any) -> Any:
        return functools.reduce(operator.getitem, self.path, obs)


def parts_of(space: Space[Any], *path: str | int) -> list[Part]:
    """In the order in which they are flattened."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [Part(path, space)]
    return [part for key, inner in members(space) for part in parts_of(inner, *path, key)]
