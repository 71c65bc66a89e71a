"""The YAML files on offer. Light on imports, so that `rlrun list` answers at once."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from rlrun.base.entry_points import import_module
from rlrun.base.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries conf/ and sweeps/ inside the package; a checkout has them at the top.
_TOP = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent.parent
CONF_DIR, SWEEPS_DIR = _TOP / "conf", _TOP / "sweeps"

# The working folder's conf/ may be another program's, so it adds names but replaces none.
LOCAL_DIR = Path("conf")

GROUPS = ("algo", "env", "reward_norm", "obs_norm", "wandb")
NO_ENV_FILE = "_any"  # stands in for an env that has no file of its own


def config_folder(given: str | Path) -> Path:
    """The folder of a --config-dir, which may lie in a package, as pkg://my_package.conf."""
    scheme, _, rest = str(given).partition(":/")  # a Path keeps only one of the slashes
    folder = Path(given).expanduser()
    if scheme == "pkg":
        package, *parts = re.split("[./]", rest.strip("/"))
        top = getattr(import_module(package, f"--config-dir {given}"), "__path__", [package])
        folder = Path(next(iter(top)), *parts)
    if not folder.is_dir():
        raise InputError(f"the config folder {folder.absolute()} does not exist.")
    return folder.resolve()


def options(group: str, user_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """Each option of a group with its file. A file in `user_dirs` wins over a shipped one."""
    folders = [CONF_DIR, *reversed(user_dirs)]
    found = {file.stem: file for folder in folders for file in (folder / group).glob("*.yaml")}
    taken = {name.lower() for name in found}
    found |= {file.stem: file for file in local_files(group) if file.stem.lower() not in taken}
    return {name: found[name] for name in sorted(found, key=str.lower) if not name.startswith("_")}


def local_files(group: str) -> list[Path]:
    is_read = group.partition("/")[0] in (*GROUPS, "tuned") and LOCAL_DIR.resolve() != CONF_DIR
    return sorted((LOCAL_DIR / group).glob("*.yaml")) if is_read else []


def passed_over(group: str, name: str, user_dirs: Sequence[Path]) -> str | None:
    """Words for a file in the working folder's conf/ that a shipped one hides, if they differ."""
    used = options(group, user_dirs).get(name)
    if used and used.is_relative_to(CONF_DIR):
        for file in local_files(group):
            if file.stem.lower() == name.lower() and file.read_bytes() != used.read_bytes():
                return (
                    f"{file} is not used, since rlrun has a file of that name. Rename yours, or "
                    f"add --config-dir {LOCAL_DIR}."
                )
    return None


def misplaced(group: str, wanted: str) -> str:
    """A hint, if a name that no file in reach has is that of a file nearby."""
    name = Path(wanted).stem if wanted.endswith((".yaml", ".yml")) else wanted
    folders = (Path(), Path(group), LOCAL_DIR, LOCAL_DIR / group, LOCAL_DIR / f"{group}s")
    nearby = [each / f"{name}.{end}" for each in folders for end in ("yaml", "yml")]
    if name == wanted and not any(map(os.path.isfile, nearby)):
        return ""
    return f" Keep the file as {LOCAL_DIR / group / name}.yaml, and write {group}={name}."


def sweep_files(user_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """Sweep files by name. Those in the working folder's sweeps/ win over all others."""
    given = [each / "sweeps" for each in reversed(user_dirs)]
    folders = [LOCAL_DIR / "sweeps", SWEEPS_DIR, *given, Path("sweeps")]
    files = [file for each in folders for end in ("yml", "yaml") for file in each.glob(f"*.{end}")]
    return dict(sorted({file.stem: file for file in files}.items()))


def description(file: Path) -> str:
    """The comment that opens the file."""
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        if not line.startswith("# @"):
            return line.removeprefix("#").strip() if line.startswith("#") else ""
    return ""
