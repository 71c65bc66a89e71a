"""The folder of one configuration, which holds a folder for each seed."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from rlrun.base.errors import InputError
from rlrun.store.files import DamagedFileError, write_text
from rlrun.store.records import Identity
from rlrun.store.run import RunFolder

_SEED_FOLDER = re.compile(r"seed-(0|[1-9]\d*)")
_UNSAFE_IN_A_NAME = re.compile(r"[^A-Za-z0-9._=,+-]+")
_LONGEST_LABEL = 60


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


class ConfigurationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def locate(
        cls, output_dir: Path, env_id: str, label: str, identity: Identity
    ) -> "ConfigurationFolder":
        """The folder with this identity, under whichever label it was first given."""
        parent = output_dir / _UNSAFE_IN_A_NAME.sub("_", env_id)
        suffix = short_hash(identity.model_dump(exclude={"format"}))
        name = f"{_UNSAFE_IN_A_NAME.sub('_', label)[:_LONGEST_LABEL]}-{suffix}"
        return cls(min(parent.glob(f"*-{suffix}"), default=parent / name))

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

    def siblings(self) -> list["ConfigurationFolder"]:
        """The other configurations of the same env, newest first."""
        found = sorted(self.path.parent.glob("*/identity.json"), key=os.path.getmtime, reverse=True)
        return [ConfigurationFolder(each.parent) for each in found if each.parent != self.path]


def find_configurations(path: Path) -> list[tuple[ConfigurationFolder, int | None]]:
    """The configurations at or below `path`. If it is one seed's folder, that seed comes too."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    resolved = path.resolve()
    seed = _SEED_FOLDER.fullmatch(resolved.name)
    if seed and ConfigurationFolder(resolved.parent).exists():
        parent = path.parent if path.name == resolved.name else resolved.parent
        return [(ConfigurationFolder(parent), int(seed[1]))]
    return [(folder, None) for folder in _walk(path)]


def _walk(path: Path) -> Iterator[ConfigurationFolder]:
    for folder, children, files in os.walk(path):
        children.sort()
        if "identity.json" in files and "config.yaml" in files:
            children.clear()
            yield ConfigurationFolder(Path(folder))
