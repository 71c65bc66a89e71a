"""What reaches the learner and the logs: transitions, replay, periods, returns and reset seeds."""

import numpy as np
import pytest
import torch
from support import advance, outcome, record, request_for, rows, small, train, trainer_for

from rlrun import cli
from rlrun.config.checks import check_task
from rlrun.envs.tasks import make_stack
from rlrun.replay.priorities import Priorities


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_no_transition_spans_a_reset(algo):
    trainer = trainer_for(f"{small(algo)} env=probes:Counter-v0 obs_norm=running")
    pairs = []
    trainer.learner.agent.learn = lambda unroll: pairs.extend(
        zip(
            *(
                each.ravel().tolist()
                for each in (unroll.raw.obs, unroll.raw.next_obs, unroll.raw.truncated)
            ),
            strict=True,
        )
    )
    ended = advance(trainer, 96)
    assert sorted(pairs) == [(0, 1, False)] * 32 + [(1, 2, False)] * 32 + [(2, 3, True)] * 32
    assert [episode.length for _, episode in ended] == [3] * 32
    moments = trainer.learner.obs_norm.moments
    assert (moments.count, moments.mean.item()) == (96, pytest.approx(1))


@pytest.mark.parametrize(
    "setting",
    [
        *(f"reward_norm={kind}" for kind in ("none", "return", "standardize", "clip", "sign")),
        "env.reward_scale=0.01",
        "env.wrappers=[probes.Bonus,NormalizeReward]",
    ],
)
def test_logged_returns_are_raw(setting, tmp_path):
    task = "env=probes:Constant-v0 env.kwargs.reward=7 env.max_episode_steps=10"
    folder = train(f"{small('ppo')} {task} steps=100 {setting}", tmp_path)
    returns = [row["return"] for table in ("episodes", "evals") for row in rows(folder, 0, table)]
    assert returns == ["70.0"] * 20


def test_the_learner_sees_shaping_and_scale():
    task = "env=probes:Counter-v0 env.wrappers=[probes:Bonus] env.reward_scale=2 reward_norm=none"
    trainer, seen = trainer_for(f"{small('ppo')} {task}"), []
    trainer.learner.agent.learn = lambda unroll: seen.extend(unroll.seen.reward.ravel())
    advance(trainer, 32)
    assert seen == [202] * 32


def test_reset_streams_are_distinct_and_not_shared_with_evaluation():
    task, starts = check_task(request_for("env=probes:Drift-v0")), []
    for evaluation in (False, True):
        envs = make_stack(task, range(10), 4, evaluation)
        for turn in range(3):
            for index, env in np.ndindex(10, 4):
                envs.begin(index, env, 4 * turn + env if evaluation else None)
            starts += envs.obs[..., 0].ravel().tolist()
    assert len(set(starts)) == 240


@pytest.mark.parametrize(("steps", "envs", "done"), [(101, 1, 101), (101, 4, 104), (128, 4, 128)])
def test_the_budget_is_met_exactly(steps, envs, done, tmp_path):
    folder = train(
        f"{small('ppo')} env=probes:Match-v0 steps={steps} algo.num_envs={envs}", tmp_path
    )
    assert record(folder, 0)["steps"] == len(rows(folder, 0, "episodes")) == done


def test_a_saved_policy_gives_its_evaluation_again_in_a_new_process(tmp_path):
    task = "env=probes:Match-v0 env.kwargs={offset:1000,continuous:true}"
    line = f"{small('ppo')} {task} steps=2k algo.lr=3e-3"
    folder = train(f"{line} eval.every=1k", tmp_path)
    before, evals = outcome(folder, 0), rows(folder, 0, "evals")
    assert record(folder, 0)["score"] > 0.5  # which takes the normaliser
    train(f"{line} eval.episodes=25", tmp_path)
    again = rows(folder, 0, "evals")
    assert (len(evals), len(again)) == (20, 35)
    assert [float(row["return"]) for row in again[:20]] == [float(row["return"]) for row in evals]
    assert outcome(folder, 0) == before


def test_an_env_with_no_time_limit_cannot_hang_an_evaluation(tmp_path):
    folder = train(f"{small('ppo')} env=probes:Constant-v0 steps=64 eval.episodes=1", tmp_path)
    assert [row["length"] for row in rows(folder, 0, "evals")] == ["10000"]


