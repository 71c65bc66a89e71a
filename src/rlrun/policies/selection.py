"""Which stored runs a path stands for. Only data files are read."""

from pathlib import Path
from typing import NamedTuple

from rlrun.base.errors import InputError
from rlrun.store.configuration import ConfigurationFolder, stored_runs
from rlrun.store.records import RunRecord

Records = dict[int, RunRecord | None]


class Choice(NamedTuple):
    folder: ConfigurationFolder
    seed: int
    reason: str  # why this seed; empty if it was the only one

    @property
    def stem(self) -> str:
        """A name for files that are made from this run."""
        path = self.folder.path.resolve()
        return f"{path.parent.name}-{path.name}-seed-{self.seed}"

    def __str__(self) -> str:
        return ", ".join(filter(None, [str(self.folder.run(self.seed).path), self.reason]))


def has_policy(record: RunRecord | None) -> bool:
    return bool(record and record.weights_sha256)


def state_of(record: RunRecord | None) -> str:
    if record and record.failure:
        return f"{record.status} at step {record.failure.step}: {record.failure.cause}"
    return f"unfinished at step {record.steps}" if record else "not started"


def find_runs(path: Path) -> list[tuple[ConfigurationFolder, Records]]:
    """Every run at or below `path`, of which at least one has a final policy."""
    path = path.expanduser()
    if path.name == "policy.npz" and path.is_file():
        path = path.parent
    found = [
        (folder, {seed: folder.run(seed).read_record() for seed in seeds})
        for folder, seeds in stored_runs(path)
    ]
    runs = [each for _, records in found for each in records.items()]
    if not any(has_policy(record) for _, record in runs):
        states = "".join(f" Seed {seed}: {state_of(record)}." for seed, record in runs[:1])
        raise InputError(f"no run in {path} has trained to the end, so there is no policy.{states}")
    return found


def choose_run(path: Path) -> Choice:
    """The seed that `path` names, or else the median seed of its one configuration."""
    (folder, records), *others = find_runs(path)
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} configurations. Name one, such as {folder.path}; "
            "rlrun status lists them."
        )
    usable = {seed: record for seed, record in records.items() if record and has_policy(record)}
    ranked = sorted((each.score, seed) for seed, each in usable.items() if each.score is not None)
    if len(records) == 1:
        return Choice(folder, min(usable), "")
    if not ranked:
        return Choice(folder, min(usable), "the first seed, as none has a final evaluation")
    reason = f"the median of {len(records)} seeds"
    if len(ranked) < len(records):
        reason = f"the median of the seeds that have a score, {len(ranked)} of {len(records)}"
    return Choice(folder, ranked[(len(ranked) - 1) // 2][1], reason)
