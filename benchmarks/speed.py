"""PPO on Walker2d beside Stable-Baselines3 and SBX: same settings, same cores, same run.

    pip install -e ".[benchmark]"
    python benchmarks/speed.py

Each peer gets one process for each core, pinned to it and training one seed, since further seeds
would only queue behind those. A one-seed case runs alone on the machine. Rates are environment
steps per second summed over seeds, in the steady state: from the end of the second update to the
end of the last. Start-up is the time from launch to the end of the first update, compiling
included. Memory is the peak resident size of the largest process.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

UPDATE = 2048  # environment steps
CASES = {"classic, 10 seeds": (10, 1), "classic, 1 seed": (1, 1), "16 envs, 10 seeds": (10, 16)}
PEERS = ("stable_baselines3", "sbx")


class Result(NamedTuple):
    rate: float
    start_up: float
    megabytes: float


def train_peer(peer, envs, updates, core):
    """Runs in a process of its own, and prints the time at which each update ended."""
    os.sched_setaffinity(0, {core})
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    times = []

    class Clock(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_start(self):
            times.append(time.time())

    # Both default to rlrun's classic settings: 10 epochs, minibatch 64, separate 64-64 networks.
    model = __import__(peer).PPO(
        "MlpPolicy",
        VecNormalize(make_vec_env("Walker2d-v5", envs, seed=core)),
        n_steps=UPDATE // envs,
        batch_size=64,
        n_epochs=10,
        policy_kwargs={"net_arch": [64, 64]},
        seed=core,
    )
    model.learn(updates * UPDATE, Clock())
    print(json.dumps([*times[1:], time.time()]))


def peak_megabytes(process):
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args}")
    return usage.ru_maxrss * 1024 / 1e6


def measure_peer(python, peer, seeds, envs, updates, scratch):
    launched = time.time()
    processes = [
        subprocess.Popen(
            [python, Path(__file__).resolve(), "--peer", peer, *map(str, (envs, updates, core))],
            stdout=subprocess.PIPE,
            cwd=scratch,
            env=os.environ
            | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"},
        )
        for core in sorted(os.sched_getaffinity(0))[:seeds]
    ]
    clocks = [json.loads(each.stdout.read().splitlines()[-1]) for each in processes]
    rate = sum((len(each) - 2) * UPDATE / (each[-1] - each[1]) for each in clocks)
    return Result(rate, clocks[0][0] - launched, max(map(peak_megabytes, processes)))


def measure_rlrun(seeds, envs, updates, scratch):
    settings = f"seeds={seeds} algo.num_envs={envs} algo.rollout_steps={UPDATE // envs}"
    settings += f" steps={updates * UPDATE} eval.episodes=0 overlays=false device=cpu"
    launched = time.time()
    line = [sys.executable, "-m", "rlrun", "algo=ppo", "env=Walker2d", *settings.split()]
    megabytes = peak_megabytes(subprocess.Popen(line, cwd=scratch, stdout=subprocess.DEVNULL))
    elapsed = time.time() - launched
    clocks = [
        [float(row["seconds"]) for row in csv.DictReader(each.read_text().splitlines())]
        for each in Path(scratch).glob("outputs/*/*/*/metrics.csv")
    ]
    slowest = max(clocks, key=lambda each: each[-1] - each[1])
    rate = seeds * (len(slowest) - 2) * UPDATE / (slowest[-1] - slowest[1])
    return Result(rate, elapsed - (slowest[-1] - slowest[0]), megabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--updates", type=int, default=14)
    parser.add_argument("--peer-python", default=sys.executable, help="if they live elsewhere")
    parser.add_argument("--peer", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        train_peer(arguments.peer[0], *map(int, arguments.peer[1:]))
        return
    print("| Case | Tool | Steps/s | rlrun's ratio | Start-up, s | Memory, MB |")
    print("|---|---|--:|--:|--:|--:|")
    for case, (seeds, envs) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            work = (seeds, envs, arguments.updates, scratch)
            results = {"rlrun": measure_rlrun(*work)}
            results |= {peer: measure_peer(arguments.peer_python, peer, *work) for peer in PEERS}
        for tool, (rate, start_up, megabytes) in results.items():
            ratio = "" if tool == "rlrun" else f"{results['rlrun'].rate / rate:.1f}x"
            print(
                f"| {case} | {tool} | {rate:,.0f} | {ratio} | {start_up:.1f} | {megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
