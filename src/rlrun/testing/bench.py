"""Training inside a test, from settings written as on the command line."""

import functools
from pathlib import Path
from typing import Any

from rlrun import cli
from rlrun.algos.agent import AlgoSettings
from rlrun.base.entry_points import allow_the_working_folder
from rlrun.config.checks import check_task, read_request
from rlrun.config.composition import Composer
from rlrun.config.overrides import parse
from rlrun.envs.stack import Episode
from rlrun.store.configuration import ConfigurationFolder
from rlrun.study.request import Request
from rlrun.testing.probes import Drift, env_setting
from rlrun.training.trainer import Trainer

_SMALL = {
    "num_envs": 2, "rollout_steps": 16, "minibatch_size": 12, "epochs": 2, "value_epochs": 2,
    "cg_steps": 4, "batch_size": 16, "warmup_steps": 20, "replay_size": 150, "update_period": 4,
    "target_period": 25, "policy.hidden": "[16,9]", "value.hidden": "[16,9]",
}  # fmt: skip


class Bench:
    def __init__(self, config_dir: Path | None = None) -> None:
        self._folders = [config_dir] if config_dir else []
        self.request = functools.cache(self._request)

    @functools.cached_property
    def composer(self) -> Composer:
        allow_the_working_folder()
        return Composer(self._folders)

    def _request(self, line: str) -> Request:
        words = [*line.split(), "device=cpu"]
        return read_request(self.composer.compose([parse(word) for word in words]).values)

    def defaults(self, algo: str) -> AlgoSettings:
        """An algorithm's settings on a task that has no overlay."""
        return self.request(f"algo={algo} {env_setting(Drift)}").algo

    def small(self, algo: str) -> str:
        """Settings that shrink an algorithm's networks and batches, so that it updates often."""
        usual = self.defaults(algo)
        wishes = _SMALL | {"backtracks": min(getattr(usual, "backtracks", 0), 4)}
        known = [f"algo.{key}={value}" for key, value in wishes.items() if has_setting(usual, key)]
        return " ".join([f"algo={algo}", *known])

    def trainer(self, line: str, seeds: tuple[int, ...] = (0,), begin: bool = True) -> Trainer:
        request = self.request(line)
        trainer = Trainer(request.training(), check_task(request), tuple(seeds))
        for index in range(len(seeds) if begin else 0):
            trainer.begin(index)
        return trainer

    def train(self, line: str, output_dir: Path, expect: int = 0) -> Path:
        """Run the command with real workers, and return the one configuration's folder."""
        flags = [f"--config-dir={each}" for each in self._folders]
        exit_code = cli.main([*line.split(), *flags, "device=cpu", f"output_dir={output_dir}"])
        if exit_code != expect:
            raise AssertionError(f"`rlrun {line}` exited with {exit_code}, not {expect}")
        (folder,) = Path(output_dir).glob("*/*")
        return folder


def has_setting(settings: Any, key: str) -> bool:
    name, _, rest = key.partition(".")
    is_field = name in getattr(type(settings), "model_fields", ())
    return is_field and (not rest or has_setting(getattr(settings, name), rest))


def advance(trainer: Trainer, steps: int) -> list[tuple[int, Episode]]:
    """Train up to `steps`, and return each ended episode with its step."""
    ended = []
    while trainer.steps < steps:
        ended += [(trainer.steps, episode) for episode in trainer.step()]
    return ended


def outcome(folder: Path, seed: int) -> list[Any]:
    """All of a finished run that must repeat to the bit."""
    run = ConfigurationFolder(folder).run(seed)
    record = run.read_record()
    metrics = [line.split(b",") for line in run.metrics.path.read_bytes().splitlines()]
    clock = metrics[0].index(b"seconds")
    return [
        record and record.weights_sha256,
        run.episodes.path.read_bytes(),
        (run.path / "policy.npz").read_bytes(),
        [row[:clock] + row[clock + 1 :] for row in metrics],
    ]
