"""Making a video with no display, in a child, since some renderers end their process."""

import os
import sys
import warnings
from concurrent.futures import BrokenExecutor
from pathlib import Path

from rlrun.policies.children import children
from rlrun.policies.shot import GL_HINT, Scene, Shot


def record(shot: Shot, path: Path) -> list[Scene]:
    with children(1) as submit:
        try:
            return list(submit(_record_headless, shot, path).result())
        except BrokenExecutor as error:
            raise ChildProcessError(
                f"the renderer crashed, and no video was written. {GL_HINT}"
            ) from error


def _record_headless(shot: Shot, path: Path) -> list[Scene]:
    os.environ |= {
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    # A renderer that cannot start is explained once. It would also warn, and fail again when freed.
    warnings.filterwarnings("ignore", module="glfw")
    sys.unraisablehook = lambda _: None

    from rlrun.policies.filming import film  # libraries read those variables as they load

    return film(shot, path)
