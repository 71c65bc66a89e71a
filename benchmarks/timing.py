"""Timing the installed command from the outside, by what it writes."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil


class Timing(NamedTuple):
    rate: float  # environment steps a second, summed over seeds, in the steady state
    start_up: float  # seconds from the launch to the end of the first update
    megabytes: float  # the peak resident size of the largest process
    first_step: float = 0.0  # seconds from the launch until a seed is running
    wall: float = 0.0
    total_megabytes: float = 0.0  # the peak over all processes, shared pages counted once


def peak_megabytes(process):
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args}")
    return usage.ru_maxrss * 1024 / 1e6


def steady_rate(clock, settled):
    """Steps a second from the first (step, seconds) at or after step `settled` to the last."""
    first_step, first_time = next(each for each in clock if each[0] >= settled)
    return (clock[-1][0] - first_step) / (clock[-1][1] - first_time)


def time_rlrun(line, settled, watch_memory=False):
    """The rate holds only if all stacks run at once. `wall` holds always."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs, launched = Path(scratch, "outputs"), time.time()
        process = subprocess.Popen(
            [sys.executable, "-m", "rlrun", "eval.episodes=0", *line.split()],
            cwd=scratch,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        watched, total = psutil.Process(process.pid), 0

        def is_alive():
            return watched.status() != psutil.STATUS_ZOMBIE

        while is_alive() and not any(outputs.glob("*/*/*/run.json")):
            time.sleep(0.01)
        first_step = time.time() - launched
        while watch_memory and is_alive():
            total = max(total, _proportional_bytes(watched))
            time.sleep(0.5)
        megabytes, wall = peak_megabytes(process), time.time() - launched
        clocks = [
            [(int(row["step"]), float(row["seconds"])) for row in csv.DictReader(lines)]
            for lines in (each.read_text().splitlines() for each in outputs.rglob("metrics.csv"))
        ]
    rate = sum(steady_rate(each, settled) for each in clocks)
    start_up = first_step + max(each[0][1] for each in clocks)
    return Timing(rate, start_up, megabytes, first_step, wall, total / 1e6)


def _proportional_bytes(process):
    try:
        return sum(each.memory_full_info().pss for each in (process, *process.children(True)))
    except psutil.Error:  # one has just ended
        return 0
