"""Each variant on a batch worked by hand, beside a parent that gives another answer."""

import math

import numpy as np
import pytest
import torch
from support import advance, small, trainer_for

from rlrun.algos.policy_gradient.actor_critic import Behaviour, Targets
from rlrun.base.experience import Transitions
from rlrun.nn.distributions import Categorical
from rlrun.replay.uniform import Sample

DISCRETE = "env=probes:Constant-v0 env.max_episode_steps=4 steps=5000"
CONTINUOUS = f"{DISCRETE} env.kwargs.continuous=true"


def agent_for(line):
    return trainer_for(line).learner.agent


def rows(*values):
    return torch.tensor([values], dtype=torch.float32)


def set_linear(mlp, weight, bias):
    mlp.head.weight.data.copy_(torch.tensor(weight))
    mlp.head.bias.data.copy_(torch.tensor(bias))


def logged(agent, name):
    return agent.metrics.drain()[0][0, agent.metric_names.index(name)]


def near(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


# Q(s) = (s, 2s) online and (3s, s) in the target. Both rows go from s = 1 to s = 2.
Q_BATCH = Sample(rows([1], [1]), rows([0], [1]), rows(1, 1), rows(0.5, 0), rows([2], [2]))


@pytest.mark.parametrize(
    ("line", "errors", "loss"),
    [
        ("algo=dqn", [1 - (1 + 3), 2 - 1], (2.5 + 0.5) / 2),
        ("algo=dqn algo.loss=squared", [-3, 1], (9 + 1) / 2),
        ("algo=double_dqn", [1 - (1 + 1), 1], (0.5 + 0.5) / 2),
        ("algo=dqn algo.target_network=false", [1 - (1 + 2), 1], (1.5 + 0.5) / 2),
        # With V(s) = 4s, Q(1) = (3.5, 4.5) online, and Q(2) = (10, 6) in the target.
        ("algo=dueling_dqn", [3.5 - (1 + 5), 4.5 - 1], (2 + 3) / 2),
    ],
)
def test_q_learning(line, errors, loss):
    agent = agent_for(f"{line} {DISCRETE} algo.value.hidden=[]")
    value = [4.0] if agent.settings.dueling else []
    set_linear(agent.q.net, [[*value, 1.0, 2.0]], [0.0])
    set_linear(agent.target.network.net, [[*value, 3.0, 1.0]], [0.0])
    found_loss, found_errors = agent.loss(Q_BATCH)
    assert (found_errors[0].tolist(), found_loss.item()) == (errors, loss)


@pytest.mark.parametrize(
    ("algo", "loss"), [("dqn", (0.5 + 3.5) / 2), ("per_dqn", (0.5 + 3.5 / 4) / 2)]
)
def test_prioritised_replay_weights_the_loss(algo, loss):
    line = f"algo={algo} {DISCRETE} algo.value.hidden=[] algo.gamma=0 algo.update_period=2"
    trainer = trainer_for(f"{line} env=probes:Counter-v0 algo.priority_alpha=1")
    advance(trainer, 2)
    agent = trainer.learner.agent
    set_linear(agent.q.net, [[3.0, 3.0]], [2.0])  # errors of 1 and 4 in states 0 and 1
    if algo == "per_dqn":
        agent.priorities.update(torch.tensor([[0, 1]]), rows(1, 4))
    agent.step(rows(0.1, 0.9).double(), torch.tensor(0.0), torch.tensor(1.0))
    assert logged(agent, "value_loss") == near(loss)


def linear_critics(line):
    agent = agent_for(f"{line} algo.policy.hidden=[] algo.value.hidden=[]")
    for critics in (agent.critics, agent.target_critics.network):
        for net, weight in zip(critics.nets, ([[1.0], [4.0]], [[0.0], [2.0]]), strict=False):
            set_linear(net, weight, [0.0])  # Q1 = s + 4a and Q2 = 2a
    return agent


# From s = 1 with a = 0.5 to s = 2.
CRITIC_BATCH = Sample(rows([1]), rows([0.5]), rows(1), rows(0.5), rows([2]))


@pytest.mark.parametrize(
    ("line", "next_value", "loss"),
    [
        ("algo=ddpg", 2 + 4 * 0.25, (3 - 2.5) ** 2),
        ("algo=td3 algo.twin_critics=false", 2 + 4 * 0.75, (3 - 3.5) ** 2),  # noise 0.6, clipped
        ("algo=td3 algo.target_noise=0", 2 * 0.25, (3 - 1.25) ** 2 + (1 - 1.25) ** 2),
        ("algo=td3", 2 * 0.75, (3 - 1.75) ** 2 + (1 - 1.75) ** 2),
    ],
)
def test_td3_tricks(line, next_value, loss):
    agent = linear_critics(f"{line} {CONTINUOUS}")
    set_linear(agent.target_policy.network, [[0.0]], [math.atanh(0.25)])
    found = agent.next_value(CRITIC_BATCH, rows([3]))
    agent.step_critics(CRITIC_BATCH, found)
    assert (found.item(), logged(agent, "value_loss")) == (near(next_value), near(loss))


@pytest.mark.parametrize(("algo", "actor_updates"), [("ddpg", 10), ("td3", 5)])
def test_td3_delays_the_actor(algo, actor_updates):
    trainer = trainer_for(f"{small(algo)} {CONTINUOUS}")
    advance(trainer, 60)
    assert trainer.learner.agent.metrics.counts[0, :2].tolist() == [actor_updates, 10]


@pytest.mark.parametrize(("noise", "correlation"), [("gaussian", 0), ("ou", 0.85)])
def test_exploration_noise(noise, correlation):
    agent = linear_critics(f"algo=ddpg {CONTINUOUS} algo.noise={noise} algo.warmup_steps=0")
    set_linear(agent.policy, [[0.0]], [0.0])
    obs, first = np.ones((1, 1, 1), np.float32), np.zeros((1, 1), bool)
    actions = np.array([agent.act(obs, first, 0).item() for _ in range(5000)])
    assert np.corrcoef(actions[1:], actions[:-1])[0, 1] == pytest.approx(correlation, abs=0.05)
    assert actions.std() == pytest.approx(0.1 / math.sqrt(1 - correlation**2), rel=0.1)


def test_soft_value_of_continuous_actions():
    agent = linear_critics(f"algo=sac {CONTINUOUS} algo.temperature=0.5")
    set_linear(agent.policy, [[0.0, 0.0]], [math.atanh(0.6) - 2, math.log(2)])
    value, entropy = agent.soft_value(agent.critics, rows([2]), rows([1]))  # the action is 0.6
    log_prob = -0.5 - math.log(2 * math.sqrt(2 * math.pi)) - math.log(1 - 0.36)
    assert (value.item(), entropy.item()) == (near(1.2 - 0.5 * log_prob), near(-log_prob))


def test_soft_value_of_discrete_actions():
    agent = agent_for(f"algo=sac {DISCRETE} algo.policy.hidden=[] algo.value.hidden=[]")
    set_linear(agent.policy, [[0.0, 0.0]], [0.0, math.log(3)])
    set_linear(agent.critics.nets[0], [[0.0, 0.0]], [4.0, 9.0])
    set_linear(agent.critics.nets[1], [[0.0, 0.0]], [5.0, 8.0])
    entropy = math.log(4) - 0.75 * math.log(3)
    value, _ = agent.soft_value(agent.critics, rows([1]), None)
    assert value.item() == near(0.25 * 4 + 0.75 * 8 + 0.2 * entropy)


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("algo.target_entropy=5", 1),
        ("algo.target_entropy=-50", -1),
        ("algo.learn_temperature=false", 0),
    ],
)
def test_the_temperature_moves_towards_the_target_entropy(line, change):
    trainer = trainer_for(f"{small('sac')} {CONTINUOUS} {line} algo.lr=0.01")
    advance(trainer, 24)  # one update, which Adam makes exactly lr long
    assert trainer.learner.agent.log_temperature[0].item() == near(math.log(0.2) + 0.01 * change)


