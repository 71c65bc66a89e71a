"""`rlrun key=value ...`: train what the command line asks for."""

import shlex
from collections.abc import Sequence

from rlrun.base.errors import InputError
from rlrun.config.app import answer_without_composing, parse_flags, show
from rlrun.config.study import read_study


def main(argv: Sequence[str]) -> int:
    flags, composer = parse_flags(argv)
    if answer_without_composing(flags, composer):
        return 0
    study = read_study(flags.overrides, flags.multirun, composer.user_dirs)
    if study.file.search or study.section("tune"):
        raise InputError("search and tune.* are for `rlrun tune`.")
    if study.section("auto_seeds") and not (study.has_auto_seeds or "sweep" in study.own):
        raise InputError("auto_seeds.* has no effect without seeds=auto.")
    if study.section("report") and not study.is_sweep:
        raise InputError("report.* has no effect without -m or a sweep.")

    # These bring in torch, which tab completion should not wait for.
    from rlrun.commands import caller
    from rlrun.commands.sweep import run_sweep
    from rlrun.config.checks import read_request
    from rlrun.config.jobs import JobBuilder
    from rlrun.study.execution import run_study

    if flags.cfg or flags.info:
        compositions = [composer.compose(each.overrides) for each in study.jobs]
        for each in compositions:
            read_request(each.values)
        for each in compositions:
            show(flags, composer, [*each.hydra_overrides, *study.words("hydra")])
        return 0
    command = shlex.join(["rlrun", *argv])
    builder = JobBuilder(composer, study, command)
    configurations = builder.build_all()
    if study.is_sweep or study.has_auto_seeds or flags.dry_run:
        return run_sweep(study, configurations, builder.launcher, command, flags.dry_run)
    folder, seeds = configurations[0].folder, configurations[0].request.seeds
    caller.tell(folder.path, [folder.run(seed).path for seed in seeds])
    return run_study(configurations, builder.launcher)
