"""The folder of one configuration, which holds a folder for each seed."""

import functools
import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from rlrun.base.errors import InputError
from rlrun.store.files import DamagedFileError, write_text
from rlrun.store.records import Identity, SequentialRecord, SequentialVerdict
from rlrun.store.run import RunFolder
from rlrun.store.sweep import SweepFolder

_SEED_FOLDER = re.compile(r"seed-(0|[1-9]\d*)")
_UNSAFE_IN_A_NAME = re.compile(r"[^A-Za-z0-9._=,+-]+")
_LONGEST_LABEL = 60


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def identity_hash(identity: Identity) -> str:
    return short_hash(identity.model_dump(exclude={"format"}))


def safe_name(text: str) -> str:
    return _UNSAFE_IN_A_NAME.sub("_", text)


class ConfigurationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def locate(
        cls, output_dir: Path, env_id: str, label: str, identity: Identity
    ) -> "ConfigurationFolder":
        """The folder with this identity, under whichever label it was first given."""
        parent, suffix = output_dir / safe_name(env_id), identity_hash(identity)
        name = f"{safe_name(label)[:_LONGEST_LABEL]}-{suffix}"
        return cls(parent / _names_by_hash(*_listing_key(parent)).get(suffix, name))

    def command(self, name: str) -> str:
        return shlex.join(["rlrun", name, str(self.path)])

    def exists(self) -> bool:
        return (self.path / "identity.json").exists()

    def create(self, settings: dict[str, Any], identity: Identity) -> None:
        """Make the folder, or add to its seeds and bring its other settings up to date."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):
            earlier = self.seeds() if self.exists() else []
            settings = settings | {"seeds": sorted({*earlier, *settings["seeds"]})}
            text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
            write_text(self.path / "config.yaml", text)
            if not self.exists():
                identity.write(self.path / "identity.json")

    def read_settings(self) -> dict[str, Any]:
        """config.yaml as plain data. Nothing in it is interpolated or imported."""
        path = self.path / "config.yaml"
        try:
            settings = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except (OSError, yaml.YAMLError) as error:
            raise DamagedFileError(path, error) from error
        seeds = settings.get("seeds") if isinstance(settings, dict) else None
        if not (isinstance(seeds, list) and all(isinstance(seed, int) for seed in seeds)):
            raise DamagedFileError(path, "it does not hold a run's settings")
        return dict(settings)

    def read_identity(self) -> Identity:
        return Identity.read(self.path / "identity.json")

    def seeds(self) -> list[int]:
        """Every seed that was asked for or has a folder, whether or not it has started."""
        found = [_SEED_FOLDER.fullmatch(each.name) for each in self.path.iterdir()]
        return sorted({*self.read_settings()["seeds"], *(int(each[1]) for each in found if each)})

    def run(self, seed: int) -> RunFolder:
        return RunFolder(self.path / f"seed-{seed}")

    def newest_sibling(self, settings_hash: str) -> tuple[str, Identity] | None:
        """The name and identity of the latest configuration of this env with these settings."""
        return _newest_by_settings(*_listing_key(self.path.parent)).get(settings_hash)

    def read_verdicts(self) -> list[SequentialVerdict]:
        path = self.path / "sequential.json"
        return SequentialRecord.read(path).verdicts if path.exists() else []

    def write_verdicts(self, verdicts: Sequence[SequentialVerdict]) -> None:
        """Add these, in the place of any earlier ones of the same test."""
        with FileLock(self.path / ".lock"):
            latest = {
                (frozenset(each.pair), each.measure, each.looks, each.comparisons): each
                for each in (*self.read_verdicts(), *verdicts)
            }
            SequentialRecord(verdicts=[*latest.values()]).write(self.path / "sequential.json")


def _listing_key(parent: Path) -> tuple[Path, int, int]:
    """Changes when a folder is added, so that a large sweep lists its neighbours only once."""
    found = parent.stat() if parent.is_dir() else None
    return parent.absolute(), found.st_mtime_ns if found else 0, found.st_nlink if found else 0


@functools.lru_cache(64)
def _names_by_hash(parent: Path, *_: int) -> dict[str, str]:
    names = sorted((each.name for each in parent.glob("*-*")), reverse=True)
    return {name.rpartition("-")[2]: name for name in names}


@functools.lru_cache(64)
def _newest_by_settings(parent: Path, *_: int) -> dict[str, tuple[str, Identity]]:
    newest = {}
    for path in sorted(parent.glob("*/identity.json"), key=os.path.getmtime):
        with suppress(DamagedFileError):
            identity = Identity.read(path)
            newest[identity.settings] = (path.parent.name, identity)
    return newest


Found = tuple[ConfigurationFolder, list[int] | None]


def find_configurations(path: Path) -> list[Found]:
    """The configurations at or below `path`. A seed's or a sweep's folder names the seeds too."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    if SweepFolder(path).exists():
        jobs = SweepFolder(path).read()
        return [(ConfigurationFolder(Path(each.folder)), each.seeds) for each in jobs]
    resolved = path.resolve()
    seed = _SEED_FOLDER.fullmatch(resolved.name)
    if seed and ConfigurationFolder(resolved.parent).exists():
        parent = path.parent if path.name == resolved.name else resolved.parent
        return [(ConfigurationFolder(parent), [int(seed[1])])]
    return [(folder, None) for folder in _walk(path)]


def stored_runs(path: Path) -> list[tuple[ConfigurationFolder, list[int]]]:
    found = find_configurations(path)
    if not found:
        raise InputError(f"there are no runs in {path}.")
    return [(folder, only or folder.seeds()) for folder, only in found]


def _walk(path: Path) -> Iterator[ConfigurationFolder]:
    for folder, children, files in os.walk(path):
        children.sort()
        if "identity.json" in files and "config.yaml" in files:
            children.clear()
            yield ConfigurationFolder(Path(folder))
        elif SweepFolder.RECORD in files:  # a search's trials must not pass for fresh seeds
            children.clear()
