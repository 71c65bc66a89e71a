"""Making a video with no display, in a child, since some renderers end their process."""

import os
import sys
from concurrent.futures import BrokenExecutor
from pathlib import Path

from rlrun.policies.children import children
from rlrun.policies.shot import GL_HINT, Shot


def record(shot: Shot, path: Path) -> list[tuple[float, int]]:
    """Write the video, and return the return and the length of each episode in it."""
    with children(1) as pool:
        try:
            return pool.submit(_record_headless, shot, path).result()
        except BrokenExecutor as error:
            raise ChildProcessError(
                f"the renderer crashed, and no video was written. {GL_HINT}"
            ) from error


def _record_headless(shot: Shot, path: Path) -> list[tuple[float, int]]:
    os.environ |= {
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    sys.unraisablehook = lambda _: None  # a renderer that failed to start fails again when freed

    from rlrun.policies.filming import film  # libraries read those variables as they load

    return film(shot, path)
