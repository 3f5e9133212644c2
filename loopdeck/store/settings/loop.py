"""The `[loop]` section of the settings."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, StringConstraints, model_validator

from loopdeck.model.states import Autonomy
from loopdeck.store.settings.base import RUNS, Command, SettingsSection

Minutes = Annotated[float, Field(gt=0, le=100_000)]


class RouteSettings(SettingsSection):
    """One way to fill a role. A bare name, such as `"codex"`, is a provider."""

    provider: Annotated[str, StringConstraints(to_lower=True)] = ""
    """By default the charter's."""
    model: str = ""
    effort: str = ""
    autonomy: Autonomy = Autonomy.EDIT
    """Of a role that writes. Reviewers and scouts are always read-only."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"provider": value} if isinstance(value, str) else value


Routes = Annotated[tuple[RouteSettings, ...], RUNS]


class RoleSettings(SettingsSection):
    """The routes of each role, best first."""

    worker: Routes = ()
    """A role has routes, best first. Each is a provider, or a table of `provider`, `model`, `effort` and `autonomy`."""
    senior: Routes = ()
    """Works the tasks that the charter routes to `senior`. By default it has the worker's routes."""
    senior_escalation: Routes = ()
    """Takes over after the tripwire. By default the senior's, at high effort."""
    reviewer: Routes = ()
    """Reviews work. By default it has the charter's `routes`, or else every provider that is ready."""
    scout: Routes = ()
    """Proposes what to do about a task that is stuck. By default there is no scout."""


class LoopSettings(SettingsSection):
    roles: RoleSettings = Field(default_factory=RoleSettings)
    lane_gate: Command = ""
    """A quicker command that proves candidates in the gate's place. The charter's `lane-gate` goes first."""
    junit: str = ""
    """A glob of the JUnit reports that the gate writes. The charter's `junit` goes first."""
    gates_at_once: int | None = Field(default=None, ge=1, le=16)
    """How many gates and checks run together: by default half the cores, from 2 to 8, or 1 if they could collide."""
    gate_minutes: Minutes = 30
    """The time limit of each gate, check, hook and review command, and of `setup`."""
    review: Annotated[tuple[str, ...], RUNS] = ()
    """Commands that review routine work. `{base}`, `{commit}` and `{patch}` are filled in."""
    regenerate: Command = ""
    """Rebuilds generated files, once for each batch."""
    generated: tuple[str, ...] = ()
    """Globs of the files that `regenerate` writes. A conflict in one of them is not sent back to a lane."""
    commit_subject: str = Field(default="{title}", min_length=1)
    """The first line of a task's commit. `{title}` and `{id}` are filled in."""
    sync: Command = ""
    """Runs before `prepare` and after the closeout, for people who keep `codex/` on several machines."""
    max_findings: int = Field(default=5, ge=0)
    """How many of the lanes' findings may join a loop's queue."""
    reserve_pct: float = Field(default=10, ge=0, le=100)
    """The share of each usage limit that is kept for you."""
    spending_cap_usd: float | None = Field(default=None, gt=0)
    """The loop closes out once its agents have reported this many dollars."""
    silence_minutes: Minutes = 10
    """A lane that has been silent for this long is prompted again."""
    background_minutes: Minutes = 30
    """How long a lane's background work is waited for."""
    tripwire_minutes: Minutes = 240
    """How long a task may be worked on."""
    owner_wait_minutes: Minutes = 120
    """How long a loop stays open when only you can move it."""
