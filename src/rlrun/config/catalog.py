"""The YAML files on offer. Light on imports, so that `rlrun list` answers at once."""

from collections.abc import Sequence
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries conf/ and sweeps/ inside the package; a checkout has them at the top.
_TOP = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent.parent
CONF_DIR, SWEEPS_DIR = _TOP / "conf", _TOP / "sweeps"

GROUPS = ("algo", "env", "reward_norm", "obs_norm", "wandb")


def options(group: str, user_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """Each option of a group with its file. The user's file wins over a shipped one."""
    folders = [CONF_DIR, *reversed(user_dirs)]
    found = {file.stem: file for folder in folders for file in (folder / group).glob("*.yaml")}
    return {name: found[name] for name in sorted(found, key=str.lower) if not name.startswith("_")}


def sweep_files(user_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """Sweep files by name. Those in the working folder's sweeps/ win over all others."""
    folders = [SWEEPS_DIR, *(each / "sweeps" for each in reversed(user_dirs)), Path("sweeps")]
    files = [file for each in folders for end in ("yml", "yaml") for file in each.glob(f"*.{end}")]
    return dict(sorted({file.stem: file for file in files}.items()))


def description(file: Path) -> str:
    """The comment that opens the file."""
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        if not line.startswith("# @"):
            return line.removeprefix("#").strip() if line.startswith("#") else ""
    return ""
