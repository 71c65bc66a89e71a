"""Playing evaluation episodes before a camera."""

import dataclasses
import math
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from PIL import Image
from rich.console import Console

from rlrun.base.errors import InputError, describe
from rlrun.base.experience import Array
from rlrun.envs.making import make_env
from rlrun.envs.settings import EnvSettings, WrapperSettings
from rlrun.envs.tasks import describe_task
from rlrun.policies.encoding import Writer, as_picture, open_video
from rlrun.policies.shot import GL_HINT, Scene, Shot
from rlrun.policies.trained import Trained
from rlrun.training.evaluation import WIDTH, Actor, play

_MOST_FPS = 30  # a faster env is shown in real time by leaving steps out
_FLOOR_GROWTH = 25  # to a kilometre in most tasks; an endless floor takes twice as long to draw


class Camera(gym.Wrapper[Any, Any, Any, Any]):
    """Hands over the first frame, the last, and every `stride`-th between, up to step `limit`."""

    def __init__(
        self, env: gym.Env[Any, Any], write: Writer, stride: int, limit: int, may_adjust: bool
    ) -> None:
        super().__init__(env)
        self._write, self._stride, self._limit, self._steps = write, stride, limit, 0
        if may_adjust and hasattr(env.unwrapped, "mujoco_renderer"):
            _adjust(env.unwrapped)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        result, self._steps = self.env.reset(**options), 0
        self._write(as_picture(self.env.render()))
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._steps += 1
        is_due = self._steps % self._stride == 0 or result[2] or result[3]
        if is_due and self._steps <= self._limit:
            self._write(as_picture(self.env.render()))
        return result


def film(shot: Shot, path: Path) -> list[Scene]:
    with _explained():  # even importing MuJoCo can fail for want of OpenGL
        trained = Trained(shot.folder, shot.overrides, ["eval.max_steps"])
        plain = trained.request.env
        settings = plain.model_copy(update={"kwargs": plain.kwargs | {"render_mode": "rgb_array"}})
    with _explained(plain.id):
        own_pace = _try_rendering(settings)
    pace = shot.pace or own_pace
    stride, limit = math.ceil(pace / _MOST_FPS), math.ceil(shot.seconds * pace)
    width = min(trained.episodes(shot.seed), WIDTH)
    act = trained.actor((shot.seed,), width, shot.sampled)
    one = trained.request.eval.model_copy(update={"episodes": 1})
    task, scenes = describe_task(settings), []
    with _video(path, pace / stride) as write, np.errstate(all="ignore"):
        # An env that was trained with a render mode may observe its frames, so they must stay.
        may_adjust = "render_mode" not in plain.kwargs
        options = {"write": write, "stride": stride, "limit": limit, "may_adjust": may_adjust}
        camera = WrapperSettings(entry_point=f"{__name__}:Camera", kwargs=options)
        wrapped = settings.model_copy(update={"wrappers": (*settings.wrappers, camera)})
        task = dataclasses.replace(task, settings=wrapped)
        for number in range(shot.episodes):
            actor = _in_row(act, number % width, width)
            result = play(actor, one, task, (shot.seed,), first_episode=number)
            if result.failures:
                raise ChildProcessError(f"in episode {number}, {result.failures[0].cause}.")
            raw_return, length = result.episodes[0][0]
            scenes.append(Scene(raw_return, length, is_cut=length > limit))
    return scenes


@contextmanager
def _video(path: Path, fps: float) -> Iterator[Writer]:
    """A video that shows on a terminal how far it has got."""
    frames = 0
    with open_video(path, fps) as write, Console(stderr=True).status("") as status:

        def write_and_count(picture: Image.Image) -> None:
            nonlocal frames
            write(picture)
            frames += 1
            status.update(f"{frames / fps:.0f} s of video")

        yield write_and_count


def _in_row(act: Actor, row: int, width: int) -> Actor:
    """Compute as the stored evaluation did: a product's last bits depend on its shape."""

    def act_alone(obs: Array, first: Array) -> Array:
        return act(obs.repeat(width, 1), first.repeat(width, 1))[:, row : row + 1]

    return act_alone


def _adjust(env: Any) -> None:
    import mujoco

    renderer, model = env.mujoco_renderer, env.model
    if renderer.camera_id == -1:  # the default stands still, and a runner would leave the picture
        renderer.camera_id = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
    # A good runner passes the floor's edge, which in Gymnasium's tasks is only drawn.
    if renderer.camera_id != -1 and type(env).__module__.startswith("gymnasium."):
        for floor in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE):
            size, material = model.geom_size[floor], model.geom_matid[floor]
            if size.all() and material != -1 and not model.mat_texuniform[material]:
                size *= _FLOOR_GROWTH
                model.mat_texrepeat[material] *= _FLOOR_GROWTH
    # This takes a third of the time where OpenGL runs in software.
    model.vis.quality.shadowsize, model.vis.quality.offsamples = 1024, 0


def _try_rendering(settings: EnvSettings) -> float:
    """Make one frame, and return the env's steps a second."""
    with closing(make_env(settings)[0]) as env:
        env.reset(seed=0)
        as_picture(env.render())
        return float(env.metadata.get("render_fps") or _MOST_FPS)


@contextmanager
def _explained(env_id: str | None = None) -> Iterator[None]:
    """Explain a failure of OpenGL, and with an `env_id`, any other failure to render."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ or error
        files = [Path(frame.filename) for frame in traceback.extract_tb(cause.__traceback__)]
        reason = describe(cause)[:200]
        if any(
            {"OpenGL", "mujoco_rendering.py", "gl_context.py"} & {*each.parts} for each in files
        ):
            raise InputError(f"there is no OpenGL to render with ({reason}). {GL_HINT}") from error
        if env_id is None:
            raise
        raise InputError(
            f"{env_id} cannot be rendered with render_mode='rgb_array' ({reason})."
        ) from error
