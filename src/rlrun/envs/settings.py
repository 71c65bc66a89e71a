"""How a task is built, and what is done to its observations and rewards."""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from rlrun.base.settings import Count, Number, Positive, Settings


class WrapperSettings(Settings):
    entry_point: str  # module:Class, or the name of a class in gymnasium.wrappers
    kwargs: dict[str, Any] = Field(default_factory=dict)


class EnvSettings(Settings):
    id: str  # a Gymnasium id or, with an entry point, any name for the task
    entry_point: str | None = None  # module:Class, for an env that is not registered
    kwargs: dict[str, Any]
    wrappers: tuple[WrapperSettings, ...]  # innermost first
    max_episode_steps: Count | None  # null keeps the registered limit
    reward_scale: Number  # multiplies the reward that the learner sees

    @field_validator("kwargs", mode="before")
    @classmethod
    def _allow_a_bare_key(cls, kwargs: Any) -> Any:
        return {} if kwargs is None else kwargs

    @field_validator("wrappers", mode="before")
    @classmethod
    def _expand_bare_names(cls, wrappers: Any) -> Any:
        if not isinstance(wrappers, list | tuple):
            return () if wrappers is None else wrappers
        return [{"entry_point": each} if isinstance(each, str) else each for each in wrappers]

    @model_serializer(mode="wrap")
    def _without_unused_entry_point(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Folders from before there were entry points keep the hash of their settings."""
        return {
            key: value
            for key, value in dump(self).items()
            if key != "entry_point" or value is not None
        }


class ObsNormSettings(Settings):
    kind: Literal["none", "running"]
    clip: Positive | None  # in deviations; acts only on normalised observations


class RewardNormSettings(Settings):
    kind: Literal["none", "return", "standardize", "clip", "sign"]
    clip: Positive | None  # acts last, on the reward as normalised
