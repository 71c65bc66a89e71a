"""A study from its plan to its closing table."""

from collections.abc import Sequence

from rlrun.base.errors import InputError
from rlrun.study.planning import Configuration, Plan, is_settled, make_plan
from rlrun.study.pool import Pool
from rlrun.tracking.progress import Display
from rlrun.tracking.summary import print_results

EXIT_FAILED, EXIT_INTERRUPTED = 1, 130


def run_study(configurations: Sequence[Configuration]) -> int:
    """Do the work that is missing, print the results, and return the exit code."""
    plan = make_plan(configurations)
    for each in configurations:
        _create_folder(each)
    pool = run_plan(plan, announce=True)
    statuses, settled = set(), True
    for each in configurations:
        records = {seed: each.folder.run(seed).read_record() for seed in each.request.seeds}
        print_results(each.folder, records)
        statuses |= {record.status if record else None for record in records.values()}
        settled &= all(is_settled(record, each.job) for record in records.values())
    for problem in dict.fromkeys(pool.problems):
        Display.error(f"{problem}.")
    if pool.interrupted and not settled:
        print("Interrupted. The same command carries on from here.")
        return EXIT_INTERRUPTED
    return 0 if statuses == {"finished"} and settled else EXIT_FAILED


def run_plan(plan: Plan, announce: bool) -> Pool:
    work = {
        (stack.job.folder, seed): (stack.start, stack.job.stop_at or stack.job.settings.budget)
        for stack in plan.stacks
        for seed in stack.seeds
    }
    with Display(work) as display:
        if announce:
            for each in plan.configurations:
                starts = [
                    start for (folder, _), (start, _) in work.items() if folder == each.job.folder
                ]
                display.say(*_introduction(each, starts))
            if plan.stacks:
                sizes = ", ".join(sorted({str(len(stack.seeds)) for stack in plan.stacks}))
                display.say(
                    f"Workers: {plan.workers}. Stacks: {len(plan.stacks)}, of {sizes} seeds."
                )
        pool = Pool(plan, display)
        pool.run()
    return pool


def _introduction(configuration: Configuration, starts: list[int]) -> list[str]:
    request, budget = configuration.request, configuration.job.settings.budget
    counts = {
        "already done": len(request.seeds) - len(starts),
        "to evaluate": starts.count(budget),
        "to resume": sum(0 < start < budget for start in starts),
        "to start": starts.count(0),
    }
    seeds = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    heading = f"{request.algo.name} on {request.env.id} ({request.device}), {budget:,} steps."
    return [f"{heading} Seeds: {seeds}.", *(f"  {notice}" for notice in configuration.notices)]


def _create_folder(configuration: Configuration) -> None:
    # Overlays are already folded into these values, and where to run is not part of a result.
    stored = configuration.request.model_dump() | {
        "overlays": False,
        "workers": "auto",
        "memory_gb": "auto",
        "output_dir": "outputs",
    }
    try:
        configuration.folder.create(stored, configuration.identity)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}.") from error
