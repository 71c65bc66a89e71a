"""Ways to run rlrun from tests: as the installed command, through its entry point, or bare."""

import csv
import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from rlrun import cli
from rlrun.config.catalog import options
from rlrun.config.checks import check_task, read_request
from rlrun.config.composition import Composer
from rlrun.config.overrides import parse
from rlrun.training.trainer import Trainer

RLRUN = str(Path(sys.executable).with_name("rlrun"))
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "CUDA_VISIBLE_DEVICES": ""}
ALGORITHMS = list(options("algo"))


def command(line, cwd, **kwargs):
    return subprocess.run(
        [RLRUN, *line.split()], cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, **kwargs
    )


def start(line, cwd, env=ENVIRONMENT):
    return subprocess.Popen(
        [RLRUN, *line.split()],
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def train(line, output_dir, expect=0):
    """Run the entry point with real workers, and return the one configuration's folder."""
    assert cli.main([*line.split(), "device=cpu", f"output_dir={output_dir}"]) == expect
    (folder,) = Path(output_dir).glob("*/*")
    return folder


shared_composer = functools.cache(Composer)


@functools.cache
def request_for(line):
    words = [*line.split(), "device=cpu"]
    return read_request(shared_composer().compose([parse(word) for word in words]).values)


def trainer_for(line, seeds=(0,), begin=True):
    request = request_for(line)
    trainer = Trainer(request.training(), check_task(request), tuple(seeds))
    for index in range(len(seeds) if begin else 0):
        trainer.begin(index)
    return trainer


def advance(trainer, steps):
    """Train up to `steps`, and return each ended episode with its step."""
    ended = []
    while trainer.steps < steps:
        ended += [(trainer.steps, episode) for episode in trainer.step()]
    return ended


def small(algo):
    """Overrides that shrink any algorithm's networks and batches, so that it updates often."""
    usual = request_for(f"algo={algo} env=probes:Drift-v0 env.kwargs.continuous=false").algo
    wishes = {
        "num_envs": 2, "rollout_steps": 16, "minibatch_size": 12, "epochs": 2, "value_epochs": 2,
        "cg_steps": 4, "backtracks": min(getattr(usual, "backtracks", 0), 4), "batch_size": 16,
        "warmup_steps": 20, "replay_size": 150, "update_period": 4, "target_period": 25,
        "policy.hidden": "[16,9]", "value.hidden": "[16,9]",
    }  # fmt: skip
    known = {key: value for key, value in wishes.items() if hasattr(usual, key.partition(".")[0])}
    return " ".join([f"algo={algo}", *(f"algo.{key}={value}" for key, value in known.items())])


def record(folder, seed):
    return json.loads((folder / f"seed-{seed}" / "run.json").read_text())


def rows(folder, seed, table):
    with (folder / f"seed-{seed}" / f"{table}.csv").open() as file:
        return list(csv.DictReader(file))


def outcome(folder, seed):
    """All that must repeat to the bit."""
    run = folder / f"seed-{seed}"
    metrics = [row | {"seconds": ""} for row in rows(folder, seed, "metrics")]
    files = [(run / name).read_bytes() for name in ("episodes.csv", "policy.npz")]
    return [record(folder, seed)["weights_sha256"], *files, metrics]
