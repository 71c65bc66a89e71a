"""Steps per second on a GPU, beside the same machine's CPU and LeanRL's published figures.

    python benchmarks/gpu.py

LeanRL's are for one seed on an H100, with torch.compile and CUDA graphs. The targets are twice
those for one seed, and ten times for ten seeds summed. The CPU's column checks `device=auto`.
"""

import sys

import torch
from timing import time_rlrun

# The steps to run, those before the clock starts, and LeanRL's steps per second
CASES = {"ppo": (14 * 2048, 4096, 1774), "sac": (5000, 2000, 725), "td3": (5000, 2000, 936)}


def main():
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Walker2d | Seeds | GPU | CPU | LeanRL | GPU over LeanRL | Target | Start-up, s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for algo, (steps, settled, published) in CASES.items():
        for seeds, target in ((1, 2), (10, 10)):
            line = f"algo={algo} env=Walker2d overlays=false seeds={seeds} steps={steps}"
            gpu, cpu = (time_rlrun(f"{line} device={each}", settled) for each in ("cuda", "cpu"))
            rates = f"{gpu.rate:,.0f} | {cpu.rate:,.0f} | {published:,}"
            ratios = f"{gpu.rate / published:.1f}x | {target}x"
            print(f"| {algo} | {seeds} | {rates} | {ratios} | {gpu.start_up:.1f} |", flush=True)


if __name__ == "__main__":
    main()
