"""Record a torch function once, then replay it without Python, autograd or allocation.

On CUDA the replay is a CUDA graph. On the CPU it is a list of numpy calls on fixed buffers.
"""

from rlrun.nn.capture.captured import Captured, eager

__all__ = ["Captured", "eager"]
