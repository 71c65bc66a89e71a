"""What the table of peers leaves out: each algorithm, other envs, many seeds, spare cores.

    python benchmarks/scaling.py [start] [algorithms] [envs] [seeds] [cores]

All on the CPU, with the shipped defaults. Rates are steps per second, summed over seeds.
"""

import os
import statistics
import sys
from pathlib import Path

from timing import time_rlrun

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PUCK = f"--config-dir={EXAMPLES / 'conf'} env=Puck"
sys.path.append(str(EXAMPLES))  # which the timed command inherits


def timed(line, steps, **options):
    return time_rlrun(f"{line} steps={steps} device=cpu", steps // 3, **options)


def start():
    print("| Command | To the first step, s |\n|---|--:|")
    for line in ("algo=ppo env=Walker2d seeds=10", "algo=dqn env=CartPole", "algo=trpo env=Ant"):
        seconds = statistics.median(timed(line, 4096).first_step for _ in range(3))
        print(f"| `{line}` | {seconds:.1f} |", flush=True)


def rates(cases):
    print("| Settings | Steps/s |\n|---|--:|")
    for line, steps in cases:
        name = line.replace(PUCK, "env=Puck")
        print(f"| `{name}` | {timed(line, steps).rate:,.0f} |", flush=True)


def algorithms():
    on_policy = ("ppo", "trpo", "npg", "a2c", "vpg", "reinforce")
    values = ("dqn", "double_dqn", "dueling_dqn", "per_dqn")
    rates(
        [(f"algo={each} env=CartPole seeds=10", 30_000) for each in on_policy]
        + [(f"algo={each} env=CartPole seeds=10", 6000) for each in values]
        + [(f"algo={each} env=Pendulum seeds=2", 3000) for each in ("ddpg", "td3", "sac")]
    )


def envs():
    cases = [("env=Humanoid", 3 * 2048), ("env=Ant", 3 * 2048), (PUCK, 12 * 2048)]
    rates([(f"algo=ppo {env} seeds=10 overlays=false", steps) for env, steps in cases])


def seeds():
    print("| Seeds | Wall time, s | After the start, s a seed | All processes, MB |")
    print("|--:|--:|--:|--:|")
    for count in (1, 2, 10, 50, 200):
        run = timed(f"algo=ppo env=Walker2d seeds={count}", 5 * 2048, watch_memory=True)
        each = (run.wall - run.first_step) / count
        print(f"| {count} | {run.wall:.1f} | {each:.2f} | {run.total_megabytes:.0f} |", flush=True)


def cores():
    allowed = len(os.sched_getaffinity(0))
    print(f"| One seed | On one core | On {allowed} | Gain |\n|---|--:|--:|--:|")
    for line, steps in [
        ("algo=ppo env=Walker2d", 15 * 2048),
        ("algo=trpo env=Walker2d", 30 * 1024),
        ("algo=trpo env=Humanoid", 9 * 1024),
        ("algo=trpo env=BipedalWalker", 15 * 1024),
        ("algo=sac env=Pendulum", 4000),
    ]:
        one, many = (timed(f"{line} workers={each}", steps).rate for each in (1, allowed))
        print(f"| `{line}` | {one:,.0f} | {many:,.0f} | {many / one:.2f}x |", flush=True)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (start, algorithms, envs, seeds, cores)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
