"""Which waiting stack starts next, on which card, and with how many cores."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from rlrun.study.planning import Plan, Stack


class Allotment(NamedTuple):
    cores: int  # its own, and the spare ones that may step its envs or share its products
    gpu: int | None


def vacancies(plan: Plan, running: Collection[Allotment]) -> int:
    """How many more stacks could start. The user may ask for more workers than there are cores."""
    free = max(plan.cores, plan.workers) - sum(each.cores for each in running)
    return min(plan.workers - len(running), free)


def next_start(
    plan: Plan, waiting: Sequence[Stack], running: Collection[Allotment]
) -> tuple[int, Allotment] | None:
    """A place in `waiting`, with what that stack gets. Each card takes one stack at a time."""
    free = plan.cores - sum(each.cores for each in running)
    room = vacancies(plan, running)
    cards = sorted({*range(plan.gpus)} - {each.gpu for each in running})
    on_gpu = _first(waiting, "cuda", min(len(cards), room))
    startable = on_gpu + _first(waiting, "cpu", room - len(on_gpu))
    if not startable:
        return None
    share = max(1, free // len(startable))
    if not on_gpu:
        return startable[0], Allotment(share, None)
    # A card waits for its envs, so the cards get half of the cores, whatever else is waiting.
    share = max(share, min(free // len(on_gpu), plan.cores // (2 * plan.gpus)))
    return on_gpu[0], Allotment(share, cards[0])


def _first(waiting: Sequence[Stack], device: str, count: int) -> list[int]:
    places = (at for at, stack in enumerate(waiting) if stack.job.settings.device == device)
    return list(islice(places, max(0, count)))
