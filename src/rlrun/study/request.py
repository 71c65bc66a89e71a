"""What the user asked for: one configuration, its seeds, and where and how to run it."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from rlrun.base.settings import MAX_SEEDS, Count, Positive, parse_count
from rlrun.tracking.settings import WandbSettings
from rlrun.training.settings import TrainingSettings

Seed = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(parse_count)]


class Request(TrainingSettings):
    seeds: tuple[Seed, ...] = Field(min_length=1, max_length=MAX_SEEDS)
    workers: Count | Literal["auto"]  # auto is the number of cores that this process may use
    memory_gb: Positive | Literal["auto"]  # for all workers together; auto is what is free
    output_dir: str = Field(min_length=1, coerce_numbers_to_str=True)
    wandb: WandbSettings

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_count(cls, seeds: Any) -> Any:
        if isinstance(seeds, list | tuple):
            return seeds
        count = parse_count(seeds)
        if not 1 <= count <= MAX_SEEDS:
            raise ValueError(
                f"should be a count from 1 to {MAX_SEEDS}, or a list; seed=N is one seed"
            )
        return list(range(count))

    @field_validator("seeds")
    @classmethod
    def _refuse_duplicates(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        repeated = [seed for seed, count in Counter(seeds).items() if count > 1]
        if repeated:
            raise ValueError(f"should name each seed once, but {repeated[0]} is a duplicate")
        return tuple(sorted(seeds))

    def training(self) -> TrainingSettings:
        return TrainingSettings(
            **{name: getattr(self, name) for name in TrainingSettings.model_fields}
        )
