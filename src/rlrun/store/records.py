"""The JSON files of a run folder. docs/run-folders.md describes them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from rlrun.store.files import DamagedFileError, write_text

FORMAT = 1

Status = Literal["running", "finished", "interrupted", "diverged", "failed"]


class _Versioned(BaseModel):
    format: int


class _File(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = path.read_bytes()
            found = _Versioned.model_validate_json(text).format
            if found > FORMAT:
                raise DamagedFileError(path, f"its format {found} needs a newer rlrun")
            return cls.model_validate_json(text)
        except OSError as error:
            raise DamagedFileError(path, error.strerror) from error
        except ValidationError as error:
            first = error.errors()[0]
            raise DamagedFileError(
                path, " ".join([*map(str, first["loc"]), first["msg"]])
            ) from error

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2) + "\n")


class Identity(_File):
    """identity.json: all that can change a result. Its hash ends the folder's name."""

    settings: str  # a hash of the settings that affect training
    code: dict[str, str]  # a hash of each module or file that training uses
    versions: dict[str, str]
    device: str

    def differences(self, now: "Identity") -> list[str]:
        """What has changed between this identity and `now`, in words."""
        names = sorted(self.code.keys() | now.code.keys())
        edited = [name for name in names if self.code.get(name) != now.code.get(name)]
        more = f" and {len(edited) - 4} more" if len(edited) > 4 else ""
        return [
            *(["the settings in config.yaml"] if self.settings != now.settings else []),
            *([f"code in {', '.join(edited[:4])}{more}"] if edited else []),
            *changes(
                self.versions | {"device": self.device}, now.versions | {"device": now.device}
            ),
        ]


def changes(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f"{name} {then.get(name, 'absent')} -> {now.get(name, 'absent')}"
        for name in sorted(then.keys() | now.keys())
        if then.get(name) != now.get(name)
    ]


class Failure(BaseModel):
    step: int
    cause: str


class RunRecord(_File):
    """run.json: the state and the provenance of one seed."""

    status: Status
    seed: int
    steps: int  # done so far
    budget: int
    seconds: float  # that the seed's whole stack trained for
    weights_sha256: str | None = None
    score: float | None = None  # the mean return of the final evaluation
    evaluation: str | None = None  # a hash of that evaluation's settings and code
    failure: Failure | None = None
    random_return: float | None = None  # of a random policy; measured if the seed diverged
    inexact: list[str] = []  # why the bytes may differ from those of an unbroken run
    resumed_at: list[int] = []
    started: str | None = None  # when it first began, in UTC
    stack: list[int]  # the seeds that trained together
    command: str
    versions: dict[str, str]
    hardware: dict[str, str]
    git_commit: str | None

    @property
    def counted_score(self) -> float | None:
        """The score that a mean over seeds uses: leaving out a diverged seed would flatter."""
        return self.random_return if self.status == "diverged" else self.score


class SweepJob(BaseModel):
    folder: str  # relative to the sweep's folder
    seeds: list[int]
    variant: str | None


class SweepRecord(_File):
    """sweep.json: exactly the runs that one sweep asked for."""

    command: str
    jobs: list[SweepJob]


class SequentialVerdict(BaseModel):
    """Where one comparison of a `seeds=auto` study stands."""

    model_config = ConfigDict(frozen=True)

    pair: tuple[str, str]  # the hashes of the two configurations
    better: str | None  # one of them; None is undecided
    seeds: int  # of each, from seed 0, at the look that decided or at the last so far
    p: float  # Welch's, at that look
    p_adjusted: float  # for all planned looks and comparisons
    looks: tuple[int, ...]  # the planned numbers of seeds
    comparisons: int  # in its study, which share the chance of a false verdict
    measure: str  # a hash of how seeds were evaluated and scored


class SequentialRecord(_File):
    """sequential.json: the verdicts that a configuration has a part in."""

    verdicts: list[SequentialVerdict] = []
