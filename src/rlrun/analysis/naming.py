"""Naming each group by what sets it apart from the others."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rlrun.analysis.collecting import collect
from rlrun.analysis.runs import Setup
from rlrun.store.configuration import short_hash


def short_key(key: str) -> str:
    return key.removeprefix("algo.").removeprefix("env.kwargs.").removeprefix("env.")


def value_text(value: Any) -> str:
    """A value as it would be typed on the command line."""
    if isinstance(value, int) and value >= 10_000 and value % 1000 == 0:
        return f"{value // 10**6}M" if value % 10**6 == 0 else f"{value // 1000}k"
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{value_text(each)}' for key, each in value.items())}}}"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def differing_keys(facts: Sequence[dict[str, Any]]) -> list[str]:
    """The keys that do not have one value in all. To lack a key is to differ."""
    keys = dict.fromkeys(key for each in facts for key in each)
    return [key for key in keys if len({repr(each.get(key, ...)) for each in facts}) > 1]


def edited_modules(setups: Iterable[Setup]) -> list[str]:
    """The modules that these runs used in more than one version."""
    codes = {item for each in setups if each.identity for item in each.identity.code.items()}
    return sorted(name for name, count in Counter(name for name, _ in codes).items() if count > 1)


def name_setups(setups: Sequence[Setup]) -> list[str]:
    """Names are unique within a task, and the same from task to task where they can be."""
    own = [each for each in setups if each.identity]
    # A setting that is only tuned from task to task is left out, or no name would span tasks.
    keys_by_algo: dict[str, set[str]] = {}
    extras: dict[tuple[str, str], set[str]] = {}
    for (env, algo), siblings in collect(own, lambda each: (each.env, each.algo)).items():
        settings = _telling_keys([each.settings for each in siblings])
        keys_by_algo.setdefault(algo, set()).update(settings)
        everything = _telling_keys([each.facts() for each in siblings])
        extras[env, algo] = {*everything, *(["code"] if edited_modules(siblings) else [])}
    # An algorithm's name stands for its own settings, but not for its budget or its task's.
    task_keys = {
        env: {
            key
            for key in differing_keys([each.settings for each in rivals])
            if key == "steps" or key.startswith("env.")
        }
        for env, rivals in collect(own, lambda each: each.env).items()
    }
    show_algo = len({each.algo for each in setups}) > 1 or len(own) < len(setups)

    def name(setup: Setup) -> str:
        if not setup.identity:
            return setup.algo
        keys = keys_by_algo[setup.algo] | extras[setup.env, setup.algo] | task_keys[setup.env]
        facts = setup.facts() | {"code": short_hash(setup.identity.code)[:6]}
        parts = [f"{short_key(key)}={value_text(facts[key])}" for key in facts if key in keys]
        return " ".join([setup.algo, *parts] if show_algo or not parts else parts)

    return _made_unique(setups, [*map(name, setups)])


def _telling_keys(facts: Sequence[dict[str, Any]]) -> list[str]:
    """The differing keys, less the clip of a normaliser where it follows from the kind."""

    def follows_kind(key: str) -> bool:
        pairs = {(str(each.get(key.removesuffix(".clip"))), str(each.get(key))) for each in facts}
        return key.endswith("_norm.clip") and len(dict(pairs)) == len(pairs)

    return [key for key in differing_keys(facts) if not follows_kind(key)]


def _made_unique(setups: Sequence[Setup], names: list[str]) -> list[str]:
    alike = collect(range(len(names)), lambda at: (setups[at].env, names[at]))
    for indices in (each for each in alike.values() if len(each) > 1):
        origins = Counter(setups[at].origin for at in indices)
        for at in indices:
            if setups[at].origin != "rlrun":
                names[at] += f" ({setups[at].origin})"
            elif origins["rlrun"] > 1:
                names[at] += f" ({short_hash(setups[at].key())[:6]})"
    return names
