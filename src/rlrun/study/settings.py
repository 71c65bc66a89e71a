"""Settings of a whole study. Their values stand in conf/_study.yaml."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from rlrun.base.settings import Count, CountOrZero, Settings

FIRST_TUNING_SEED = 100
_MOST_LOOKS = 20


class AutoSeedsSettings(Settings):
    batch: Annotated[Count, Field(ge=3)]  # seeds added to each undecided group at a time
    cap: Annotated[Count, Field(le=1000)]  # the most seeds that a group gets

    @property
    def looks(self) -> tuple[int, ...]:
        return (*range(self.batch, self.cap, self.batch), self.cap)

    @model_validator(mode="after")
    def _check_looks(self) -> Self:
        if not self.batch <= self.cap <= _MOST_LOOKS * self.batch:
            raise ValueError(f"cap should be from 1 to {_MOST_LOOKS} times batch")
        return self


class TuneSettings(Settings):
    trials: Annotated[Count, Field(le=10_000)]
    batch: Count  # trials drawn and trained together; fixed, so that `workers` changes no result
    seeds: Annotated[Count, Field(le=1000)]  # of each trial, from 100
    prune: bool
    finalists: Count  # the best trials, which meet the defaults on fresh seeds
    final_seeds: Annotated[Count, Field(ge=2, le=FIRST_TUNING_SEED)]  # from 0
    sampler_seed: Annotated[CountOrZero, Field(lt=2**32)]
