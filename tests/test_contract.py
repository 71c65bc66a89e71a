"""What every algorithm must do. A file in conf/algo/ is covered by being there."""

import copy

import numpy as np
import pytest
import torch
from support import (
    ALGORITHMS,
    advance,
    outcome,
    record,
    request_for,
    rows,
    small,
    train,
    trainer_for,
)
from torch.utils._python_dispatch import TorchDispatchMode

from rlrun.algos.agent import load_agent_type
from rlrun.base.experience import Spaces
from rlrun.config.checks import check_task
from rlrun.nn.capture import eager
from rlrun.nn.capture.recording import leaves
from rlrun.store.run import digest
from rlrun.training.evaluation import Evaluator
from rlrun.training.trainer import Learner


def kinds_of(algo):
    agent = load_agent_type(request_for(f"algo={algo}").algo.agent)
    spaces = {"false": Spaces(1, 1, (2,)), "true": Spaces(1, 1)}
    return [f"env.kwargs.continuous={kind}" for kind, each in spaces.items() if agent.serves(each)]


SWITCHED = {
    "ppo": [
        "algo.objective=kl_penalty algo.kl_stop=1e-4 algo.recompute_advantages=true "
        "algo.value_clip=0.2 algo.value_lr=1e-3 algo.entropy_weight=0.01 "
        "algo.policy.activation=elu algo.value.activation=leaky_relu reward_norm=standardize",
        "algo.objective=no_clip algo.minibatch_size=null algo.orthogonal_init=false "
        "algo.policy.hidden=[] algo.num_envs=1 algo.max_grad_norm=null obs_norm=none",
    ],
    "trpo": ["algo.value_clip=0.2 algo.recompute_advantages=true algo.final_max_kl=1e-3"],
    "per_dqn": [
        "algo.double=true algo.dueling=true algo.n_step=3 algo.tau=0.1 "
        "obs_norm=running reward_norm=return"
    ],
    "dqn": ["algo.replay=false algo.target_network=false algo.loss=squared"],
    "ddpg": ["algo.noise=ou algo.layer_norm=true obs_norm=running"],
}


def cases(switched=False):
    found = [(algo, kind) for algo in ALGORITHMS for kind in kinds_of(algo)]
    if switched:
        found += [
            (a, f"{kinds_of(a)[-1]} {line}") for a, lines in SWITCHED.items() for line in lines
        ]
    return pytest.mark.parametrize(("algo", "extra"), found)


def drift(algo, extra):
    return f"{small(algo)} env=probes:Drift-v0 steps=330 {extra}"


def state_of(trainer, index):
    return digest(trainer.save(index))


@cases(switched=True)
def test_a_seed_is_the_same_in_any_stack(algo, extra):
    states = set()
    for seeds in [(3,), (3, 8), (0, 1, 2, 3, 4)]:
        trainer = trainer_for(drift(algo, extra), seeds)
        advance(trainer, 330)
        states.add(state_of(trainer, seeds.index(3)))
    assert len(states) == 1
    assert state_of(trainer, 0) not in states


@cases(switched=True)
def test_a_seed_saved_at_any_step_carries_on_in_another_stack(algo, extra):
    unbroken, saved = trainer_for(drift(algo, extra), (0, 3)), []
    for step in (6, 64, 166, 250):  # in warm-up, between unrolls, mid-unroll, with replay wrapped
        advance(unbroken, step)
        saved.append(copy.deepcopy(unbroken.save(1)))
    advance(unbroken, 330)
    for state in saved:
        resumed = trainer_for(drift(algo, extra), (3,), begin=False)
        assert resumed.resume(0, state)
        advance(resumed, 330)
        assert state_of(resumed, 0) == state_of(unbroken, 1)


@cases(switched=True)
def test_nan_weights_stay_in_their_seed(algo, extra):
    healthy, poisoned = (trainer_for(drift(algo, extra), (0, 1, 2)) for _ in range(2))
    advance(poisoned, 70)
    for weights in poisoned.learner.agent.named_weights().values():
        weights[1] = torch.nan
    with np.errstate(all="ignore"):
        advance(poisoned, 330)
    advance(healthy, 330)
    assert [state_of(poisoned, at) == state_of(healthy, at) for at in range(3)] == [
        True,
        False,
        True,
    ]


@cases(switched=True)
def test_updates_move_every_weight_and_the_replay_agrees_with_plain_torch(algo, extra):
    with eager():
        plain = trainer_for(drift(algo, extra), (0, 1))
    captured = trainer_for(drift(algo, extra), (0, 1))
    before = copy.deepcopy(captured.learner.agent.named_weights())
    advance(plain, 100)
    advance(captured, 100)
    expected = plain.learner.agent.named_weights()
    for name, weights in captured.learner.agent.named_weights().items():
        assert not torch.equal(weights, before[name]), name
        torch.testing.assert_close(weights, expected[name], atol=2e-4, rtol=1e-3)
    means, counted = captured.learner.agent.metrics.drain()
    np.testing.assert_allclose(means, plain.learner.agent.metrics.drain()[0], atol=1e-3, rtol=1e-2)
    assert counted.sum(1).min() >= len(captured.learner.agent.metric_names) - 1


