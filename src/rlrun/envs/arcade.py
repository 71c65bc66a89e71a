"""Atari and MinAtar games, wrapped so that an episode depends on its seed and actions alone."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, StickyAction, TimeLimit
from pydantic import ValidationError

from rlrun.base.errors import InputError, plain
from rlrun.base.experience import Array
from rlrun.base.settings import Count, CountOrZero, Fraction, Settings

_MINATAR_ZOOM = 24  # screen pixels for each cell of the game


class AtariOptions(Settings):
    """The keys of `env.kwargs` that the preprocessing takes. The rest go to the emulator."""

    repeat_action_probability: Fraction
    frameskip: Count = 4
    noop_max: CountOrZero = 30
    screen_size: Count = 84
    stack_size: Count = 4


def make_atari(
    spec: EnvSpec, kwargs: Mapping[str, Any], max_episode_steps: int | None
) -> gym.Env[Any, Any]:
    """The preprocessing of Mnih et al. (2015). A lost life does not end the episode."""
    if not isinstance(spec.kwargs["frameskip"], int) and "frameskip" not in kwargs:
        raise ValueError("it skips a random number of frames: use its v5, or set kwargs.frameskip")
    chosen = {key: kwargs[key] for key in AtariOptions.model_fields if key in kwargs}
    emulator = {key: value for key, value in kwargs.items() if key not in chosen}
    emulator |= {"frameskip": 1, "repeat_action_probability": 0.0, "obs_type": "grayscale"}
    env: gym.Env[Any, Any] = _FromSnapshot(gym.make(spec, disable_env_checker=True, **emulator))
    usual = {"repeat_action_probability": spec.kwargs["repeat_action_probability"]}
    if kwargs.get("continuous") or env.get_wrapper_attr("get_action_meanings")()[0] != "NOOP":
        usual["noop_max"] = 0  # there is no action 0 that does nothing
    options = _checked(usual | chosen)
    if options.repeat_action_probability:  # the emulator's own draws cannot be seeded cheaply
        env = StickyAction(env, options.repeat_action_probability)
    env = AtariPreprocessing(env, options.noop_max, options.frameskip, options.screen_size)
    env = FrameStackObservation(env, options.stack_size)
    env.metadata = env.metadata | {"render_fps": max(1, 60 // options.frameskip)}
    frames = (spec.kwargs | emulator).get("max_num_frames_per_episode")
    limit = max_episode_steps or (frames and -(-frames // options.frameskip))
    return TimeLimit(env, limit) if limit else env


def _checked(options: Mapping[str, Any]) -> AtariOptions:
    try:
        return AtariOptions(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        key, message = problem["loc"][0], plain(problem["msg"])
        raise InputError(f"env.kwargs.{key}={problem['input']}: {message}.") from error


class _FromSnapshot(gym.Wrapper[Any, Any, Any, Any]):
    """Resets from the console's first state. A seeded reset reloads the game, 30 times slower."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._ale = env.get_wrapper_attr("ale")
        self._start = self._ale.cloneState()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
            self._ale.restoreState(self._start)
        return self.env.reset(options=options)


class MinAtarGame(gym.Wrapper[Any, Any, Any, Any]):
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.get_wrapper_attr("game").last_action = 0  # or it could stick into the next episode
        return self.env.reset(seed=seed, options=options)

    def render(self) -> Any:
        """MinAtar draws floats from 0 to 1, one for each cell, where videos need bytes."""
        drawn: Any = self.env.render()
        if self.render_mode != "rgb_array":
            return drawn
        frame: Array = (255 * drawn).round().astype(np.uint8)
        return frame.repeat(_MINATAR_ZOOM, 0).repeat(_MINATAR_ZOOM, 1)
