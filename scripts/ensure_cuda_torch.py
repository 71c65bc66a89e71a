"""On a host with an NVIDIA GPU, swap a CPU-only torch for the CUDA build of the same release.

The pin `torch==X` is also met by a build `X+cpu`, which pip prefers if it finds one.
"""

import importlib.metadata
import shutil
import subprocess
import sys

release, _, build = importlib.metadata.version("torch").partition("+")
has_gpu = shutil.which("nvidia-smi") and not subprocess.call(["nvidia-smi", "-L"])
if build == "cpu" and has_gpu:
    subprocess.check_call([sys.executable, "-m", "pip", "install", f"torch==={release}"])
