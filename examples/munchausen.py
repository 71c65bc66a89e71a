"""Munchausen DQN (Vieillard et al. 2020): soft Q-learning, with the log-policy added to rewards."""

import torch

from rlrun.algos.value.dqn import DQN, DQNSettings
from rlrun.base.settings import Fraction, Positive
from rlrun.nn.distributions import Categorical, one_hot
from rlrun.ops.losses import huber


class MunchausenSettings(DQNSettings):
    temperature: Positive  # of the softmax policy
    bonus_weight: Fraction  # of the log-policy in the reward
    bonus_limit: Positive  # the scaled log-policy is cut off this far below zero


class Munchausen(DQN):
    settings_type = MunchausenSettings
    metric_names = (*DQN.metric_names, "bonus")

    def loss(self, batch, weight=None):
        """The loss of each seed, and the TD error of each row. Tensors are [seed, row, ...]."""
        settings = self.settings
        taken = one_hot(batch.action[..., 0], self.setup.spaces.choices[0])
        with torch.no_grad():
            advantage, _ = self.soften(self.target.network(batch.obs))
            _, next_value = self.soften(self.target.network(batch.next_obs))
            bonus = (taken * advantage).sum(-1).clamp(min=-settings.bonus_limit)
            target = batch.reward + settings.bonus_weight * bonus + batch.discount * next_value
        q_value = (taken * self.q(batch.obs)).sum(-1)
        error = q_value - target
        losses = huber(error) if settings.loss == "huber" else error * error
        self.metrics.add(q_value=q_value.mean(1), q_target=target.mean(1), bonus=bonus.mean(1))
        return (losses if weight is None else weight * losses).mean(1), error

    def soften(self, q):
        """temperature * log pi for each action, and the soft value of the state."""
        temperature = self.settings.temperature
        log_policy = Categorical.from_logits(q / temperature).log_probs
        advantage = temperature * log_policy
        return advantage, (log_policy.exp() * (q - advantage)).sum(-1)
