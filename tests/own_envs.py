"""Envs that break the Gymnasium API, or bend it, in the way that `kind` names."""

import os
import signal

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

OBS = np.zeros(3, np.float32)
SPACES = {
    "dict": spaces.Dict(a=spaces.Box(-1, 1, (3,)), b=spaces.Dict(c=spaces.Discrete(2))),
    "cell": spaces.Discrete(4),
    "one": spaces.Box(-1, 1, (1,)),
}


class Scripted(gym.Env):
    """Returns what RESULTS holds for its kind: from reset, and from the step that ends it."""

    action_space = spaces.Discrete(2)

    def __init__(self, kind="sound"):
        self.observation_space = SPACES.get(kind.partition("_")[0], spaces.Box(-1, 1, (3,)))
        self.first, self.last = RESULTS[kind]

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.first

    def step(self, action):
        self.time += 1
        return self.last if self.time == 3 else (self.usual(), 1.0, False, False, {})

    def usual(self):
        return self.first[0] if isinstance(self.first, tuple) else self.first


START, END = (OBS, {}), (OBS, 1.0, True, False, {})
NESTED = {"a": OBS, "b": {"c": 1}}
RESULTS = {
    "sound": (START, END),
    "four_values": (START, (OBS, 1.0, True, {})),
    "six_values": (START, (*END, {})),
    "no_return": (START, None),
    "no_info": (OBS, END),
    "reset_nothing": (None, END),
    "short_reset": ((OBS[:2], {}), END),
    "no_last_obs": (START, (None, *END[1:])),
    "text_obs": (START, (["a", "b", "c"], *END[1:])),
    "no_reward": (START, (OBS, None, True, False, {})),
    "two_rewards": (START, (OBS, np.ones(2), True, False, {})),
    "flag_array": (START, (OBS, 1.0, np.ones(2, bool), False, {})),
    "flag_dict": (START, (OBS, 1.0, False, {"agent": False}, {})),
    "swapped": (START, (OBS, True, -0.5, False, {})),
    "dict_lacking": ((NESTED, {}), ({"a": OBS}, *END[1:])),
    "dict_outside": ((NESTED, {}), (NESTED | {"b": {"c": 2}}, *END[1:])),
    "dict_no_info": (NESTED, END),
    "cell_fraction": ((0.5, {}), END),
    "lists": (([0, 0, 0], None), [[9, 9, 9], 1, 1, 0, None]),
    "arrays": ((np.zeros((1, 3)), {}), (np.zeros((3, 1)), np.ones(1), np.ones(1), None, {})),
    "tensors": (START, (torch.zeros(3), torch.tensor(1.0), torch.tensor(True), np.False_, {})),
    "dict_extra": ((NESTED | {"more": "text"}, {}), (NESTED, *END[1:])),
    "cell_float": ((np.array([2.0]), {}), (np.int8(3), *END[1:])),
    "one_no_info": (np.zeros(1), (0.5, *END[1:])),
}


class Unseedable(Scripted):
    def reset(self):
        return super().reset()


class Stepless(gym.Env):
    observation_space, action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)

    def reset(self, **_):
        return START


class Spaceless(gym.Env):
    action_space = spaces.Discrete(2)


class Counted(Scripted):
    action_space = 2


class Stranger:
    pass


class Raising(Scripted):
    def step(self, action):
        return len(action)


class Crashing(Scripted):
    def step(self, action):
        os.kill(os.getpid(), signal.SIGKILL)


class Remembering(Scripted):
    """Pays the number of resets that its process has seen."""

    resets = 0

    def reset(self, **options):
        Remembering.resets += 1
        return super().reset(**options)

    def step(self, action):
        return OBS, Remembering.resets, True, False, {}


class Modernize(gym.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        return (*result[:3], False, {})


def modernized():
    return Modernize(Scripted("four_values"))


class Forgetful(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)[:4]


class Pendulum(Scripted):
    """Shares its name with an env of Gymnasium's."""


class Swapped(gym.Env):
    """Declares channels first, and gives them last."""

    observation_space = gym.spaces.Box(0, 255, (3, 8, 9), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.zeros((8, 9, 3), np.uint8), {}


def hardcore():
    return gym.make("BipedalWalker-v3", hardcore=True)
