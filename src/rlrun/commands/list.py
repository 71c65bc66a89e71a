"""List the algorithms, envs, normalisers and sweeps on offer."""

from collections.abc import Sequence
from pathlib import Path

from rlrun.commands.arguments import Parser
from rlrun.config.catalog import GROUPS, config_folder, description, options, sweep_files

_LISTS = (*GROUPS, "sweep")


def main(argv: Sequence[str]) -> int:
    parser = Parser("list", __doc__)
    parser.add_argument("group", nargs="?", choices=_LISTS)
    parser.add_argument("--config-dir", "-cd", type=Path, help="a folder with your own YAML files")
    arguments = parser.parse_args(argv)
    user_dirs = [config_folder(arguments.config_dir)] if arguments.config_dir else []
    for group in [arguments.group] if arguments.group else _LISTS:
        found = sweep_files(user_dirs) if group == "sweep" else options(group, user_dirs)
        width = max(map(len, found))
        print(f"{group}=")
        for name, file in found.items():
            print(f"  {name:{width}}  {description(file)}".rstrip())
        if group == "env":
            print("  ...or any Gymnasium id, such as Walker2d-v5, or a class, as my_package:MyEnv")
    return 0
