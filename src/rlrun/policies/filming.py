"""Playing evaluation episodes before a camera."""

import dataclasses
import math
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlrun.base.errors import InputError, describe
from rlrun.base.experience import Array
from rlrun.envs.making import family_of, make_env, spec_of
from rlrun.envs.settings import EnvSettings, WrapperSettings
from rlrun.envs.tasks import describe_task
from rlrun.policies.encoding import Writer, as_picture, open_video
from rlrun.policies.output import require
from rlrun.policies.shot import GL_HINT, Shot
from rlrun.policies.trained import Trained
from rlrun.training.evaluation import WIDTH, Actor, play

_MOST_FPS = 30  # a faster env is shown in real time by leaving steps out


class Camera(gym.Wrapper[Any, Any, Any, Any]):
    """Hands over the first frame, the last, and one every `stride` steps between."""

    def __init__(self, env: gym.Env[Any, Any], write: Writer, stride: int, is_rough: bool) -> None:
        super().__init__(env)
        if is_rough:  # a third of the time where OpenGL runs in software
            quality = env.get_wrapper_attr("model").vis.quality
            quality.shadowsize, quality.offsamples = 1024, 0
        self._write, self._stride, self._steps = write, stride, 0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        result, self._steps = self.env.reset(**options), 0
        self._write(as_picture(self.env.render()))
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._steps += 1
        if self._steps % self._stride == 0 or result[2] or result[3]:
            self._write(as_picture(self.env.render()))
        return result


def film(shot: Shot, path: Path) -> list[tuple[float, int]]:
    """Write the video, and return the return and the length of each episode in it."""
    trained = Trained(shot.folder, shot.overrides, ["eval.max_steps"])
    settings, steps_per_second = _rendering(trained.request.env)
    steps_per_second = shot.steps_per_second or steps_per_second
    stride = math.ceil(steps_per_second / _MOST_FPS)
    width = min(trained.episodes(shot.seed), WIDTH)
    act = trained.actor((shot.seed,), width, shot.sampled)
    one = trained.request.eval.model_copy(update={"episodes": 1})
    task, episodes = describe_task(settings), []
    with open_video(path, steps_per_second / stride) as write, np.errstate(all="ignore"):
        options = {
            "write": write,
            "stride": stride,
            "is_rough": _is_adjustable(trained.request.env),
        }
        camera = WrapperSettings(entry_point=f"{__name__}:Camera", kwargs=options)
        wrapped = settings.model_copy(update={"wrappers": (*settings.wrappers, camera)})
        task = dataclasses.replace(task, settings=wrapped)
        for number in range(shot.episodes):
            actor = _in_row(act, number % width, width)
            result = play(actor, one, task, (shot.seed,), first_episode=number)
            if result.failures:
                raise ChildProcessError(f"in episode {number}, {result.failures[0].cause}.")
            episodes += result.episodes[0]
    return episodes


def _in_row(act: Actor, row: int, width: int) -> Actor:
    """Compute as the stored evaluation did: a product's last bits depend on its shape."""

    def act_alone(obs: Array, first: Array) -> Array:
        return act(obs.repeat(width, 1), first.repeat(width, 1))[:, row : row + 1]

    return act_alone


def _is_adjustable(settings: EnvSettings) -> bool:
    """Whether it is a MuJoCo task that cannot be observing its own frames."""
    return family_of(spec_of(settings)) == "mujoco" and "render_mode" not in settings.kwargs


def _rendering(settings: EnvSettings) -> tuple[EnvSettings, float]:
    """The settings that make the env render, once it has shown a frame, and its steps a second."""
    family = family_of(spec_of(settings))
    if family in ("classic_control", "toy_text"):
        require(f"a video of {settings.id}", "video", "pygame")
    # Gymnasium's default camera stands still, and a runner would leave the picture.
    follows = _is_adjustable(settings) and "camera_id" not in settings.kwargs
    kwargs = ({"camera_name": "track"} if follows else {}) | settings.kwargs
    settings = settings.model_copy(update={"kwargs": kwargs | {"render_mode": "rgb_array"}})
    try:
        with make_env(settings)[0] as env:
            env.reset(seed=0)
            as_picture(env.render())
            return settings, env.metadata.get("render_fps") or _MOST_FPS
    except Exception as error:
        hint = GL_HINT if family == "mujoco" else "It needs render_mode='rgb_array' and render()."
        reason = describe(error.__cause__ or error)[:200]
        raise InputError(f"{settings.id} cannot be rendered ({reason}). {hint}") from error
