"""What a command asks of the process that renders."""

from collections.abc import Sequence
from typing import NamedTuple

from rlrun.store.configuration import ConfigurationFolder

GL_HINT = (
    "MuJoCo needs OpenGL: on Debian or Ubuntu, install libegl1 and libgl1-mesa-dri, "
    "or libosmesa6 with MUJOCO_GL=osmesa."
)


class Shot(NamedTuple):
    folder: ConfigurationFolder
    seed: int
    overrides: Sequence[str]
    episodes: int
    sampled: bool
    steps_per_second: float | None  # None is the env's own pace
