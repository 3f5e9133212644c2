"""The `[providers.NAME]` sections of the settings."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from loopdeck.store.settings.base import RUNS, Command, SettingsSection

DEFINING = ("like",)
"""The keys that make a section a provider of its own."""


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,19}", name) or name in ("none", "unknown"):
        raise ValueError("name a provider with up to 20 letters, digits, - and _, but not `none` or `unknown`")
    return name


def _variables(table: Any) -> Any:
    if not isinstance(table, dict):
        raise ValueError('write a table, such as { NAME = "value" }')
    for name, value in table.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"{name!r} cannot name a variable")
        if value is not False and (not isinstance(value, str) or "\0" in value):
            raise ValueError(f"give {name} a text in quotes, or `false` to remove it")
    return table


ProviderName = Annotated[str, AfterValidator(_name)]


class ProviderSettings(SettingsSection):
    program: Command = ""
    """The CLI's path, when it is not on PATH under its usual name."""
    args: Annotated[tuple[str, ...], RUNS] = ()
    """Added to every launch."""
    env: Annotated[dict[str, str | Literal[False]], BeforeValidator(_variables), RUNS] = Field(default_factory=dict)
    """Changes to the CLI's environment; `false` removes a variable."""
    model: str = ""
    effort: str = ""
    like: Annotated[str, StringConstraints(to_lower=True), RUNS] = ""
    """Makes this a second set-up of that provider's CLI."""

    def environment(self, owners: Mapping[str, str]) -> dict[str, str]:
        """The owner's environment with the changes of `env`."""
        own = {name: os.path.expanduser(value) for name, value in self.env.items() if value is not False}
        return {name: value for name, value in owners.items() if name not in self.env} | own

    def paths_in_env(self) -> dict[str, str]:
        """The variables that name a folder or file. They tell set-ups apart and, unlike a key, may be shown."""
        return {name: value for name, value in self.environment({}).items() if os.path.isabs(value)}
