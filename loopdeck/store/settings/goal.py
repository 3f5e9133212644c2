"""The `[goal]` section of the settings."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from loopdeck.model.states import Autonomy
from loopdeck.store.settings.base import RUNS, SettingsSection
from loopdeck.store.settings.loop import Minutes


class GoalSettings(SettingsSection):
    autonomy: Annotated[Autonomy, RUNS] = Autonomy.EDIT
    """What a goal's agent may do without asking. The one that proposes criteria is always read-only."""
    max_turns: int = Field(default=30, ge=1)
    """A goal stops and asks you at this cap, as it does at the next two."""
    max_minutes: Minutes = 120
    """The cap on time for work and checks. Waiting for you or for a usage limit does not count."""
    max_tokens: int = Field(default=5_000_000, ge=1)
    """The cap on input, output and cache writes, as the provider reports them."""
