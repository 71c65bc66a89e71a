"""A small agent written from nothing, and copies of it with one fault each."""

import numpy as np
import torch

from rlrun.algos.agent import Agent, AlgoSettings
from rlrun.base.settings import Count
from rlrun.nn.distributions import one_hot
from rlrun.nn.layers import Linear
from rlrun.nn.optimizers import Adam


class SoundSettings(AlgoSettings):
    horizon: Count

    @property
    def unroll_length(self):
        return self.horizon


class Sound(Agent):
    """Linear Q-learning from random actions."""

    settings_type = SoundSettings
    metric_names = ("loss",)

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.net = Linear(setup.initializer("net"), setup.spaces.obs_size, 2, None)
        self.optimizer = Adam(self.net)
        self._step = self.capture(self.step)

    @classmethod
    def serves(cls, spaces):
        return spaces.choices == (2,)

    def act(self, obs, first, step):
        return self.setup.spaces.random_action(self.acting_noise.uniform(obs.shape[1], 1))

    def best_action(self, obs):
        return self.net(obs).argmax(-1, keepdim=True).float()

    def learn(self, unroll):
        self._step(unroll.seen, self.rate())

    def rate(self):
        return self.settings.lr

    def step(self, seen, lr):
        seen = seen._make(each.flatten(1, 2) for each in seen)
        q_value = (self.net(seen.obs) * one_hot(seen.action[..., 0], 2)).sum(-1)
        loss = (q_value - self.target(seen).detach()).square().mean(1)
        self.optimizer.step(loss, lr)
        self.metrics.add(loss=loss)

    def target(self, seen):
        later = torch.where(seen.terminated, 0, self.net(seen.next_obs).amax(-1))
        return seen.reward + self.settings.gamma * later


class CentresOverSeeds(Sound):
    def target(self, seen):
        return super().target(seen) - 0.1 * seen.reward.mean()


class MasksByMultiplying(Sound):
    def target(self, seen):
        return super().target(seen) + 0 * self.net.bias.sum()


class HidesItsSchedule(Sound):
    _decay = 1.0

    def rate(self):
        self._decay *= 0.99
        return self.settings.lr * self._decay


class DiesAtTimeOuts(Sound):
    def target(self, seen):
        return super().target(seen._replace(terminated=seen.terminated | seen.truncated))


class NeverDies(Sound):
    def target(self, seen):
        return super().target(seen._replace(terminated=torch.zeros_like(seen.terminated)))


class DrawsGlobally(Sound):
    def act(self, obs, first, step):
        return self.setup.spaces.random_action(np.random.rand(*obs.shape[:2], 1))


class CountsInsideCapture(Sound):
    updates = 0

    def step(self, seen, lr):
        self.updates += 1
        super().step(seen, lr / self.updates)


class ForgetsANetwork(Sound):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.head = Linear(setup.initializer("head"), 1, 1, None)


class LearnsWhileActing(Sound):
    def act(self, obs, first, step):
        self.net.bias.detach().mul_(0.99)
        return super().act(obs, first, step)


class IgnoresGamma(Sound):
    def __init__(self, settings, setup):
        super().__init__(settings.model_copy(update={"gamma": 0.9}), setup)


class PrefersTheWorst(Sound):
    def best_action(self, obs):
        return 1 - super().best_action(obs)


class StaysOnTheHost(Sound):
    def target(self, seen):
        return super().target(seen) * torch.ones(1)


class Misspelt(Sound):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.rate = settings.learning_rate


class Unfinished(Agent):
    def act(self, obs, first, step):
        return obs


class ReadsACounter(Sound):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.turns = 0

    def learn(self, unroll):
        self.turns += 1
        super().learn(unroll)

    def best_action(self, obs):
        return (super().best_action(obs) + self.turns) % 2


class KeepsABuffer(Sound):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.net.register_buffer("lean", torch.zeros(self.shape(setup), device=setup.device))

    def shape(self, setup):
        return (len(setup.seeds), 1, 2)

    def learn(self, unroll):
        self.net.lean[..., 0] += 0.05
        super().learn(unroll)

    def best_action(self, obs):
        return (self.net(obs) + self.net.lean).argmax(-1, keepdim=True).float()


class SharesABuffer(KeepsABuffer):
    def shape(self, setup):
        return (2,)
