"""Time `rlrun report` on synthetic runs of 1M steps, with every file written.

Each run logs what PPO does on Walker2d: about 2,500 episodes, and 488 rows of nine metrics.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.records import Identity, RunRecord
from rlrun.store.run import RunFolder
from rlrun.store.tables import EPISODE_COLUMNS, EVAL_COLUMNS

BUDGET, SEEDS, VARIANTS = 1_000_000, 10, 5
METRICS = [f"metric_{number}" for number in range(9)]


def write_run(run: RunFolder, seed: int, level: float, generator: np.random.Generator) -> None:
    run.path.mkdir()
    lengths = generator.integers(20, 780, 3000)
    steps = np.cumsum(lengths)
    level *= generator.normal(1, 0.15)
    returns = level * np.tanh(2 * steps / BUDGET) + generator.normal(0, 300, len(steps))
    episodes = zip(steps.tolist(), returns.tolist(), lengths.tolist(), strict=True)
    run.episodes.write(EPISODE_COLUMNS, (row for row in episodes if row[0] <= BUDGET))
    final = generator.normal(level, 200, 10)
    run.evals.write(EVAL_COLUMNS, [(BUDGET, at, x, 1000) for at, x in enumerate(final.tolist())])
    rows = generator.random((BUDGET // 2048, len(METRICS))).round(7).tolist()
    logged = [(2048 * at, round(0.8 * at, 3), *row) for at, row in enumerate(rows, 1)]
    run.metrics.write(["step", "seconds", *METRICS], logged)
    record = RunRecord(
        status="finished",
        seed=seed,
        steps=BUDGET,
        budget=BUDGET,
        seconds=390,
        score=final.mean(),
        stack=[seed],
        command="synthetic",
        versions={},
        hardware={},
        git_commit=None,
    )
    run.write_record(record)


def write_study(folder: Path, runs: int) -> None:
    """Five learning rates of ten seeds each, on as many tasks as that takes."""
    generator = np.random.default_rng(0)
    for number in range(runs // SEEDS):
        task, variant = divmod(number, VARIANTS)
        env, algo = f"Task{task}-v0", {"name": "ppo", "lr": (variant + 1) / 10_000}
        identity = Identity(settings=str(number), code={}, versions={}, device="cpu")
        configuration = ConfigurationFolder.locate(folder, env, "ppo", identity)
        settings = {"algo": algo, "env": {"id": env}, "steps": BUDGET, "seeds": range(SEEDS)}
        configuration.create(settings, identity)
        for seed in range(SEEDS):
            write_run(configuration.run(seed), seed, 3000 + 300 * variant, generator)


def measure(runs: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        study, out = Path(name, "outputs"), Path(name, "report")
        write_study(study, runs)
        command = [sys.executable, "-m", "rlrun", "report", str(study), "--out", str(out)]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            sys.exit("the report failed")
        memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        page = (out / "report.html").stat().st_size
    cpu = usage.ru_utime + usage.ru_stime
    return (
        f"| {runs:,} | {wall:.1f} s | {cpu:.1f} s | {memory / 1e6:.0f} MB | {page / 1e6:.1f} MB |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="*", default=[100, 1000])
    counts = parser.parse_args().runs
    print("| Runs | Wall time | CPU time | Peak memory | Page |\n|" + " ---: |" * 5)
    for count in counts:
        print(measure(count), flush=True)
