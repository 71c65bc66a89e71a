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
from rlrun.config.catalog import CONF_DIR, GROUPS, options
from rlrun.config.overrides import as_word, parse
from rlrun.envs.making import family_of, find_spec

_DECIDE_OVERLAYS = ("algo", "env", "env.id", "algo.base", "overlays")
_SMALL_GROUPS = ("obs_norm", "reward_norm", "wandb")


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
        self._options = functools.cache(lambda group: options(group, self.user_dirs))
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
        return Composed(self._load(*words), self._load(*choices), overlays, words)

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
        # ALE/Blackjack-v5 is not the task of Blackjack.yaml.
        is_shipped = not prefix and not spec.namespace and family_of(spec)
        file = spec.name if is_shipped and spec.name in known else "_any"
        return [f"env={file}", f"++env.id='{prefix}{spec.id}'"]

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
        spec = find_spec(str(env["id"]))
        known = self._options(f"tuned/{algo.get('base')}")
        order = [str(name).lower() for name in (family_of(spec), spec.name, spec.id)]
        return [
            f"{algo['base']}/{name}" for each in order for name in known if name.lower() == each
        ]

    def _compose_with_hydra(self, config_name: str, *words: str) -> tuple[DictConfig, str | None]:
        """The job's settings, unresolved, and the algorithm that was chosen."""
        with explained():
            config = self.hydra.compose_config(config_name, list(words), RunMode.RUN)
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return job, config.hydra.runtime.choices.get("algo")

    @staticmethod
    def _resolve(config: DictConfig) -> Any:
        with explained():
            return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)

    def _load_uncached(self, *words: str) -> dict[str, Any]:
        # Hydra takes a tenth of a second to compose, so jobs that share files share that work.
        files = [word for word in words if not word.startswith("++")]
        config, chosen = self._compose(self.config_name, *files)
        config = copy.deepcopy(config)
        with explained():
            for override in (parse(word) for word in words if word.startswith("++")):
                OmegaConf.update(config, override.key_or_group, override.value(), force_add=True)
        values = self._resolve(config)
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
