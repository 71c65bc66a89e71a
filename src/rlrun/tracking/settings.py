"""Where a study's runs go in wandb."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ConfigDict, field_validator

from rlrun.base.settings import Settings

WANDB_KEYS = ("wandb", "wandb.project", "wandb.entity", "wandb.tags")

Mode = Literal["off", "offline", "online"]


class WandbSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    mode: Mode
    project: str | None  # null is WANDB_PROJECT, or else "rlrun"
    entity: str | None  # null is WANDB_ENTITY, or else the account's default
    tags: tuple[str, ...]  # added to WANDB_TAGS

    @field_validator("project")
    @classmethod
    def _check_project(cls, project: str | None) -> str | None:
        if project is not None and not re.fullmatch(r"[^/\\#?%:]{1,128}", project):
            raise ValueError("should have 1 to 128 characters, and none of / \\ # ? % :")
        return project

    @field_validator("tags", mode="before")
    @classmethod
    def _check_tags(cls, tags: Any) -> Any:
        tags = tags if isinstance(tags, list | tuple) else [tags]
        if not all(1 <= len(str(tag)) <= 64 for tag in tags):
            raise ValueError("should have 1 to 64 characters each")
        return tags

    def as_stored(self) -> dict[str, Any]:
        """Where the runs went, for config.yaml. A folder must not send anything unasked."""
        variables: Mapping[str, str] = {} if self.mode == "off" else os.environ
        return {
            "mode": "off" if self.mode == "online" else self.mode,
            "project": self.project or variables.get("WANDB_PROJECT") or None,
            "entity": self.entity or variables.get("WANDB_ENTITY") or None,
            "tags": list(self.tags),
        }

    @property
    def mode_in_force(self) -> Mode:
        """WANDB_MODE can hold runs back, but only rlrun's own setting sends them."""
        variable = os.environ.get("WANDB_MODE")
        if self.mode == "off" or variable == "disabled":
            return "off"
        return "offline" if variable in ("offline", "dryrun") else self.mode