class OneDevice(TorchDispatchMode):
    """Refuses a CPU tensor among meta tensors, as CUDA would. Meta alone often lets it pass."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        devices = {each.device for each in leaves(args, torch.Tensor) if each.dim()}
        assert len(devices) < 2 or func is torch.ops.aten.copy_.default, func
        return func(*args, **(kwargs or {}))


@cases(switched=True)
def test_acting_and_updating_run_on_the_meta_device(algo, extra):
    """Meta tensors have no values, so any read on the host fails."""
    request = request_for(drift(algo, extra))
    learner = Learner(request.training(), check_task(request).spaces, (0, 1, 2), "meta")
    agent, unroll = learner.agent, request.algo.unroll_length * request.algo.num_envs
    added, add = [], agent.metrics.add
    agent.metrics.add = lambda *args, **values: (added.extend(values), add(*args, **values))
    with OneDevice():
        for end in range(unroll, request.algo.first_update + 2 * unroll, unroll):
            learner.filled = request.algo.unroll_length
            agent.learn(learner.take_unroll(end))
        assert agent.best_action(torch.zeros(3, 5, 3, device="meta")).shape == (3, 5, 1)
        with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):  # the action
            agent.act(learner.obs[:, 0], learner.first[:, 0], 300)
    assert "grad_norm" in added


@cases()
def test_acting_changes_no_weight(algo, extra):
    trainer = trainer_for(drift(algo, extra))
    advance(trainer, 100)
    before = digest(trainer.learner.policy(0))
    trainer.learner.agent.act(np.ones((1, 2, 3), np.float32), np.zeros((1, 2), bool), 100)
    assert digest(trainer.learner.policy(0)) == before


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_workers_evaluation_and_a_diverging_neighbour_change_nothing(algo, tmp_path):
    line = drift(algo, kinds_of(algo)[-1]) + " env.kwargs.fault=reward env.kwargs.episode=5"
    alone = train(f"{line} seed=2 eval.episodes=0", tmp_path / "alone")
    among = train(f"{line} seeds=3 workers=2 eval.every=50 eval.episodes=2", tmp_path / "among", 1)
    assert outcome(alone, 2) == outcome(among, 2)
    assert [record(among, seed)["status"] for seed in range(3)] == [
        "finished",
        "diverged",
        "finished",
    ]
    assert sorted({int(row["step"]) for row in rows(among, 2, "evals")}) == [
        *range(50, 330, 50),
        330,
    ]


def learning(algo, extra, probe):
    usual = request_for(f"algo={algo}").algo
    # Random steps must stay in the replay, or a saturated actor never sees what it is missing.
    replay = "algo.update_period=3 algo.batch_size=32 algo.warmup_steps=500 algo.replay_size=3k"
    quick = replay if hasattr(usual, "batch_size") else ""
    quick += " algo.minibatch_size=null" if hasattr(usual, "minibatch_size") else ""
    quick += " algo.rollout_steps=10" if hasattr(usual, "rollout_steps") else ""
    quick += " algo.tau=0.2" if hasattr(usual, "twin_critics") else ""
    quick += (
        " algo.temperature=0.01 algo.learn_temperature=false"
        if hasattr(usual, "temperature")
        else ""
    )
    line = f"{small(algo)} {quick} algo.lr=1e-2 obs_norm=none reward_norm=none steps=3000"
    return f"{line} env=probes:{probe}-v0 {extra}"


def greedy_return(line):
    request, trainer = request_for(f"{line} eval.episodes=100"), trainer_for(line, (0, 1, 2))
    advance(trainer, request.steps)
    result = Evaluator(request.eval, check_task(request), trainer.learner).run((), lambda: None)
    return np.array([result.mean(index) for index in range(3)])


@cases()
def test_finds_the_best_action_for_each_observation(algo, extra):
    assert greedy_return(learning(algo, extra, "Match")).min() > 0.9
    assert greedy_return(learning(algo, f"{extra} env.kwargs.blind=true", "Match")).max() < 0.4


@cases()
def test_credits_an_action_for_a_later_reward(algo, extra):
    assert greedy_return(learning(algo, extra, "Patience")).min() > 0.4
    assert greedy_return(learning(algo, f"{extra} algo.gamma=0", "Patience")).max() < -0.4


def learned_value(agent):
    obs = torch.ones(1, 1, 1)
    if hasattr(agent, "critics"):
        return agent.critics.lowest(obs, agent.best_action(obs)).item()
    return agent.q(obs).max().item() if hasattr(agent, "q") else agent.state_value(obs).item()


@pytest.mark.parametrize("algo", [each for each in ALGORITHMS if each != "reinforce"])  # no critic
@pytest.mark.parametrize(
    ("ending", "value"),
    [
        ("env.max_episode_steps=5", 10),
        ("env.max_episode_steps=5 env.kwargs.lifetime=1", 1),
        ("env.max_episode_steps=1 env.kwargs.lifetime=1", 1),
    ],
    ids=["time-out", "termination", "both"],
)
def test_time_outs_are_not_deaths(algo, ending, value):
    line = learning(algo, f"{kinds_of(algo)[-1]} algo.gamma=0.9 {ending}", "Constant")
    line += " algo.value_lr=1e-2 algo.value_epochs=5" if algo == "vpg" else ""
    trainer = trainer_for(line)
    advance(trainer, 3000)
    assert learned_value(trainer.learner.agent) == pytest.approx(value, rel=0.1)