@pytest.mark.parametrize("envs", [1, 3, 17])
def test_periods_count_environment_steps(envs):
    periods = "algo.update_period=10 algo.target_period=501 algo.warmup_steps=0 steps=5100"
    trainer = trainer_for(f"{small('dqn')} env=probes:Counter-v0 {periods} algo.num_envs={envs}")
    advance(trainer, 5100)
    assert (trainer.learner.agent.target_updates, trainer.learner.agent.updates) == (10, 510)


@pytest.mark.parametrize("algo", ["dqn", "td3", "sac"])
def test_warm_up_is_uniformly_random_and_makes_no_update(algo):
    kind = f"env.kwargs.continuous={algo != 'dqn'} algo.warmup_steps=2000 algo.replay_size=2000"
    trainer = trainer_for(f"{small(algo)} env=probes:Counter-v0 {kind}")
    advance(trainer, 2000)
    agent = trainer.learner.agent
    action = agent.replay.sample(torch.arange(2000)[None]).action
    expected = (0.5, 0.5) if algo == "dqn" else (0, 3**-0.5)
    assert (action.mean().item(), action.std().item()) == pytest.approx(expected, abs=0.04)
    assert agent.updates == 0


def test_sac_is_the_same_alone_and_as_the_second_job_of_a_sweep(tmp_path):
    line = f"{small('sac')} env=Pendulum steps=300 workers=1 eval.episodes=1"
    alone = train(line, tmp_path / "alone")
    sweep = [
        "-m",
        *line.split(),
        "algo.gamma=0.5,0.99",
        "device=cpu",
        f"output_dir={tmp_path}/sweep",
    ]
    assert cli.main(sweep) == 0
    assert outcome(tmp_path / "sweep/Pendulum-v1" / alone.name, 0) == outcome(alone, 0)


@pytest.mark.parametrize("terminates", [False, True])
def test_n_step_returns_stop_at_episode_ends_and_at_the_newest_row(terminates):
    task = f"env=probes:Counter-v0 env.kwargs.lifetime={4 if terminates else 'null'}"
    line = f"{small('dqn')} {task} env.max_episode_steps=4 algo.n_step=3 algo.gamma=0.5"
    line += " algo.replay_size=10 algo.warmup_steps=99"
    trainer = trainer_for(line)
    advance(trainer, 12)  # each env has seen 0 1 2 3 0 1, and its first step is overwritten
    replay = trainer.learner.agent.replay
    batch = replay.sample(replay.newest(10).flip(1)[:, ::2])
    alive = 0 if terminates else 1
    assert batch.obs.flatten().tolist() == [1, 2, 3, 0, 1]
    assert batch.next_obs.flatten().tolist() == [4, 4, 4, 2, 2]
    assert batch.reward.flatten().tolist() == [1.75, 1.5, 1, 1.5, 1]
    assert batch.discount.flatten().tolist() == [alive / 8, alive / 4, alive / 2, 0.25, 0.5]


def test_replay_is_normalised_when_sampled():
    trainer = trainer_for(
        f"{small('dqn')} env=probes:Counter-v0 obs_norm=running reward_norm=return algo.gamma=0.5"
    )
    advance(trainer, 60)
    oldest = trainer.learner.agent.replay.sample(torch.tensor([[0]]))
    assert oldest.obs.item() == pytest.approx((0 - 1) / np.std([0, 1, 2]))
    assert oldest.reward.item() == pytest.approx(1 / np.std([1, 1.5, 1.75]))


@pytest.mark.parametrize("capacity", [5, 16, 17, 5000])
def test_priorities_give_proportional_draws_and_their_weights(capacity):
    priorities = Priorities(2, capacity, alpha=0.5, device=torch.device("cpu"))
    where = torch.tensor([[0, 2, capacity - 1]] * 2)
    priorities.update(where, torch.tensor([[1.0, -4, 25], [4, 4, 16]]))
    uniform = torch.tensor(np.random.default_rng(0).random((2, 800)))
    uniform[:, -1] = 1 - 1e-16
    drawn, weights = priorities.choose(uniform, torch.tensor(0.5))
    counts = (drawn[:, :, None] == where[:, None]).sum(1)
    assert counts.sum(1).tolist() == [800, 800]
    torch.testing.assert_close(
        counts, torch.tensor([[100, 200, 500], [200, 200, 400]]), atol=1, rtol=0
    )
    torch.testing.assert_close(weights[0].unique(), torch.tensor([5**-0.5, 2**-0.5, 1]))
    priorities.admit(torch.tensor([[1], [1]]))
    assert priorities.tree[:, 0, 1].tolist() == pytest.approx([5, 4])
