"""Kill runs at random moments, resume them, and compare their bytes with unbroken runs'.

    python benchmarks/kills.py [--kills 50]

Every other kill waits for a checkpoint to be half written. Each goes to the whole process group,
so nothing gets to save.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORK = [
    "algo=ppo env=Walker2d steps=30k",
    "algo=sac env=Pendulum steps=2500",
    "algo=per_dqn env=CartPole steps=20k",
    "algo=ppo env=BipedalWalker steps=20k",
]


def launch(settings, folder):
    line = [sys.executable, "-m", "rlrun", *settings.split(), "seeds=2", "eval.episodes=1"]
    return subprocess.Popen(
        [*line, f"output_dir={folder}"], stdout=subprocess.DEVNULL, start_new_session=True
    )


def results(folder):
    runs = sorted(folder.glob("*/*/seed-*"))
    records = [json.loads((run / "run.json").read_text()) for run in runs]
    return [each["weights_sha256"] for each in records], [
        (run / "episodes.csv").read_bytes() for run in runs
    ]


def wait_for(condition, process):
    while not condition():
        if process.poll() is not None:
            sys.exit("the run ended before it could be killed")
        time.sleep(0.0005)


def saving(folder):
    """Whether a seed is writing an archive, rather than one of its text files."""
    for partial in folder.glob("*/*/seed-*/.partial"):
        try:
            with partial.open("rb") as file:
                if file.read(2) == b"PK":
                    return True
        except FileNotFoundError:
            pass
    return False


def kill_once(settings, folder, rng, during_save):
    """Return whether the kill left half a checkpoint behind."""
    saved = set(folder.glob("*/*/*/checkpoint-*"))
    process = launch(
        f"{settings} workers={rng.choice([1, 2])} checkpoint.every_seconds=0.05", folder
    )
    wait_for(lambda: len(set(folder.glob("*/*/*/checkpoint-*")) - saved) > 1, process)
    time.sleep(rng.uniform(0, 0.1))
    if during_save:
        wait_for(lambda: saving(folder), process)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return saving(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    total, rng, all_same = parser.parse_args().kills, random.Random(0), True
    print("| Run, 2 seeds | Kills | During a save | Same bytes |\n|---|--:|--:|---|")
    for number, settings in enumerate(WORK):
        kills = len(range(number, total, len(WORK)))
        with tempfile.TemporaryDirectory() as scratch:
            unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
            mid_save = sum(kill_once(settings, broken, rng, turn % 2) for turn in range(kills))
            codes = [launch(settings, folder).wait() for folder in (unbroken, broken)]
            same = codes == [0, 0] and results(unbroken) == results(broken)
        all_same &= same
        print(f"| `{settings}` | {kills} | {mid_save} | {'yes' if same else 'NO'} |", flush=True)
    sys.exit(not all_same)


if __name__ == "__main__":
    main()
