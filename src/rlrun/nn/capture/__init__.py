"""Record a torch function once, then replay it without Python, autograd or allocation.

On CUDA the replay is a CUDA graph. On the CPU it is a list of calls on fixed buffers: into
numpy, and into loops that fuse what lies between.
"""

from rlrun.nn.capture.captured import HOST, Captured, eager
from rlrun.nn.capture.precision import Precision

__all__ = ["HOST", "Captured", "Precision", "eager"]
