"""The contract's probes and some more, as a user's own envs. Importing this registers them."""

import os
import random
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from rlrun.base.streams import reset_seed
from rlrun.testing import probes
from rlrun.testing.probes import Constant, Match


class Counter(Constant):
    def observe(self):
        return np.array([self.time], np.float32)


class Drift(probes.Drift):
    """With more kinds of `fault`, which spare the run while the file `unless` exists."""

    def __init__(self, fault=None, victim=1, episode=12, unless=None, delay=0.0, **kwargs):
        super().__init__(fault, **kwargs)
        self.unless, self.delay = unless, delay
        self.doomed = reset_seed(victim, 0, episode, evaluation=fault == "evaluation")

    def striking(self):
        return None if self.unless and Path(self.unless).exists() else super().striking()

    def observe(self):
        return super().observe() * (np.nan if self.striking() == "observation" else 1)

    def outcome(self, push):
        if self.delay:
            time.sleep(self.delay)
        if self.striking() in ("raise", "evaluation"):
            raise RuntimeError("the motor burnt out")
        if self.striking() == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return super().outcome(push)


class Unseeded(Drift):
    """Draws from a source that no seed controls."""

    def observe(self):
        return super().observe() + np.random.default_rng().normal() * 0.01


class Careless(Drift):
    """Never passes its seed on, and draws from every global generator."""

    def __init__(self):
        super().__init__()
        self.bias = np.random.rand()

    def reset(self, *, seed=None, options=None):
        return super().reset()

    def observe(self):
        noise = np.random.randn() + random.random() + torch.rand(1).item()
        return super().observe() + self.bias + noise + self.observation_space.sample()


class AnySpace(gym.Env):
    def __init__(self, observation_space=None, action_space=None, image=None):
        if image:
            observation_space = spaces.Box(0, 255, tuple(image), np.uint8)
        self.observation_space = observation_space or spaces.Box(-1, 1, (2,))
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), np.float32(1), np.False_, False, {}


class Reporting(gym.Wrapper):
    def close(self):
        print("closed in", os.getpid())


class Bonus(gym.RewardWrapper):
    def reward(self, reward):
        return reward + 100


for probe, limit in [
    (Constant, None), (Counter, 3), (Match, None), (Drift, 15), (Unseeded, 15), (Careless, 15),
    (AnySpace, 5),
]:  # fmt: skip
    gym.register(f"{probe.__name__}-v0", f"probes:{probe.__name__}", max_episode_steps=limit)
