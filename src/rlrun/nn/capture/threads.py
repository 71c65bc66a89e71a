"""Large matrix products on spare cores, for as long as that is faster and gives the same bits."""

import functools
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import threadpoolctl

from rlrun.base import cores
from rlrun.base.experience import Array
from rlrun.nn.capture.steps import Call

_SMALLEST_PRODUCT = 2**22  # multiplications
_TRIAL = 0.05  # seconds
_TRIAL_SHARE = 0.02  # of the time


def ways_to_run(calls: list[Call]) -> list[list[Call]]:
    """`calls`, then the same with 2, 4 and 8 threads, where cores and products allow."""
    counts = sorted({min(each, cores.count()) for each in (2, 4, 8)} - {1})
    ways = [[_on_threads(call, count) for call in calls] for count in counts]
    return [calls, *(each for each in ways if each != calls)]


class Race:
    """Runs the fastest of some lists of calls, and tries the others now and then.

    The BLAS's threads spin, so they are far slower than one while another program wants the cores.
    """

    def __init__(self, ways: Sequence[list[Call]]) -> None:
        self._ways, self._paces = ways, [0.0] * len(ways)
        self._untried = [*range(1, len(ways))]
        self._way, self._is_trial, self._spell = 0, True, _TRIAL
        self._seconds = self._trial_seconds = 0.0
        self._runs = 0

    def __call__(self) -> None:
        began = time.perf_counter()
        for call in self._ways[self._way]:
            call()
        self._seconds += time.perf_counter() - began
        self._runs += 1
        if self._seconds >= self._spell:
            self._next_spell()

    def _next_spell(self) -> None:
        self._paces[self._way] = self._seconds / self._runs
        if self._is_trial:
            self._trial_seconds += self._seconds
        else:
            self._untried = [each for each in range(len(self._ways)) if each != self._way]
            self._trial_seconds = 0
        self._seconds, self._runs, self._is_trial = 0, 0, bool(self._untried)
        if self._is_trial:
            self._way, self._spell = self._untried.pop(), _TRIAL
        else:
            self._way = self._paces.index(min(self._paces))
            self._spell = self._trial_seconds / _TRIAL_SHARE


def _on_threads(call: Call, count: int) -> Call:
    if not (isinstance(call, partial) and call.func is np.matmul):
        return call
    left, right, out = call.args
    if left.shape[-2] * left.shape[-1] * right.shape[-1] < _SMALLEST_PRODUCT:
        return call
    if np.may_share_memory(left, right):  # numpy may use another routine than the check would
        return call
    return partial(_threaded, count, call) if _keeps_its_bits(count, left, right, out) else call


def _threaded(count: int, call: Call) -> None:
    for library in _blas():
        library.set_num_threads(count)
    call()
    for library in _blas():
        library.set_num_threads(1)


def _keeps_its_bits(count: int, *operands: Array) -> bool:
    """Shapes and strides decide the order of the sums, so random values show any change in it.

    Tiny values show whether the threads treat denormal numbers as this one does.
    """
    left, right, alone = (_matrix_like(each) for each in operands)
    together, rng = _matrix_like(operands[2]), np.random.default_rng(0)
    for scale in (1.0, 1e-19):
        for each in (left, right):
            each[...] = scale * rng.standard_normal(each.shape)
        np.matmul(left, right, alone)
        _threaded(count, partial(np.matmul, left, right, together))
        if alone.tobytes() != together.tobytes():
            return False
    return True


def _matrix_like(stack: Array) -> Array:
    shape, strides = stack.shape[-2:], stack.strides[-2:]
    return np.ndarray(shape, stack.dtype, bytearray(int(np.dot(shape, strides)) + 8), 0, strides)


@functools.cache
def _blas() -> list[Any]:
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
    return [each for each in libraries if "numpy" in each.filepath] or list(libraries)
