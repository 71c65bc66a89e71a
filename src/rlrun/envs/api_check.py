"""Playing one episode of a user's env, to name any breach of the Gymnasium API.

A breach is what training could not read, or would misread. Gymnasium's own checker is stricter:
it refuses envs that train correctly, such as one that returns lists or ignores its seed.
"""

import inspect
import reprlib
import time
from collections.abc import Mapping, Sequence, Sized
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlrun.base.streams import Stream
from rlrun.envs.making import as_float, make_env
from rlrun.envs.settings import EnvSettings
from rlrun.envs.spaces import ActionCodec, has_other_axes, members, observation_writer

_MOST_STEPS = 1000
_MOST_SECONDS = 0.5
_SIGNATURES = {"reset": "reset(self, *, seed=None, options=None)", "step": "step(self, action)"}
_STEP_RESULT = "(observation, reward, terminated, truncated, info)"


class _BreachError(Exception):
    pass


def find_breach(settings: EnvSettings) -> str | None:
    """Any other error is left to training, which reports it for each seed that meets it."""
    try:
        with closing(make_env(settings)[0]) as env:
            _check_spaces(env)
            _play(env)
    except Exception as error:
        # An env that cannot be closed must not hide its breach.
        found = [each for each in (error, error.__context__) if isinstance(each, _BreachError)]
        return str(found[0]) if found else None
    return None


def _check_spaces(env: gym.Env[Any, Any]) -> None:
    for name in ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if space is None:
            raise _BreachError(f"it has no {name}. Set self.{name} in __init__")
        if not isinstance(space, gym.Space):
            kind = f"{type(space).__module__}.{type(space).__name__}".removeprefix("builtins.")
            raise _BreachError(f"its {name} is of type {kind}, not one of gymnasium.spaces")


def _play(env: gym.Env[Any, Any]) -> None:
    codec, stream = ActionCodec(env.action_space), Stream([0], "API check")
    layers = _Layers(env)
    deadline = time.monotonic() + _MOST_SECONDS
    layers.call("reset", seed=0)
    for _ in range(_MOST_STEPS):
        uniform = stream.uniform(codec.size)
        action = np.floor(uniform * codec.choices) if codec.choices else 2 * uniform - 1
        result = layers.call("step", codec.split(codec.decode(action))[0])
        if result[2] or result[3]:
            layers.call("reset", seed=2)
            return
        if time.monotonic() > deadline:
            return


class _Layers:
    """Watches an env and each wrapper around it.

    A wrapper may mend what lies beneath it. But where it trips over what it is given, or passes
    that on, the layer that gave it is to blame.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        self._returned: list[tuple[gym.Env[Any, Any], str, Any]] = []
        layer: Any = env
        while isinstance(layer, gym.Env):
            for method in _SIGNATURES:
                self._watch(layer, method)
            layer = layer.env if isinstance(layer, gym.Wrapper) else None

    def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        self._returned.clear()
        try:
            return getattr(self._env, method)(*args, **kwargs)
        finally:
            self._blame()

    def _blame(self) -> None:
        """Follow a breach inwards, as far as it goes."""
        breach = None
        for layer, method, result in reversed(self._returned):
            try:
                (_check_reset if method == "reset" else _check_step)(layer, result)
                break
            except _BreachError as error:
                breach = error
        if breach:
            raise breach

    def _watch(self, layer: gym.Env[Any, Any], method: str) -> None:
        original, name = getattr(layer, method), type(layer).__name__
        is_missing = getattr(original, "__func__", None) is getattr(gym.Env, method)

        def watched(*args: Any, **kwargs: Any) -> Any:
            if is_missing:
                raise _BreachError(f"{name} lacks the method {_SIGNATURES[method]}")
            try:
                result = original(*args, **kwargs)
            except TypeError:
                _check_signature(name, method, original, args, kwargs)
                raise
            self._returned.append((layer, method, result))
            return result

        setattr(layer, method, watched)


def _check_signature(
    name: str, method: str, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise _BreachError(
            f"{name}.{method} cannot be called ({error}). It should be {_SIGNATURES[method]}"
        ) from error


def _check_reset(env: gym.Env[Any, Any], result: Any) -> None:
    space = env.observation_space
    with suppress(TypeError, LookupError):
        if _is_readable(space, result[0]):
            return
    if _is_readable(space, result):
        raise _BreachError(
            "reset returns the observation alone, as in the old gym. It should return "
            "(observation, info)"
        )
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise _BreachError(f"reset returns {_words(result)}, not (observation, info)")
    raise _BreachError(_mismatch(space, result[0], "the observation of reset"))


def _check_step(env: gym.Env[Any, Any], result: Any) -> None:
    count = len(result) if isinstance(result, tuple | list) else None
    if count == 4:
        raise _BreachError(
            f"step returns 4 values, as in the old gym. It should return {_STEP_RESULT}"
        )
    if count != 5:
        given = _words(result) if count is None else f"{count} values"
        raise _BreachError(f"step returns {given}, not {_STEP_RESULT}")
    obs, reward, terminated, truncated, _ = result
    if not _is_readable(env.observation_space, obs):
        raise _BreachError(_mismatch(env.observation_space, obs, "the observation of step"))
    try:
        as_float(reward)
    except Exception as error:
        raise _BreachError(f"the reward is {_words(reward)}, not one number") from error
    for name, flag in (("terminated", terminated), ("truncated", truncated)):
        if not _is_flag(flag):
            raise _BreachError(f"{name} is {_words(flag)}, not a bool. step returns {_STEP_RESULT}")


def _is_flag(flag: Any) -> bool:
    if isinstance(flag, float | np.floating):
        return flag in (0, 1)  # any other is likely to be the reward, out of place
    if hasattr(flag, "shape"):
        return bool(np.prod(flag.shape) == 1)
    return not (isinstance(flag, Sized) and len(flag))  # [False] would count as true


def _is_readable(space: gym.Space[Any], obs: Any) -> bool:
    size, write = observation_writer(space)
    try:
        write(obs, np.zeros(size))
    except Exception:
        return False
    if isinstance(space, spaces.Box) and has_other_axes(np.shape(obs), space.shape):
        return False
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(np.ravel(obs) % 1)  # a fraction would be cut off
    return obs is not None and all(_is_readable(part, obs[key]) for key, part in members(space))


def _mismatch(space: gym.Space[Any], obs: Any, name: str) -> str:
    """Words for the innermost part of an observation that does not fit its space."""
    for key, part in members(space):
        try:
            value = obs[key]
        except Exception:
            return f"{name} is {_words(obs)}, and lacks the part [{key!r}] of observation_space"
        if not _is_readable(part, value):
            return _mismatch(part, value, f"[{key!r}] of {name}")
    is_box = isinstance(space, spaces.Box)
    expected = f"numbers of shape {space.shape}" if is_box else str(space)
    return f"{name} is {_words(obs)}, but observation_space says {expected}"


def _words(value: Any) -> str:
    if getattr(value, "shape", ()):
        return f"of shape {tuple(value.shape)} and type {value.dtype}"
    return " ".join(reprlib.repr(value).split())