def policy_agent(line):
    """The policy picks action 1 with probability 3/4; the batch was collected at even odds."""
    agent = agent_for(f"{DISCRETE} algo.policy.hidden=[] algo.normalize_advantages=false {line}")
    set_linear(agent.policy.net, [[0.0, 0.0]], [0.0, math.log(3)])
    even = Categorical(torch.full((1, 2, 1, 2), math.log(0.5)))
    old = Behaviour(None, rows([0], [0]), rows([1], [0]), even, rows(0.5, 0.5).log(), rows(0, 0))
    return agent, old, Targets(advantage=rows(2, -1), value=rows(2, -1))


KL = 0.5 * math.log(0.5 / 0.25) + 0.5 * math.log(0.5 / 0.75)
ENTROPY = math.log(4) - 0.75 * math.log(3)
SCORE = (2 * math.log(0.75) - math.log(0.25)) / 2


@pytest.mark.parametrize(
    ("line", "objective"),
    [
        ("algo.objective=no_clip", (1.5 * 2 - 0.5) / 2),
        ("", (1.2 * 2 - 0.8) / 2),
        ("algo.objective=kl_penalty", 1.25 - KL),
        ("algo.entropy_weight=0.1", 0.8 + 0.1 * ENTROPY),
        ("algo.normalize_advantages=true", (1.2 - 0.8) / math.sqrt(2) / 2),
    ],
)
def test_ppo_objectives(line, objective):
    agent, old, targets = policy_agent(f"algo=ppo {line}")
    loss, kl = agent.policy_loss(agent.policy(old.obs), old, targets, torch.tensor([[0, 1]]))
    assert (loss.item(), kl.item()) == (near(-objective), near(KL))


