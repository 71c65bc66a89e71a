"""Small tasks whose right answers are known. Importing this module registers them."""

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

ONE = np.ones(1, np.float32)


class Probe(gym.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.reset_seed = 0, seed
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        reward, terminated = self.outcome(float(action[0]) if self.continuous else 2 * action - 1)
        return self.observe(), reward, terminated, False, {}

    def observe(self):
        return ONE


class Constant(Probe):
    """One state and a fixed reward. It terminates after `lifetime` steps, if given."""

    def __init__(self, reward=1.0, lifetime=None, **kwargs):
        super().__init__(**kwargs)
        self.reward, self.lifetime = reward, lifetime

    def outcome(self, push):
        return self.reward, self.time == self.lifetime


class Counter(Constant):
    def observe(self):
        return np.array([self.time], np.float32)


class Match(Probe):
    """One step: push the way the cue points. `blind` hides the cue, so that chance is the best."""

    def __init__(self, blind=False, offset=0.0, **kwargs):
        super().__init__(**kwargs)
        self.blind, self.offset = blind, offset

    def observe(self):
        self.cue = self.np_random.choice([-1.0, 1.0])
        return np.array([self.offset + (0 if self.blind else self.cue)], np.float32)

    def outcome(self, push):
        return float(np.clip(2 * push * self.cue, -1, 1)), True


class Patience(Probe):
    """Pushing right costs 0.5 now and pays 1 a step later, which only a far-sighted agent takes."""

    observation_space = spaces.Box(-1, 1, (2,))

    def observe(self):
        return np.array([self.time, self.invested if self.time else 0], np.float32)

    def outcome(self, push):
        if self.time == 1:
            self.invested = float(np.clip(2 * push, -1, 1))
            return -0.5 * self.invested, False
        return self.invested, True


class Drift(Probe):
    """Noisy and steerable, with episodes of varying length and both kinds of ending.

    `fault` strikes the run with seed `victim` in the `episode`-th episode of its first env.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def __init__(self, fault=None, victim=1, episode=12, unless=None, delay=0.0, **kwargs):
        super().__init__(**kwargs)
        self.fault, self.unless, self.delay = fault, unless, delay
        self.doomed = reset_seed(victim, 0, episode, evaluation=fault == "evaluation")

    def striking(self):
        spared = self.unless and Path(self.unless).exists()
        return self.fault if self.reset_seed == self.doomed and self.time and not spared else None

    def observe(self):
        if not self.time:
            self.state = self.np_random.normal(size=3) * 0.3
        return self.state * np.nan if self.striking() == "observation" else self.state.copy()

    def outcome(self, push):
        if self.delay:
            time.sleep(self.delay)
        if self.striking() in ("raise", "evaluation"):
            raise RuntimeError("the motor burnt out")
        if self.striking() == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        self.state += self.np_random.normal(size=3) * 0.2 + [0.3 * push, 0, 0]
        reward = np.nan if self.striking() == "reward" else 1 - abs(self.state[0])
        return reward, abs(self.state[0]) > 1.5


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


class Bonus(gym.RewardWrapper):
    def reward(self, reward):
        return reward + 100


for probe, limit in [
    (Constant, None), (Counter, 3), (Match, None), (Patience, None), (Drift, 15), (Unseeded, 15),
    (Careless, 15), (AnySpace, 5),
]:  # fmt: skip
    gym.register(f"{probe.__name__}-v0", f"probes:{probe.__name__}", max_episode_steps=limit)
