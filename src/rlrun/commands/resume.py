"""Carry on the unfinished runs in a folder, from the folder alone."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.commands.arguments import Parser


def main(argv: Sequence[str]) -> int:
    parser = Parser("resume", __doc__)
    parser.add_argument("folder", type=Path, help="a seed, a configuration, or any folder above")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="such as workers=4 or wandb=online"
    )
    parser.add_argument(
        "--accept-changes",
        action="store_true",
        help="carry on although code or versions have changed; run.json records it",
    )
    arguments = parser.parse_intermixed_args(argv)

    from rlrun.config.stored import reopen
    from rlrun.store.configuration import stored_runs
    from rlrun.study.execution import EXIT_FAILED, run_study
    from rlrun.study.launching import LocalLauncher

    command = shlex.join(["rlrun", "resume", *argv])
    configurations, exit_code = [], 0
    for folder, seeds in stored_runs(arguments.folder):
        records = {seed: folder.run(seed).read_record() for seed in seeds}
        statuses = {seed: record and record.status for seed, record in records.items()}
        unfinished = [seed for seed in seeds if statuses[seed] not in ("finished", "diverged")]
        if not unfinished:
            diverged = list(statuses.values()).count("diverged")
            print(
                f"{folder.path}: nothing to resume{f'; {diverged} diverged' if diverged else ''}."
            )
            exit_code = EXIT_FAILED if diverged else exit_code
            continue
        configuration = reopen(folder, seeds, arguments.overrides, command)
        changed = "; ".join(configuration.job.changes)
        if changed and not arguments.accept_changes:
            raise InputError(
                f"{folder.path} was made before a change of {changed}. "
                "Add --accept-changes to carry on all the same."
            )
        if changed:
            configuration.notices.append(f"Carrying on after a change of {changed}.")
        configurations.append(configuration)
    return (
        max(run_study(configurations, LocalLauncher()), exit_code) if configurations else exit_code
    )
