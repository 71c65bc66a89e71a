"""Gather neighbouring elementwise steps into loops that pass over memory once.

Only operations that IEEE 754 defines to the bit are fused, and none is reordered within an
element. So fusing changes no result, and may happen at any moment of a run or never.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rlrun.base.experience import Array
from rlrun.nn.capture.loops import Place, can_compile, compile_loop, place_of
from rlrun.nn.capture.recording import Buffer
from rlrun.nn.capture.steps import Call, Elementwise, Step, unfused


class Planned(NamedTuple):
    """A step, with the temporaries of the operation that it is a part of."""

    step: Step
    touches: list[Buffer]
    target: Buffer | None  # the one that it writes


@dataclass
class _Loop:
    members: list[Planned] = field(default_factory=list)
    steps: list[Elementwise] = field(default_factory=list)

    def takes(self, step: Elementwise) -> bool:
        """Whether each element would still see only what it sees when the step runs apart."""
        return _extent(step.out) == _extent(self.steps[0].out) and all(
            place_of(ours, earlier.out) == place_of(theirs, step.out)
            for earlier in self.steps
            for ours, theirs in _hazards(earlier, step)
        )

    def must_precede(self, step: Elementwise) -> bool:
        return any(_hazards(earlier, step) for earlier in self.steps)


def fuse(plan: Iterable[Planned]) -> list[Call]:
    groups: list[_Loop | Planned] = []
    for planned in plan:
        step = planned.step
        if isinstance(step, Elementwise) and can_compile(step) and not _overlaps_itself(step):
            loop = _loop_for(step, groups)
            loop.members.append(planned)
            loop.steps.append(step)
        else:
            groups.append(planned)

    last_user = {
        buffer: group
        for group in groups
        for planned in (group.members if isinstance(group, _Loop) else [group])
        for buffer in planned.touches
    }
    calls = []
    for group in groups:
        if isinstance(group, Planned):
            calls += unfused(group.step)
            continue
        # A temporary that nothing later reads stays in a register.
        is_needed: dict[Place, bool] = {
            place_of(step.out, step.out): not (target and last_user[target] is group)
            for step, (_, _, target) in zip(group.steps, group.members, strict=True)
        }
        calls.append(compile_loop(group.steps, [key for key, each in is_needed.items() if each]))
    return calls


def _loop_for(step: Elementwise, groups: list[_Loop | Planned]) -> _Loop:
    """Join a loop since the last library call, or else open one as early as the data allow.

    Early, so that sums of per-seed scalars do not cut a pass over all the weights in two.
    """
    position = len(groups)
    while position and isinstance(loop := groups[position - 1], _Loop):
        if loop.takes(step):
            return loop
        if loop.must_precede(step):
            break
        position -= 1
    groups.insert(position, opened := _Loop())
    return opened


def _hazards(first: Elementwise, second: Elementwise) -> list[tuple[Array, Array]]:
    """The pairs of arrays, one from each step, that overlap and of which one is written."""
    pairs = [(first.out, each) for each in (*second.operands, second.out)]
    pairs += [(each, second.out) for each in first.operands]
    return [pair for pair in pairs if _overlap(*pair)]


def _overlaps_itself(step: Elementwise) -> bool:
    out, span = step.out, 0
    for stride, length in sorted(zip(out.strides, out.shape, strict=True)):
        if length > 1 and stride <= span:  # as in the windows of `unfold`
            return True
        span += stride * (length - 1)
    return any(
        _overlap(each, out) and place_of(each, out) != place_of(out, out) for each in step.operands
    )


def _overlap(first: Array, second: Array) -> bool:
    return np.may_share_memory(first, second, max_work=1000)  # type: ignore[arg-type]


def _extent(array: Array) -> list[int]:
    return [length for length in array.shape if length != 1]
