"""Processes that step some of a worker's Gymnasium envs on its spare cores."""

import itertools
import math
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from rlrun.base.errors import InputError, describe
from rlrun.base.experience import Array
from rlrun.base.processes import ending, follow_parent
from rlrun.base.state import State
from rlrun.envs.group import EnvGroup, Failures, Outputs, seconds_a_step
from rlrun.envs.stack import Task

_ROUND_TRIP = 100e-6  # seconds that asking one host to step costs the worker


class Host:
    def __init__(self) -> None:
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def send(self, *request: Any) -> None:
        try:
            self._connection.send(request)
        except OSError as error:
            raise self._death() from error

    def receive(self) -> Any:
        try:
            while not self._connection.poll(0.25):
                if not self._process.is_alive():  # a child of the env may hold the pipe open
                    raise EOFError
            reply = self._connection.recv()
        except (EOFError, OSError) as error:
            raise self._death() from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()

    def _death(self) -> InputError:
        self._process.join(1)
        return InputError(f"a process that steps envs died ({ending(self._process.exitcode)})")

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


_hosts: list[Host] = []
_step_seconds: list[float] = []  # measured once, as a worker has one task
_keys = itertools.count()


@contextmanager
def env_hosts(count: int) -> Iterator[None]:
    """Enter this before CUDA starts or a lock is taken: a fork would inherit both."""
    try:
        _hosts.extend(Host() for _ in range(count if sys.platform == "linux" else 0))
        yield
    finally:
        _step_seconds.clear()
        while _hosts:
            _hosts.pop().stop()


def hosts_worth_using(task: Task, outputs: Outputs) -> list[Host]:
    """As many as make a step of all the envs quickest, which for a cheap env is none."""
    envs = len(outputs.obs)
    if envs == 1 or not _hosts:
        return []
    if not _step_seconds:
        _step_seconds.append(_hosts[0].ask(None, "time", task, outputs.rows(0, 1)))

    def duration(count: int) -> float:
        return math.ceil(envs / (count + 1)) * _step_seconds[0] + count * _ROUND_TRIP

    return _hosts[: min(range(min(envs, len(_hosts) + 1)), key=duration)]


class RemoteGroup:
    """An `EnvGroup` in a host. Its step has two halves, so that several can overlap."""

    def __init__(
        self, host: Host, task: Task, first: int, seeds: Sequence[int], outputs: Outputs
    ) -> None:
        self.first, self.outputs = first, outputs
        self._host, self._key = host, next(_keys)
        self._stepped: list[int] = []
        host.ask(self._key, "open", task, first, seeds, outputs)

    def reset(self, slot: int, seed: int) -> Failures:
        failures: Failures = self._restart("reset", slot, seed)
        return failures

    def begin_step(self, slots: Sequence[int], actions: Array) -> None:
        self._stepped = [slot - self.first for slot in slots]
        self._host.send(self._key, "step", slots, actions)

    def end_step(self) -> Failures:
        failures, written = self._host.receive()
        for output, data in zip(self.outputs, written, strict=True):
            rows = np.frombuffer(data, output.dtype).reshape(output.shape)
            output[self._stepped] = rows[self._stepped]
        return list(failures)

    def save(self, slot: int) -> State:
        return dict(self._host.ask(self._key, "save", slot))

    def restore(self, slot: int, state: State) -> bool:
        return bool(self._restart("restore", slot, state))

    def forget(self, slot: int) -> None:
        self._host.ask(self._key, "forget", slot)

    def close(self) -> None:
        self._host.ask(self._key, "close")

    def _restart(self, method: str, slot: int, argument: Any) -> Any:
        result, self.outputs.obs[slot - self.first] = self._host.ask(
            self._key, method, slot, argument
        )
        return result


def _serve(connection: Connection) -> None:
    follow_parent()
    groups: dict[int, EnvGroup] = {}
    while True:
        key, method, *args = connection.recv()
        try:
            reply = _answer(groups, key, method, args)
        except Exception as error:  # the user's own class may not survive the pipe
            reply = error if isinstance(error, InputError) else RuntimeError(describe(error))
        connection.send(reply)


def _answer(groups: dict[int, EnvGroup], key: int, method: str, args: list[Any]) -> Any:
    if method == "time":
        return seconds_a_step(*args)
    if method == "open":
        groups[key] = EnvGroup(*args)
        return None
    group = groups.pop(key) if method == "close" else groups[key]
    result = getattr(group, method)(*args)
    if method == "close":  # a host is killed in the end, with what the envs printed still buffered
        sys.stdout.flush()
    if method == "step":
        return result, [each.tobytes() for each in group.outputs]
    if method in ("reset", "restore"):
        return result, group.outputs.obs[args[0] - group.first]
    return result
