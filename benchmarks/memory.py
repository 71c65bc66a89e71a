"""A worker's resident memory at each tenth of a run that is ten times the usual length.

python benchmarks/memory.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from rlrun.store.tables import Table

# Each replay is full within the first tenth.
WORK = {
    "algo=per_dqn env=CartPole algo.replay_size=100k checkpoint.every_seconds=5": 2_000_000,
    "algo=ppo env=CartPole checkpoint.every_seconds=5": 2_000_000,
}


def main():
    print("| Run | Megabytes at 10%, 20%, ... 90% |\n|---|---|")
    for settings, steps in WORK.items():
        with tempfile.TemporaryDirectory() as scratch:
            line = [sys.executable, "-m", "rlrun", *settings.split(), f"steps={steps}"]
            process = psutil.Popen(line, cwd=scratch, stdout=subprocess.DEVNULL)
            sizes = []
            while process.poll() is None:
                time.sleep(0.2)
                logs = Path(scratch).glob("outputs/*/*/*/metrics.csv")
                step = max((Table(each).last_step() for each in logs), default=0)
                if len(sizes) < min(9, 10 * step // steps):
                    sizes.append(max(each.memory_info().rss for each in process.children()) / 1e6)
        print(f"| `{settings} steps={steps}` | {', '.join(f'{each:.1f}' for each in sizes)} |")


if __name__ == "__main__":
    main()
