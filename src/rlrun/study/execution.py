"""A study from its plan to its exit code."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from rlrun.base.errors import InputError
from rlrun.study.launching import Launcher
from rlrun.study.overview import introduce
from rlrun.study.planning import Configuration, Plan, is_settled
from rlrun.tracking.mirror import Mirror, Target
from rlrun.tracking.progress import Display
from rlrun.tracking.summary import print_results

EXIT_FAILED, EXIT_INTERRUPTED = 1, 130


def run_study(configurations: Sequence[Configuration], launcher: Launcher) -> int:
    """Do the work that is missing, print each seed's result, and return the exit code."""
    exit_code = execute(configurations, launcher, introduce)
    for each in configurations:
        print_results(each.folder, each.records())
    if len(configurations) == 1 and configurations[0].request.wandb.mode_in_force != "online":
        print(f"To send them to wandb: {configurations[0].folder.command('sync')}")
    return exit_code


def execute(
    configurations: Sequence[Configuration], launcher: Launcher, announce: Callable[[Plan], None]
) -> int:
    """Do the work that is missing, and return the exit code."""
    plan = launcher.plan(configurations)
    with mirror_of(configurations) as mirror:
        for each in configurations:
            _create_folder(each)
        announce(plan)
        sys.stdout.flush()
        with Display(plan.work()) as display:
            outcome = launcher.launch(plan, display, mirror)
        mirror.hurry = outcome.interrupted
    if mirror.summary:
        print(mirror.summary)
    if not mirror.complete:
        print("The results are safe here. `rlrun sync` sends what wandb lacks.")
    for problem in dict.fromkeys(outcome.problems):
        Display.error(f"{problem}.")
    records = [(record, each.job) for each in configurations for record in each.records().values()]
    if all(is_settled(*each) for each in records):
        return EXIT_FAILED if any(record and record.failure for record, _ in records) else 0
    if outcome.interrupted:
        print("Interrupted. The same command carries on from here.")
    return EXIT_INTERRUPTED if outcome.interrupted else EXIT_FAILED


def mirror_of(configurations: Sequence[Configuration]) -> Mirror:
    return Mirror(
        [
            Target(folder=each.job.folder, seeds=each.request.seeds, wandb=each.request.wandb)
            for each in configurations
        ]
    )


def _create_folder(configuration: Configuration) -> None:
    # Overlays are already folded into these values, and where to run is not part of a result.
    stored: dict[str, Any] = configuration.request.model_dump() | {
        "overlays": False,
        "workers": "auto",
        "memory_gb": "auto",
        "output_dir": "outputs",
    }
    wandb, folder = configuration.request.wandb, configuration.folder
    stored["wandb"] = wandb.as_stored()
    if (
        folder.exists()
        and wandb.mode == "off"
        and not (wandb.project or wandb.entity or wandb.tags)
    ):
        stored["wandb"] = folder.read_settings().get("wandb", stored["wandb"])  # for `rlrun sync`
    try:
        folder.create(stored, configuration.identity)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}.") from error
