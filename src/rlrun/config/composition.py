"""Composing settings with Hydra: algorithm, family overlay, env overlay, command line."""

import copy
import functools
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
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.base.errors import InputError, suggest
from rlrun.config.catalog import (
    CONF_DIR,
    GROUPS,
    LOCAL_DIR,
    config_folder,
    misplaced,
    options,
    passed_over,
)
from rlrun.config.env_choice import checked_spec, choose_env
from rlrun.config.overrides import as_word, parse
from rlrun.envs.making import family_of

_DECIDE_OVERLAYS = ("algo", "env", "env.id", "env.entry_point", "algo.base", "overlays")
_SMALL_GROUPS = ("obs_norm", "reward_norm", "wandb")


@dataclass(frozen=True)
class Composed:
    values: dict[str, Any]
    defaults: dict[str, Any]  # the same algorithm and env, with nothing else overridden
    overlays: list[str]
    hydra_overrides: list[str]
    notices: list[str]


class Composer:
    def __init__(self, user_dirs: Sequence[str | Path] = (), config_name: str = "config") -> None:
        self.user_dirs, self.config_name = [*map(config_folder, user_dirs)], config_name
        search_path = create_config_search_path(str(CONF_DIR))
        for folder in self.user_dirs:
            for misnamed in (
                file for group in (*GROUPS, "tuned") for file in (folder / group).rglob("*.yml")
            ):
                raise InputError(f"Hydra reads only .yaml files: rename {misnamed}.")
            search_path.prepend(
                "command-line", f"file://{folder}", SearchPathQuery(provider="main")
            )
        if LOCAL_DIR.is_dir():
            last = SearchPathQuery(provider="schema")
            search_path.prepend("working folder", f"file://{LOCAL_DIR.resolve()}", last)
        GlobalHydra.instance().clear()
        self.hydra = Hydra.create_main_hydra2("rlrun", search_path)
        self._options = functools.cache(lambda group: options(group, self.user_dirs))
        self._passed_over = functools.cache(
            functools.partial(passed_over, user_dirs=self.user_dirs)
        )
        self._compose = functools.cache(self._compose_with_hydra)
        self._load = functools.lru_cache(1024)(self._load_uncached)
        self._sections: dict[tuple[str, ...], Any] = {}

    def compose(self, overrides: Sequence[Override]) -> Composed:
        choices: list[str] = []  # of algorithm and env, which decide the overlays
        groups: list[str] = []  # the user's own, which may choose the algorithm or the env too
        restated: list[str] = []
        values: list[str] = []
        for override in overrides:
            key, words = override.key_or_group, self._rewrite(override)
            if key in _DECIDE_OVERLAYS:
                choices += words
            elif words[0].startswith(("++", "~")):
                values += words
            else:
                restated += self._restate(words[0]) if key in _SMALL_GROUPS else []
                groups += [] if self._is_shipped(words[0]) else words
        overlays = self._overlays([*choices, *groups])
        if overlays:
            choices.insert(0, f"tuned@_global_=[{','.join(map(repr, overlays))}]")
        words = [*choices, *groups, *restated, *values]
        chosen = self._compose(self.config_name, *_choosing_files(words))[1]
        files = [*chosen.items(), *(f"tuned/{each}".rsplit("/", 1) for each in overlays)]
        notices = [notice for file in files if (notice := self._passed_over(*file))]
        return Composed(self._load(*words), self._load(*choices), overlays, words, notices)

    def launcher(self, words: Sequence[str]) -> dict[str, Any]:
        """The node hydra.launcher, as these overrides of it leave it."""
        with explained():
            config = self.hydra.compose_config("config", list(words), RunMode.RUN)
            node: Any = OmegaConf.to_container(config.hydra.launcher, resolve=True)
        return dict(node)

    def _is_shipped(self, word: str) -> bool:
        group, _, name = word.partition("=")
        return group in _SMALL_GROUPS and self._options(group)[name].is_relative_to(CONF_DIR)

    def _restate(self, word: str) -> list[str]:
        """A chosen group's values as overrides, so that they beat the overlays."""
        group = word.partition("=")[0]
        chosen = self._resolve(self._compose("config", word)[0][group])
        return [f"++{as_word(f'{group}.{key}', value)}" for key, value in chosen.items()]

    def _rewrite(self, override: Override) -> list[str]:
        key = override.key_or_group
        if override.is_delete():
            return [str(override.input_line)]
        known = self._options(key) if key != "tuned" else {}
        if not known:
            # Hydra would refuse a new key, even under env.kwargs. The checks judge it later.
            return [f"++{key}={override.get_value_string()}"]
        # YAML reads a bare `off` as false.
        value = "off" if override.value() is False else str(override.value())
        by_lowercase = {name.lower(): name for name in known}
        name = value if value in known else by_lowercase.get(value.lower())
        is_own_group = not (CONF_DIR / key).is_dir()
        if name:
            return [f"{'+' if is_own_group and override.is_add() else ''}{key}={name}"]
        if key == "env":
            return choose_env(value, known)
        if key == "algo" and ":" in value:
            raise InputError(
                f"algo takes the name of a YAML file. Write {LOCAL_DIR}/algo/NAME.yaml, with "
                f"`agent: {value}` in it."
            )
        hint = misplaced(key, value) or f"{suggest(value, known)} Choose from: {', '.join(known)}."
        raise InputError(f"unknown {key} '{value}'.{hint}")

    def _overlays(self, words: list[str]) -> list[str]:
        # A grid of algorithms and envs meets each of them many times.
        algo_key = ("algo", *(word for word in words if not word.startswith(("env=", "++env."))))
        env_key = ("env", *(word for word in words if not word.startswith(("algo=", "++algo."))))
        if not {algo_key, env_key} <= self._sections.keys():
            self._sections[algo_key] = self._sections[env_key] = self._load(*words)
        values = self._sections[algo_key]
        algo, env = values.get("algo"), self._sections[env_key].get("env")
        if not (isinstance(algo, dict) and isinstance(env, dict) and "id" in env):
            return []  # the checks will say what is wrong
        if values.get("overlays") in (False, "off"):
            return []
        spec = checked_spec(env)
        known = self._options(f"tuned/{algo.get('base')}")
        order = [str(name).lower() for name in (family_of(spec), spec.name, spec.id)]
        return [
            f"{algo['base']}/{name}" for each in order for name in known if name.lower() == each
        ]

    def _compose_with_hydra(
        self, config_name: str, *words: str
    ) -> tuple[DictConfig, dict[str, str]]:
        """The job's settings, unresolved, and the file that was chosen in each group."""
        with explained():
            config = self.hydra.compose_config(config_name, list(words), RunMode.RUN)
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        choices = config.hydra.runtime.choices
        return job, {group: choices[group] for group in GROUPS if choices.get(group)}

    @staticmethod
    def _resolve(config: DictConfig) -> Any:
        with explained():
            return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)

    def _load_uncached(self, *words: str) -> dict[str, Any]:
        # Hydra takes a tenth of a second to compose, so jobs that share files share that work.
        config, chosen = self._compose(self.config_name, *_choosing_files(words))
        config = copy.deepcopy(config)
        with explained():
            for override in (parse(word) for word in words if word.startswith("++")):
                OmegaConf.update(config, override.key_or_group, override.value(), force_add=True)
        values = self._resolve(config)
        if "algo" in chosen and isinstance(values.get("algo"), dict):
            values["algo"] = {"name": chosen["algo"]} | values["algo"]
        if "env" in chosen and isinstance(env := values.get("env"), dict) and "entry_point" in env:
            values["env"] = {"id": chosen["env"]} | env
        return dict(values)


def _choosing_files(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.startswith("++")]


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
