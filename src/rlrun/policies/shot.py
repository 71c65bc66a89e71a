"""What passes between the command and the process that renders."""

from collections.abc import Sequence
from typing import NamedTuple

from rlrun.store.configuration import ConfigurationFolder

GL_HINT = (
    "For MuJoCo on Debian or Ubuntu, install libegl1, libgl1 and libgl1-mesa-dri; "
    "or install libosmesa6 and set MUJOCO_GL=osmesa."
)


class Shot(NamedTuple):
    folder: ConfigurationFolder
    seed: int
    overrides: Sequence[str]
    episodes: int
    sampled: bool
    pace: float | None  # env steps for each second of video; None is the env's own
    seconds: float  # the most that is shown of one episode


class Scene(NamedTuple):
    """One episode, which was played to its end even if the video `is_cut` before."""

    raw_return: float
    length: int
    is_cut: bool
