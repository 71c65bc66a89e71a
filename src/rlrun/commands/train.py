"""`rlrun key=value ...`: train what the command line asks for."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rlrun.config.app import answer_without_composing, parse_flags, show
from rlrun.config.overrides import expand


def main(argv: Sequence[str]) -> int:
    flags, composer = parse_flags(argv)
    if answer_without_composing(flags, composer):
        return 0
    compositions = [composer.compose(each) for each in expand(flags.overrides, flags.multirun)]

    # These bring in torch, which tab completion should not wait for.
    from rlrun.config.checks import check_task, label, read_request
    from rlrun.study.execution import run_study
    from rlrun.study.planning import Configuration, configure, explain_fresh_folder

    requests = [read_request(each.values) for each in compositions]
    if flags.cfg or flags.info:
        for each in compositions:
            show(flags, composer, each.hydra_overrides)
        return 0

    command = shlex.join(["rlrun", *argv])
    configurations: dict[Path, Configuration] = {}
    for composed, request in zip(compositions, requests, strict=True):
        name = label(request, composed.defaults)
        configuration = configure(request, check_task(request), name, command)
        configuration.notices.append(f"Overlays: {', '.join(composed.overlays) or 'none'}.")
        explain_fresh_folder(configuration)
        configurations.setdefault(configuration.job.folder, configuration)
    return run_study(list(configurations.values()))
