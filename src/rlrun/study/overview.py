"""What a plan is about to do, in words."""

from collections import defaultdict
from pathlib import Path

from rlrun.study.planning import Configuration, Plan
from rlrun.tracking.summary import print_table

_STATES = ("already done", "to evaluate", "to resume", "to start")


def introduce(plan: Plan) -> None:
    """A few lines for each configuration."""
    starts = _starts(plan)
    for each in plan.configurations:
        counts = zip(_count(each, starts[each.job.folder]), _STATES, strict=True)
        seeds = ", ".join(f"{count} {state}" for count, state in counts if count)
        request, budget = each.request, each.job.settings.budget
        heading = f"{request.algo.name} on {request.env.id} ({request.device}), {budget:,} steps."
        print(f"{heading} Seeds: {seeds}.")
        for line in (f"Overlays: {', '.join(each.overlays) or 'none'}.", *each.notices):
            print(f"  {line}")
    if plan.stacks:
        sizes = ", ".join(map(str, sorted({len(stack.seeds) for stack in plan.stacks})))
        print(f"Workers: {plan.workers}. Stacks: {len(plan.stacks)}, of {sizes} seeds.")


def list_jobs(plan: Plan) -> None:
    """One row for each configuration, and the totals."""
    starts, jobs = _starts(plan), plan.configurations
    counts = [_count(each, starts[each.job.folder]) for each in jobs]
    left = [sum(each.job.end - start for start in starts[each.job.folder]) for each in jobs]
    rows = [
        [
            each.request.env.id,
            each.title,
            *map(str, (len(each.request.seeds), done, evaluate + resume)),
            f"{steps:,}",
            ", ".join(each.overlays) or "none",
        ]
        for each, (done, evaluate, resume, _), steps in zip(jobs, counts, left, strict=True)
    ]
    print_table(["env", "job", "seeds", "done", "begun", "steps left", "overlays"], rows, (0, 1, 6))
    for each in jobs:
        for notice in each.notices:
            print(f"{each.title} on {each.request.env.id}: {notice}")
    totals = zip(map(sum, zip(*counts, strict=True)), _STATES, strict=True)
    steps = sum(each.job.end * len(each.request.seeds) for each in jobs)
    print(
        f"Jobs: {len(jobs):,}. Seeds: {', '.join(f'{n:,} {state}' for n, state in totals if n)}. "
        f"Steps: {sum(left):,} left of {steps:,}."
    )


def _starts(plan: Plan) -> dict[Path, list[int]]:
    starts: dict[Path, list[int]] = defaultdict(list)
    for stack in plan.stacks:
        starts[stack.job.folder] += [stack.start] * len(stack.seeds)
    return starts


def _count(configuration: Configuration, starts: list[int]) -> list[int]:
    trained, fresh = starts.count(configuration.job.settings.budget), starts.count(0)
    done = len(configuration.request.seeds) - len(starts)
    return [done, trained, len(starts) - trained - fresh, fresh]
