"""Reading a sweep file as plain data. docs/sweeps.md describes the format."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.base.errors import InputError, suggest
from rlrun.base.settings import flatten
from rlrun.config.catalog import sweep_files

_SECTIONS = ("grid", "variants", "search")


@dataclass(frozen=True)
class SweepFile:
    name: str = "multirun"
    settings: dict[str, Any] = field(default_factory=dict)  # all keys are dotted
    grid: dict[str, list[Any]] = field(default_factory=dict)
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)
    search: dict[str, Any] = field(default_factory=dict)


def find_sweep(wanted: str, user_dirs: list[Path]) -> Path:
    known, path = sweep_files(user_dirs), Path(wanted).expanduser()
    if path.is_file():
        return path
    if found := known.get(wanted.removesuffix(".yaml")):
        return found
    raise InputError(
        f"sweep={wanted} is neither a file nor the name of one in sweeps/.{suggest(wanted, known)} "
        "See rlrun list sweep."
    )


def read_sweep(path: Path) -> SweepFile:
    try:
        with path.open("rb") as file:  # as bytes, so that PyYAML heeds a byte order mark
            content = OmegaConf.to_container(OmegaConf.load(file))
        return _interpret(path.stem, content)
    except (OSError, ValueError, RecursionError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"{path}: {' '.join(str(error).split()).removesuffix('.')}.") from error


def _interpret(name: str, content: Any) -> SweepFile:
    if not (isinstance(content, dict) and content):
        raise ValueError("it should hold settings, a grid or variants, each as `key: value`")
    if "program" in content and "parameters" in content:
        raise ValueError("this file is for wandb: run `wandb sweep` on it")
    grid, variants, search = (content.pop(key, None) or {} for key in _SECTIONS)
    for key, value in content.items():
        nearest = difflib.get_close_matches(str(key).lower(), _SECTIONS, n=1, cutoff=0.7)
        if nearest and isinstance(value, dict | list):
            raise ValueError(f"unknown section '{key}': it should be {nearest[0]}")
    axes = dict(flatten(_mapping(grid, "grid")))
    seeds = {key: axes.pop(key) for key in ("seed", "seeds") if key in axes}  # never an axis
    return SweepFile(
        name,
        dict(flatten(content)) | seeds,
        {key: value if isinstance(value, list) else [value] for key, value in axes.items()},
        _named(variants),
        _mapping(search, "search"),
    )


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} should hold `key: value` lines, not {value!r}")
    return value


def _named(variants: Any) -> dict[str, dict[str, Any]]:
    """Variants come as a mapping by name, or as a list in which each has a `name`."""
    if isinstance(variants, list):
        entries = [_mapping(each, "each variant") for each in variants]
        pairs = [(each.pop("name", None), each) for each in entries]
    else:
        pairs = list(_mapping(variants, "variants").items())
    named = {}
    for name, settings in pairs:
        if isinstance(name, bool):
            raise ValueError("YAML reads a variant's name as true or false: put it in quotes")
        if name is None or not str(name).strip() or str(name) in named:
            raise ValueError("each variant needs a name of its own")
        named[str(name)] = dict(
            flatten(_mapping(settings or {}, f"the variant {name}"), keep_empty=True)
        )
    return named