@pytest.mark.parametrize(("target", "weight"), [(0.01, 2), (KL, 1), (1.0, 0.5)])
def test_the_kl_penalty_adapts(target, weight):
    agent, old, _ = policy_agent(f"algo=ppo algo.objective=kl_penalty algo.kl_target={target}")
    agent.finish(old)
    metrics = dict(zip(agent.metric_names, agent.metrics.drain()[0][0], strict=True))
    assert agent.kl_weight.item() == weight
    assert (metrics["max_ratio"], metrics["clip_fraction"]) == (near(1.5), 1)


@pytest.mark.parametrize(("limit", "moves"), [(0.1, False), (0.2, True)])
def test_kl_early_stopping(limit, moves):
    agent, old, targets = policy_agent(f"algo=ppo algo.kl_stop={limit}")
    before = agent.value.head.bias.clone()
    agent.step(old, targets, torch.tensor([[0, 1]]), torch.tensor(0.1))
    assert torch.equal(before, agent.value.head.bias) != moves


@pytest.mark.parametrize(("algo", "loss"), [("vpg", -SCORE), ("a2c", -SCORE - 0.01 * ENTROPY)])
def test_score_function_losses(algo, loss):
    agent, old, targets = policy_agent(f"algo={algo}")
    agent.step(old, targets, torch.tensor(0.0))
    assert logged(agent, "policy_loss") == near(loss)


def test_reinforce_waits_for_whole_episodes():
    agent, _, _ = policy_agent("algo=reinforce algo.num_envs=1 algo.rollout_steps=3 algo.gamma=0.5")

    def loss_of(actions, rewards, ends):
        action, obs = rows(*actions)[..., None, None], torch.zeros(1, 3, 1, 1)
        ended = rows(*ends)[..., None] > 0
        rollout = Transitions(obs, action, rows(*rewards)[..., None], obs, ended, ended & False)
        agent.step(rollout, torch.tensor(0.0))
        return logged(agent, "policy_loss")

    often, rarely = math.log(0.75), math.log(0.25)
    assert loss_of([1, 0, 1], [1, 2, 4], [0, 1, 0]) == near(-(2 * often + 2 * rarely) / 2)
    # The step that was left open is used now, with its whole return of 4 + 8 / 2.
    assert loss_of([0, 1, 1], [8, 1, 1], [1, 0, 0]) == near(-(8 * often + 8 * rarely) / 2)


@pytest.mark.parametrize(
    ("algo", "start", "max_kl", "fraction"),
    [
        ("npg", 0.0, 0.02, 1),
        ("trpo", 0.0, 0.02, 1),
        ("npg", -2.0, 0.1, 1),
        ("trpo", -2.0, 0.1, 0.8),
    ],
)
def test_the_natural_step_has_its_kl_and_the_line_search_enforces_it(algo, start, max_kl, fraction):
    agent, old, targets = policy_agent(f"algo={algo} algo.cg_damping=0")
    set_linear(agent.policy.net, [[0.0, 0.0]], [0.0, start])
    with torch.no_grad():
        now = agent.policy(old.obs)
    old = old._replace(distribution=now, log_prob=now.log_prob(old.action))
    agent.step(old, targets, torch.tensor(max_kl))
    # For the gap between two logits the Fisher information is p (1 - p). From -2, the full step
    # of 1.38 has a true KL of 0.139, and 0.8 of it 0.084.
    p = 1 / (1 + math.exp(-start))
    gap = agent.policy.net.head.bias.diff().item()
    assert gap == near(start + fraction * math.sqrt(2 * max_kl / (p * (1 - p))))
    assert logged(agent, "step_fraction") == near(fraction)


NO_OTHER_TEST = [
    "algo.value_clip=0.01", "algo.orthogonal_init=false", "algo.anneal_lr=false",
    "algo.max_grad_norm=null", "algo.normalize_advantages=false", "algo.recompute_advantages=true",
    "algo.minibatch_size=null", "algo.gae_lambda=1", "algo.entropy_weight=0.1",
    "algo.policy.activation=relu", "algo.value.activation=relu", "algo.optimizer_eps=0.01",
    "reward_norm=none", "reward_norm.clip=0.1", "obs_norm=none", "obs_norm.clip=0.5",
]  # fmt: skip


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
def test_every_implementation_switch_has_an_effect(algo):
    results = set()
    for switch in ["", *NO_OTHER_TEST]:
        trainer = trainer_for(f"{small(algo)} env=probes:Drift-v0 steps=128 algo.lr=0.01 {switch}")
        advance(trainer, 96)
        results.add(trainer.learner.agent.policy.net.head.weight.detach().numpy().tobytes())
    assert len(results) == 1 + len(NO_OTHER_TEST)
