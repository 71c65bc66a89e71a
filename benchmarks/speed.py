"""rlrun beside Stable-Baselines3 (with contrib) and SBX: same settings, same cores, same run.

    pip install -e ".[benchmark]"
    python benchmarks/speed.py [WORD ...]     # only the cases whose names hold one of the words

Each peer gets one process for each core, pinned to it and training one seed, since further seeds
would only queue behind those. A one-seed case runs on one core. Rates are environment
steps per second summed over seeds, from the step at which a case has settled to its last.
Start-up is the time from launch to the first logged update, compiling included. Each figure is
the median over rounds, and the ratio's brackets hold the range of the single rounds' ratios.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import Timing, peak_megabytes, steady_rate, time_rlrun

BOTH = ("stable_baselines3", "sbx")
UNNORMALIZED = "obs_norm=none reward_norm=none"


class Work(NamedTuple):
    """One set of settings, in rlrun's words and in the peers'."""

    line: str
    peers: tuple[str, ...]
    algorithm: str
    settings: str  # JSON
    env: str = "Walker2d-v5"
    envs: int = 1
    normalize: bool = True
    every: int = 2048  # steps between two readings of the clock
    settled: int = 4 * 2048
    steps: int = 16 * 2048


def ppo(envs=1, line="", **work):
    settings = {"n_steps": 2048 // envs, "batch_size": 64, "n_epochs": 10}
    settings["policy_kwargs"] = {"net_arch": [64, 64]}
    line = f"algo=ppo algo.num_envs={envs} algo.rollout_steps={2048 // envs} {line}"
    return Work(line, BOTH, "PPO", json.dumps(settings), envs=envs, **work)


def trpo(envs, rollout, minibatch, epochs, cg_steps):
    settings = {"n_steps": rollout, "batch_size": minibatch, "n_critic_updates": epochs}
    settings |= {"cg_max_steps": cg_steps, "policy_kwargs": {"net_arch": [64, 64]}}
    line = f"algo=trpo algo.num_envs={envs} algo.rollout_steps={rollout} algo.cg_steps={cg_steps}"
    line += f" algo.minibatch_size={minibatch} algo.value_epochs={epochs}"
    return Work(line, ("sb3_contrib",), "TRPO", json.dumps(settings), envs=envs)


def off_policy(algorithm, width, batch, period, steps, line="", env="Walker2d-v5", **more):
    settings = {"learning_starts": 1000, "batch_size": batch, "train_freq": period, **more}
    settings |= {"buffer_size": 100_000, "policy_kwargs": {"net_arch": [width, width]}}
    line += f" algo={algorithm.lower()} algo.warmup_steps=1000 algo.replay_size=100k"
    line += f" algo.batch_size={batch} algo.update_period={period}"
    line += f" algo.value.hidden=[{width},{width}]"
    return Work(line, BOTH, algorithm, json.dumps(settings), env, 1, False, 1000, 2000, steps)


PPO_CARTPOLE = ppo(line=UNNORMALIZED, env="CartPole-v1", normalize=False, steps=20 * 2048)
DQN = off_policy("DQN", 64, 64, 4, 40_000, env="CartPole-v1", target_update_interval=250)
SAC, TD3 = off_policy("SAC", 256, 256, 1, 3000), off_policy("TD3", 256, 256, 1, 4000)

FLOAT32, WITH_BF16 = ("float32",), ("float32", "bf16")  # the peers have only float32
CASES = {
    "PPO Walker2d, 10 seeds": (ppo(), 10, FLOAT32),
    "PPO Walker2d, 1 seed": (ppo(), 1, FLOAT32),
    "PPO Walker2d, 16 envs, 10 seeds": (ppo(16), 10, FLOAT32),
    "TRPO Walker2d, 10 seeds": (trpo(1, 2048, 128, 10, 15), 10, FLOAT32),
    "TRPO Walker2d, 16 envs, 10 seeds": (trpo(16, 64, 1024, 20, 10), 10, FLOAT32),
    "PPO CartPole, 10 seeds": (PPO_CARTPOLE, 10, FLOAT32),
    "DQN CartPole, 10 seeds": (DQN, 10, FLOAT32),
    "SAC Walker2d, 4 seeds": (SAC, 4, WITH_BF16),
    "TD3 Walker2d, 4 seeds": (TD3, 4, WITH_BF16),
}


def time_peer(python, peer, work, seeds):
    shared = {key: getattr(work, key) for key in ("algorithm", "env", "envs", "normalize")}
    shared |= {"steps": work.steps, "every": work.every, "settings": json.loads(work.settings)}
    script, launched = Path(__file__).resolve().with_name("peers.py"), time.time()
    with tempfile.TemporaryDirectory() as scratch:
        processes = [
            subprocess.Popen(
                [python, script, json.dumps(shared | {"peer": peer, "core": core})],
                stdout=subprocess.PIPE,
                cwd=scratch,
                env=os.environ
                | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"},
            )
            for core in sorted(os.sched_getaffinity(0))[:seeds]
        ]
        outputs = [each.stdout.read() for each in processes]
        megabytes = max(map(peak_megabytes, processes))
    clocks = [json.loads(each.splitlines()[-1]) for each in outputs]
    rate = sum(steady_rate(each, work.settled) for each in clocks)
    return Timing(rate, clocks[0][0][1] - launched, megabytes)


def print_row(name, ours, theirs):
    """Each list has an entry for each round: rlrun's timing, and those of the peers."""
    own, *peers = (Timing(*np.median(each, 0)) for each in (ours, *zip(*theirs, strict=True)))
    best = [max(each.rate for each in timings) for timings in theirs]
    ratios = np.array([each.rate for each in ours]) / best
    spread = f" ({ratios.min():.1f}-{ratios.max():.1f})" if len(ratios) > 1 else ""
    cells = [
        name,
        *(f"{each.rate:,.0f}" for each in (own, *peers)),
        *[""] * (2 - len(peers)),
        f"{own.rate / max(each.rate for each in peers):.1f}x{spread}",
        " / ".join(f"{each.start_up:.1f}" for each in (own, *peers)),
        " / ".join(f"{each.megabytes:.0f}" for each in (own, *peers)),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--peer-python", default=sys.executable, help="if they live elsewhere")
    parser.add_argument("--rounds", type=int, default=3, help="the tools take turns this often")
    arguments = parser.parse_args()
    print("| Work | rlrun | SB3 | SBX | Ratio | Start-up, s | Memory, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case, (work, seeds, precisions) in CASES.items():
        if not any(word.lower() in case.lower() for word in arguments.words or [""]):
            continue
        line = f"{work.line} env={work.env} seeds={seeds} steps={work.steps}"
        cores = min(seeds, len(os.sched_getaffinity(0)))  # as many as the peers can use
        line += f" overlays=false device=cpu workers={cores}"
        ours, theirs = {each: [] for each in precisions}, []
        for _ in range(arguments.rounds):
            for precision, timings in ours.items():
                timings.append(time_rlrun(f"{line} precision={precision}", work.settled))
            theirs.append(
                [time_peer(arguments.peer_python, each, work, seeds) for each in work.peers]
            )
        for precision, timings in ours.items():
            print_row(case if precision == "float32" else f"{case}, {precision}", timings, theirs)


if __name__ == "__main__":
    main()
