"""Trying out the user's own env and algorithm before anything is written."""

import inspect
import multiprocessing
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from rlrun.algos.agent import Agent, AlgoSettings, load_agent_type
from rlrun.base.errors import InputError, describe
from rlrun.base.processes import follow_parent, start_method
from rlrun.envs.api_check import find_breach
from rlrun.envs.making import is_stock
from rlrun.envs.settings import EnvSettings
from rlrun.envs.stack import Task
from rlrun.training.settings import TrainingSettings
from rlrun.training.trainer import Learner

_SEEDS = tuple(range(13))  # a count that no other axis is likely to have
_PATIENCE = 30.0  # seconds; on a login node, a simulator may wait for what only jobs have


def screen_agent_type(entry_point: str) -> type[Agent[Any]]:
    agent = load_agent_type(entry_point)
    lacks = [f"the method {name}" for name in sorted(agent.__abstractmethods__)]
    settings_type = getattr(agent, "settings_type", None)
    if not (inspect.isclass(settings_type) and issubclass(settings_type, AlgoSettings)):
        lacks.append("settings_type, a subclass of AlgoSettings")
    elif (
        inspect.getattr_static(settings_type, "unroll_length")
        is vars(AlgoSettings)["unroll_length"]
    ):
        lacks.append(f"the property unroll_length in {settings_type.__name__}")
    if not isinstance(getattr(agent, "metric_names", None), tuple | list):
        lacks.append("metric_names, a tuple of names")
    if lacks:
        raise InputError(f"algo.agent={entry_point} lacks {'; '.join(lacks)}.")
    return agent


def screen_agent(settings: TrainingSettings, task: Task) -> None:
    """Build the user's agent on torch's meta device, as the estimate of memory will."""
    if settings.algo.agent.startswith("rlrun."):
        return
    try:
        learner = Learner(settings, task.spaces, _SEEDS, "meta")
        learner.size_in_bytes()
    except Exception as error:
        raise InputError(
            f"algo={settings.algo.name} cannot be built ({describe(error)})."
        ) from error
    for name, tensor in learner.agent.policy_tensors().items():
        if tensor.shape[:1] != (len(_SEEDS),):
            raise InputError(
                f"algo={settings.algo.name}: {name} lacks the seed axis. Build networks from "
                "rlrun.nn, and register a buffer that never changes with persistent=False."
            )


def screen_env(settings: EnvSettings) -> None:
    """In a process of its own: workers must not inherit the threads or sockets of an episode."""
    if is_stock(settings):
        return
    context: Any = multiprocessing.get_context(start_method())
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_send_breach, args=(settings, writer))
    breach = None
    with reader:
        with writer:
            process.start()
        try:
            with suppress(EOFError):  # it crashed, which training reports seed by seed
                breach = reader.recv() if reader.poll(_PATIENCE) else None
        finally:
            process.kill()
            process.join()
    if breach:
        raise InputError(f"env={settings.id} breaks the Gymnasium API: {breach}.")


def _send_breach(settings: EnvSettings, connection: Connection) -> None:
    follow_parent()
    connection.send(find_breach(settings))
