"""Steps per second and memory on Pong, beside Stable-Baselines3: same settings, same cores.

    pip install -e ".[atari,benchmark]"
    python benchmarks/pixels.py [dqn] [ppo]

Each side trains one seed on each core, with rlrun's overlays for Atari. DQN's replay is cut to
20,000 steps and filled before the clock starts. Memory is the peak of the largest process.
"""

import argparse
import json
import os
import sys

from speed import Work, time_peer
from timing import time_rlrun

PEER = "stable_baselines3"
DQN = {
    "buffer_size": 20_000,
    "learning_starts": 20_000,
    "batch_size": 32,
    "train_freq": 4,
    "learning_rate": 1e-4,
    "target_update_interval": 1000,
    "exploration_final_eps": 0.01,
}
PPO = {
    "n_steps": 128,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 2.5e-4,
    "clip_range": 0.1,
    "ent_coef": 0.01,
}


def pong(line, algorithm, settings, **work):
    return Work(
        line, (PEER,), algorithm, json.dumps(settings), "ALE/Pong-v5", normalize=False, **work
    )


CASES = {
    "dqn": pong(
        "algo=dqn algo.replay_size=20k", "DQN", DQN, every=1000, settled=21_000, steps=24_000
    ),
    "ppo": pong("algo=ppo", "PPO", PPO, envs=8, every=1024, settled=5 * 1024, steps=10 * 1024),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help="dqn or ppo; both by default")
    parser.add_argument("--peer-python", default=sys.executable, help="if SB3 lives elsewhere")
    arguments = parser.parse_args()
    seeds = len(os.sched_getaffinity(0))
    print(f"| Pong, {seeds} seeds | rlrun, steps/s | SB3, steps/s | Ratio | rlrun, MB | SB3, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in arguments.cases or CASES:
        work = CASES[case]
        line = f"{work.line} env={work.env} seeds={seeds} steps={work.steps} device=cpu"
        own = time_rlrun(line, work.settled)
        peer = time_peer(arguments.peer_python, PEER, work, seeds)
        rates = f"{own.rate:,.0f} | {peer.rate:,.0f} | {own.rate / peer.rate:.1f}x"
        sizes = f"{own.megabytes:,.0f} | {peer.megabytes:,.0f}"
        print(f"| {work.algorithm} | {rates} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
