"""Telling whether an env's observations are images, and how they are laid out."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from rlrun.base.errors import InputError
from rlrun.base.experience import Array, Image
from rlrun.envs.settings import ImageLayout

_SHORTEST_SIDE = 8  # anything smaller is more likely a table than a picture


def has_bytes(space: gym.Space[Any]) -> bool:
    return isinstance(space, Box) and space.dtype in (np.uint8, np.bool_)


def find_image(env: gym.Env[Any, Any], layout: ImageLayout | None) -> Image | None:
    space = env.observation_space
    if layout in ("flat", None):
        return None
    if not (isinstance(space, Box) and 2 <= len(space.shape) <= 4):
        if layout == "auto":
            return None
        raise InputError(f"env.image={layout} needs a Box with 2 to 4 axes, not {space}.")
    frames, shape = _stacked_frames(env), space.shape
    if layout == "auto":
        axes = len(shape) - (frames > 1)  # of one frame
        if axes < 2:
            return None
        channels_last = axes > 2 and shape[-1] <= shape[-3]
    else:
        channels_last = layout == "channels_last" and len(shape) > 2
    *planes, height, width, depth = shape if channels_last else (*shape, 1)
    if layout == "auto" and not (has_bytes(space) and min(height, width) >= _SHORTEST_SIDE):
        return None
    brightest = max(1, int(space.high.max())) if has_bytes(space) else 1
    return Image(int(np.prod(planes)), height, width, depth, brightest, frames)


def write_bytes(obs: Any, out: Array) -> None:
    values = np.asarray(obs).reshape(out.shape)
    out[:] = values
    if values.dtype not in (np.uint8, np.bool_) and np.any(out != values):
        raise ValueError("the env declares uint8 observations, but gives other values")


def _stacked_frames(env: gym.Env[Any, Any]) -> int:
    """The size of Gymnasium's frame stack, if no wrapper around it changes the observations."""
    while isinstance(env, gym.Wrapper) and not isinstance(env, gym.ObservationWrapper):
        if isinstance(env, gym.wrappers.FrameStackObservation):
            return int(env.stack_size)
        if env.observation_space is not env.env.observation_space:
            break
        env = env.env
    return 1
