"""Shipped defaults learn real tasks. These take minutes: run them with `-m slow`."""

import pytest
from support import record, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("line", "least"),
    [
        *((f"algo={algo} env=CartPole", 450) for algo in ("ppo", "trpo", "npg", "a2c", "vpg")),
        *((f"algo={each}dqn env=CartPole", 450) for each in ("", "double_", "dueling_", "per_")),
        ("algo=reinforce env=CartPole", 400),
        ("algo=ppo env=InvertedPendulum", 950),
        *((f"algo={algo} env=Pendulum steps=20k", -250) for algo in ("ddpg", "td3", "sac")),
    ],
)
def test_the_defaults_learn(line, least, tmp_path):
    folder = train(f"{line} seeds=4", tmp_path)
    assert sum(record(folder, seed)["score"] for seed in range(4)) / 4 >= least
