"""What sweeps cost beyond training: idle cores, the overhead of a job, planning, and wandb.

    python benchmarks/sweeps.py [busy] [planning] [wandb]

Run it on a quiet machine: the share of busy cores is the whole machine's.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0))
JOBS = "-m algo=ppo,a2c,trpo env=CartPole,Acrobot algo.lr=1e-4,3e-4,1e-3,3e-3 seeds=3 steps=40k"
GRID = "-m algo=ppo,trpo,a2c,vpg,sac env=Hopper,Walker2d,Ant,CartPole,Pendulum "
GRID += "reward_norm=none,return,clip,sign algo.gamma=0.9,0.99 seeds=5 --dry-run"


def launch(line, folder):
    return psutil.Popen(
        [sys.executable, "-m", "rlrun", *line.split()],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"WANDB_ERROR_REPORTING": "false"},
    )


def timed(line):
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        if launch(line, folder).wait():
            sys.exit(f"failed: rlrun {line}")
        return time.monotonic() - began


def busy():
    with tempfile.TemporaryDirectory() as folder:
        began, process, samples = time.time(), launch(JOBS, folder), []
        while process.poll() is None:
            load = psutil.cpu_percent(0.25)
            samples.append((time.time(), load))
        firsts = list(Path(folder).glob("outputs/*/*/seed-0/run.json"))
        start = min(each.stat().st_mtime for each in Path(folder).glob("outputs/*/*/identity.json"))
        end = max(each.stat().st_mtime for each in firsts)
        trained = sum(json.loads(each.read_text())["seconds"] for each in firsts)
    whole, during = [load for _, load in samples], [e for at, e in samples if start < at <= end]
    elapsed = samples[-1][0] - began
    print(
        f"{len(firsts)} jobs in {elapsed:.1f} s: {start - began:.1f} s to start, "
        f"{began + elapsed - end:.1f} s for the report. Cores busy: "
        f"{sum(during) / len(during):.0f}% in between, {sum(whole) / len(whole):.0f}% in all. "
        "Core seconds a job that are not "
        f"training: {(CORES * (end - start) - trained) / len(firsts):.2f} in between, "
        f"{(CORES * elapsed - trained) / len(firsts):.2f} in all."
    )


def planning():
    for rates in (5, 50):
        line = f"{GRID} algo.lr={','.join(f'{each + 1}e-5' for each in range(rates))}"
        print(f"Planning {200 * rates:,} jobs: {timed(line):.1f} s.", flush=True)


def wandb():
    """Logging has its own processes, whose CPU time is a steadier measure than two wall times."""
    with tempfile.TemporaryDirectory() as folder:
        began, spent = time.time(), {}
        process = launch("algo=ppo env=Walker2d seeds=10 wandb=offline", folder)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                for child in process.children():
                    if "rlrun.tracking.mirror_process" in child.cmdline():
                        family = [child, *child.children(recursive=True)]
                        spent |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.2)
        ended = time.time()
        last = max(each.stat().st_mtime for each in Path(folder).glob("outputs/*/*/*/run.json"))
    seconds = sum(spent.values())
    print(
        f"wandb took {seconds:.1f} s of CPU time, {seconds / CORES / (ended - began):.1%} of "
        f"{CORES} cores for {ended - began:.0f} s. The command ended {ended - last:.1f} s later."
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("busy", "planning", "wandb"):
        {"busy": busy, "planning": planning, "wandb": wandb}[name]()
