"""The launcher that Hydra's `hydra/launcher` group chooses."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.config.composition import Composer
from rlrun.study.launching import Launcher, LocalLauncher

_LOCAL = "rlrun.study.launching.LocalLauncher"
_SUBMITIT = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"
_CLUSTERS = {f"{_SUBMITIT}.SlurmLauncher": "slurm", f"{_SUBMITIT}.LocalLauncher": "local"}
_REQUEUES_AT_THE_TIME_LIMIT = 100  # the plugin's 0 would leave a long run unfinished


def choose_launcher(composer: Composer, words: Sequence[str], output_dir: str) -> Launcher:
    if not words:
        return LocalLauncher()
    for word in words:
        if not word.lstrip("+~").startswith(("hydra/launcher=", "hydra.launcher.")):
            raise InputError(
                f"{word.partition('=')[0]} has no effect: rlrun writes to output_dir. Of Hydra's "
                "own settings it takes hydra/launcher and hydra.launcher.*."
            )
        if "launcher=submitit_" in word and not importlib.util.find_spec("submitit"):
            raise InputError(f"{word} needs the cluster extra: pip install hydra-submitit-launcher")
    parameters = composer.launcher(words)
    target = parameters.pop("_target_")
    if target == _LOCAL:
        return LocalLauncher()
    if target not in _CLUSTERS:
        raise InputError(
            "that launcher cannot stack seeds. Choose hydra/launcher=stacked (the default, which "
            "uses every core), submitit_slurm or submitit_local."
        )
    from rlrun.study.cluster import ClusterLauncher

    if not any("launcher.submitit_folder=" in word for word in words):
        parameters["submitit_folder"] = Path(output_dir).expanduser() / ".submitit" / "%j"
    if not any("launcher.max_num_timeout=" in word for word in words):
        parameters["max_num_timeout"] = (
            parameters.get("max_num_timeout") or _REQUEUES_AT_THE_TIME_LIMIT
        )
    return ClusterLauncher(_CLUSTERS[target], parameters)
