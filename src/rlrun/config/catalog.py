"""The YAML files on offer. Light on imports, so that `rlrun list` answers at once."""

from collections.abc import Sequence
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent.parent / "conf"

GROUPS = ("algo", "env", "reward_norm", "obs_norm")


def options(group: str, user_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """Each option of a group with its file. The user's file wins over a shipped one."""
    folders = [CONF_DIR, *reversed(user_dirs)]
    found = {file.stem: file for folder in folders for file in (folder / group).glob("*.yaml")}
    return {name: found[name] for name in sorted(found, key=str.lower) if not name.startswith("_")}


def description(file: Path) -> str:
    """The comment that opens the file."""
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        if not line.startswith("# @"):
            return line.removeprefix("#").strip() if line.startswith("#") else ""
    return ""
