"""Which waiting stack starts next, on which card, and with how many cores."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rlrun.study.planning import Plan, Stack


class Allotment(NamedTuple):
    cores: int  # its own, and the spare ones that may step its envs or share its products
    gpu: int | None


def next_start(
    plan: Plan, waiting: Sequence[Stack], running: Collection[Allotment]
) -> tuple[int, Allotment] | None:
    """A place in `waiting`, with what that stack gets. Each card takes one stack at a time."""
    vacancies = plan.workers - len(running)
    cards = sorted({*range(plan.gpus)} - {each.gpu for each in running})
    startable: list[tuple[int, int | None]] = []
    for position, stack in enumerate(waiting):
        if len(startable) >= vacancies:
            break
        if stack.job.settings.device == "cpu":
            startable.append((position, None))
        elif cards:
            startable.append((position, cards.pop(0)))
    if not startable:
        return None
    position, gpu = startable[0]
    free = plan.cores - sum(each.cores for each in running)
    return position, Allotment(max(1, free // len(startable)), gpu)
