"""Composing settings with Hydra: algorithm, family overlay, env overlay, command line."""

import functools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.base.errors import InputError, suggest
from rlrun.config.catalog import CONF_DIR, GROUPS, options
from rlrun.envs.making import family_of, find_spec


@dataclass(frozen=True)
class Composed:
    values: dict[str, Any]
    defaults: dict[str, Any]  # the same algorithm and env, with nothing else overridden
    overlays: list[str]
    hydra_overrides: list[str]


class Composer:
    def __init__(self, user_dirs: Sequence[Path] = (), config_name: str = "config") -> None:
        self.user_dirs, self.config_name = [each.resolve() for each in user_dirs], config_name
        search_path = create_config_search_path(str(CONF_DIR))
        for folder in self.user_dirs:
            if not folder.is_dir():
                raise InputError(f"the config folder {folder} does not exist.")
            for misnamed in (
                file for group in (*GROUPS, "tuned") for file in (folder / group).rglob("*.yml")
            ):
                raise InputError(f"Hydra reads only .yaml files: rename {misnamed}.")
            search_path.prepend(
                "command-line", f"file://{folder}", SearchPathQuery(provider="main")
            )
        GlobalHydra.instance().clear()
        self.hydra = Hydra.create_main_hydra2("rlrun", search_path)
        self._load = functools.cache(self._load_uncached)

    def compose(self, overrides: Sequence[Override]) -> Composed:
        choices: list[str] = []  # of algorithm and env, which decide the overlays
        rest: list[str] = []
        for override in overrides:
            decides = override.key_or_group in ("algo", "env", "env.id", "algo.base", "overlays")
            (choices if decides else rest).extend(self._rewrite(override))
        # A group of the user's own may choose the algorithm or the env too.
        rest_groups = [word for word in rest if not word.startswith(("++", "~"))]
        overlays = self._overlays(self._load(*choices, *rest_groups))
        if overlays:
            choices.insert(0, f"tuned@_global_=[{','.join(map(repr, overlays))}]")
        words = [*choices, *rest]
        if overlays:
            words = [*choices, *self._restated_groups(choices, rest_groups), *rest]
        return Composed(self._load(*words), self._load(*choices), overlays, words)

    def _restated_groups(self, choices: list[str], groups: list[str]) -> Iterator[str]:
        """Repeat the values of each normaliser that the user chose, so that they beat overlays."""
        for word in groups:
            group = word.partition("=")[0]
            if group in ("obs_norm", "reward_norm"):
                for key, value in self._load(*choices[1:], word)[group].items():
                    yield f"++{group}.{key}={json.dumps(value)}"

    def _rewrite(self, override: Override) -> list[str]:
        key = override.key_or_group
        if override.is_delete():
            return [str(override.input_line)]
        known = options(key, self.user_dirs) if key != "tuned" else {}
        if not known:
            # Hydra would refuse a new key, even under env.kwargs. The checks judge it later.
            return [f"++{key}={override.get_value_string()}"]
        value = str(override.value())
        by_lowercase = {name.lower(): name for name in known}
        name = value if value in known else by_lowercase.get(value.lower())
        is_own_group = not (CONF_DIR / key).is_dir()
        if name:
            return [f"{'+' if is_own_group and override.is_add() else ''}{key}={name}"]
        if key != "env":
            raise InputError(
                f"unknown {key} '{value}'.{suggest(value, known)} Choose from: {', '.join(known)}."
            )
        try:
            spec = find_spec(value)
        except InputError as error:
            hint = suggest(value, known) if ":" not in value and "-v" not in value else ""
            raise InputError(f"unknown env '{value}'.{hint}") if hint else error from None
        module = value.rpartition(":")[0]
        prefix = f"{module}:" if module and module.partition(".")[0] != "gymnasium" else ""
        file = spec.name if not prefix and family_of(spec) and spec.name in known else "_any"
        return [f"env={file}", f"++env.id='{prefix}{spec.id}'"]

    def _overlays(self, values: dict[str, Any]) -> list[str]:
        algo, env = values.get("algo"), values.get("env")
        if not (isinstance(algo, dict) and isinstance(env, dict) and "id" in env):
            return []  # the checks will say what is wrong
        if values.get("overlays") in (False, "off"):
            return []
        spec = find_spec(str(env["id"]))
        known = options(f"tuned/{algo.get('base')}", self.user_dirs)
        order = [str(name).lower() for name in (family_of(spec), spec.name, spec.id)]
        return [
            f"{algo['base']}/{name}" for each in order for name in known if name.lower() == each
        ]

    def _load_uncached(self, *words: str) -> dict[str, Any]:
        with explained():
            config = self.hydra.compose_config(
                self.config_name, list(words), RunMode.RUN, with_log_configuration=False
            )
            chosen = config.hydra.runtime.choices.get("algo")
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            values: Any = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
        if chosen and isinstance(values.get("algo"), dict):
            values["algo"] = {"name": chosen} | values["algo"]
        return dict(values)


@contextmanager
def explained() -> Iterator[None]:
    """Turn what Hydra raises about the user's files and overrides into one line."""
    try:
        yield
    except RecursionError as error:
        raise InputError(
            "a YAML file lists itself under defaults. To build on a shipped file, give yours "
            "another name."
        ) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
        text = f"{error} {error.__cause__ or ''}".partition("Config search path:")[0]
        raise InputError(" ".join(text.split())) from error
