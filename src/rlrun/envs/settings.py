"""How a task is built, and what is done to its observations and rewards."""

from typing import Any, Literal

from pydantic import Field, field_validator

from rlrun.base.settings import Count, Number, Positive, Settings, added_later

ImageLayout = Literal["auto", "channels_first", "channels_last", "flat"]


class WrapperSettings(Settings):
    entry_point: str  # module:Class, or the name of a class in gymnasium.wrappers
    kwargs: dict[str, Any] = Field(default_factory=dict)


class EnvSettings(Settings):
    id: str  # a Gymnasium id or, with an entry point, any name for the task
    entry_point: str | None = added_later(None)  # module:Class, for an env that is not registered
    kwargs: dict[str, Any]
    wrappers: tuple[WrapperSettings, ...]  # innermost first
    max_episode_steps: Count | None  # null keeps the registered limit
    reward_scale: Number  # multiplies the reward that the learner sees
    image: ImageLayout | None = added_later(None)  # null is flat
    atari_preprocessing: bool | Literal["auto"] = added_later("auto")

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


class ObsNormSettings(Settings):
    kind: Literal["none", "running"]
    clip: Positive | None  # in deviations; acts only on normalised observations


class RewardNormSettings(Settings):
    kind: Literal["none", "return", "standardize", "clip", "sign"]
    clip: Positive | None  # acts last, on the reward as normalised
