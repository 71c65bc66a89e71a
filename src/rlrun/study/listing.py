"""The folder that lists a study's runs and holds its report."""

from collections.abc import Sequence
from pathlib import Path

from rlrun.store.configuration import safe_name, short_hash
from rlrun.store.records import SweepJob
from rlrun.store.sweep import SweepFolder
from rlrun.study.planning import Configuration

_LONGEST_NAME = 60


def sweep_folder(name: str, configurations: Sequence[Configuration], *more: object) -> SweepFolder:
    """The same jobs get the same folder. `more` is whatever else sets the study apart."""
    jobs = sorted((each.job.folder.name, each.request.seeds) for each in configurations)
    output_dir = Path(configurations[0].request.output_dir).expanduser()
    suffix = short_hash([jobs, *more])
    return SweepFolder(output_dir / "sweeps" / f"{safe_name(name)[:_LONGEST_NAME]}-{suffix}")


def record_sweep(
    folder: SweepFolder, configurations: Sequence[Configuration], command: str
) -> None:
    folder.write(
        command,
        [
            SweepJob(folder=str(each.job.folder), seeds=[*each.request.seeds], variant=each.variant)
            for each in configurations
        ],
    )
