"""Search for better settings, then test the best against the defaults on fresh seeds."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rlrun.commands.arguments import Parser


def main(argv: Sequence[str]) -> int:
    parser = Parser("tune", __doc__)
    parser.add_argument("sweep", metavar="NAME", help="a file in sweeps/ with a search, or a path")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="such as env=Hopper or tune.trials=50"
    )
    parser.add_argument("--config-dir", "-cd", type=Path, help="a folder with your own YAML files")
    parser.add_argument("--dry-run", action="store_true", help="check everything, and stop")
    arguments = parser.parse_intermixed_args(argv)
    words = [arguments.sweep, *arguments.overrides]
    if not any(word.startswith("sweep=") for word in words):
        words[0] = f"sweep={words[0]}"

    from rlrun.commands.tuner import Tuner

    tuner = Tuner(words, arguments.config_dir, shlex.join(["rlrun", "tune", *argv]))
    return 0 if arguments.dry_run else tuner.run()
