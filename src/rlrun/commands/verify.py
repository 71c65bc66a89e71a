"""Train stored runs again in a temporary folder, and say whether the results are identical."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.base.settings import parse_count
from rlrun.commands.arguments import Parser


def main(argv: Sequence[str]) -> int:
    parser = Parser("verify", __doc__)
    parser.add_argument("folder", type=Path, help="a seed, a configuration, or any folder above")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as workers=4")
    parser.add_argument("--steps", metavar="N", help="compare only the first N steps")
    arguments = parser.parse_intermixed_args(argv)
    limit = None if arguments.steps is None else _positive_count(arguments.steps)

    from rlrun.config.stored import reopen
    from rlrun.store.configuration import stored_runs
    from rlrun.study.verification import verify

    command = shlex.join(["rlrun", "verify", *argv])
    configurations = [
        reopen(*each, arguments.overrides, command) for each in stored_runs(arguments.folder)
    ]
    compared = differing = 0
    for configuration in configurations:
        print(configuration.job.folder, flush=True)
        with tempfile.TemporaryDirectory(prefix="rlrun-verify-") as scratch:
            verdicts = verify(configuration, limit, Path(scratch))
        for verdict in verdicts:
            compared += verdict.compared
            if verdict.difference:
                differing += 1
                step, what = verdict.difference
                known = "; ".join(verdict.circumstances) or "nothing in versions, hardware or code"
                print(
                    f"  seed {verdict.seed}: first differs at step {step}: {what}\n"
                    f"    Changed: {known}."
                )
            elif verdict.compared:
                print(f"  seed {verdict.seed}: the same through step {verdict.steps}")
            else:
                print(f"  seed {verdict.seed}: nothing was logged by step {verdict.steps}")
    if not compared:
        raise InputError("there is nothing to compare: no episode or update was logged that early.")
    print(f"different: {differing} of {compared} runs" if differing else "identical")
    return 1 if differing else 0


def _positive_count(text: str) -> int:
    try:
        count = parse_count(text)
    except ValueError as error:
        raise InputError(f"--steps {text}: {error}.") from error
    if count < 1:
        raise InputError(f"--steps {text}: should be at least 1.")
    return count
