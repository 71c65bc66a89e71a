"""Private copies of the process-wide random generators, for envs that draw from those.

Many envs call `np.random.rand()` or `random.choice()`, or forget to seed `np_random`. Sharing one
generator would tie a seed to its neighbours, and give forked workers the same numbers.
"""

import copy
import random
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch

from rlrun.base.streams import derive


class PrivateRandomness:
    _in_use: ClassVar["PrivateRandomness | None"] = None

    def __init__(self) -> None:
        self._numpy = np.random.MT19937(0)
        self._put_aside()

    def activate(self) -> None:
        """Make the process-wide generators this env's, until another env's turn."""
        last = PrivateRandomness._in_use
        # Setting this also drops numpy's spare normal, so it must not depend on who came last.
        np.random.set_bit_generator(self._numpy)  # type: ignore[attr-defined]
        if last is not self:
            if last is not None:
                last._put_aside()
            random.setstate(self._python)
            torch.default_generator.set_state(self._torch)
            PrivateRandomness._in_use = self

    def seed(self, seed: int, env: gym.Env[Any, Any] | None = None) -> None:
        self.activate()
        np.random.seed(derive(seed, "numpy") % 2**32)
        random.seed(derive(seed, "python"))
        torch.default_generator.manual_seed(derive(seed, "torch") % 2**32)
        if env is not None:
            env.np_random = np.random.default_rng(seed)
            for name in ("observation_space", "action_space"):
                if name not in vars(env):  # a class attribute, which all envs would share
                    vars(env)[name] = copy.deepcopy(getattr(env, name))
                getattr(env, name).seed(derive(seed, name) % 2**31)

    def _put_aside(self) -> None:
        self._python, self._torch = random.getstate(), torch.default_generator.get_state()
