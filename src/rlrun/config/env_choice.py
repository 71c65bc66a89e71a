"""What `env=` may name besides a YAML file: a Gymnasium id, or a class as `module:Class`."""

from collections.abc import Collection, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlrun.base.entry_points import import_module, load_entry_point
from rlrun.base.errors import InputError, suggest
from rlrun.config.catalog import NO_ENV_FILE, misplaced
from rlrun.envs.making import family_of, find_spec, spec_of
from rlrun.envs.settings import EnvSettings


def choose_env(value: str, files: Collection[str]) -> list[str]:
    """Hydra's overrides for a value of `env` that is not the name of one of `files`."""
    if value == NO_ENV_FILE:
        return [f"env={NO_ENV_FILE}"]
    module, _, name = value.rpartition(":")
    if _names_a_class(value):
        return [f"env={NO_ENV_FILE}", f"++env.id='{name}'", f"++env.entry_point='{value}'"]
    try:
        spec = find_spec(value)
    except InputError as error:
        if module and "-v" not in name:
            load_entry_point(value, f"env={value}")
        is_a_name = not module and "-v" not in value
        hint = misplaced("env", value) or (suggest(value, files) if is_a_name else "")
        raise InputError(f"unknown env '{value}'.{hint}") if hint else error from None
    prefix = f"{module}:" if module and module.partition(".")[0] != "gymnasium" else ""
    # ALE/Blackjack-v5 is not the task of Blackjack.yaml.
    is_shipped = not (prefix or spec.namespace) and family_of(spec)
    file = spec.name if is_shipped and spec.name in files else NO_ENV_FILE
    return [f"env={file}", f"++env.id='{prefix}{spec.id}'"]


def _names_a_class(value: str) -> bool:
    """An id that the user has registered comes first, since it may bring a time limit."""
    module, _, name = value.rpartition(":")
    if not (module and callable(getattr(import_module(module, f"env={value}"), name, None))):
        return False
    try:
        return family_of(find_spec(value)) is not None
    except InputError:
        return True


def checked_spec(env: Mapping[str, Any]) -> EnvSpec:
    """The spec for the `id` and `entry_point` among these settings, which may be unchecked."""
    env_id, entry_point = str(env["id"]), env.get("entry_point")
    if entry_point is None:
        if _names_a_class(env_id) and env_id.rpartition(":")[2] not in gym.registry:
            raise InputError(f"{env_id} is a class, not an id: write entry_point: {env_id}.")
        return find_spec(env_id)
    load_entry_point(str(entry_point), f"env.entry_point={entry_point}")
    # Reports would pool the two, and the registered time limit would be lost without a word.
    if ":" in env_id or env_id in gym.registry:
        raise InputError(
            f"env.id={env_id} is a Gymnasium id. Leave out either it or env.entry_point, or give "
            "the task an id of its own."
        )
    try:
        return spec_of(EnvSettings.model_construct(id=env_id, entry_point=str(entry_point)))
    except gym.error.Error as error:
        raise InputError(
            f"'{env_id}' cannot name an env: use letters, digits, dots, dashes and underscores."
        ) from error
