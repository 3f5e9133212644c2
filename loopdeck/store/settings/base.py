"""The base class of every section of the settings."""

from __future__ import annotations

from typing import Annotated, Any, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

RUNS = "runs"
"""Marks a setting that runs a program, widens an agent's rights, or rebinds a key.

In a repository's file, such a setting applies only once the owner has accepted it.
"""

Command = Annotated[str, RUNS]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if get_origin(kind) in (tuple, list) and isinstance(value, str | dict):
            return [value]
        if isinstance(value, str) and isinstance(kind, type) and kind is not str and issubclass(kind, str):
            return value.strip().lower()
        return value
