"""The settings, each documented where it is defined."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from loopdeck.model.states import Autonomy
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings.base import RUNS, Command, SettingsSection
from loopdeck.store.settings.goal import GoalSettings
from loopdeck.store.settings.hub import HubSettings
from loopdeck.store.settings.loop import LoopSettings
from loopdeck.store.settings.phone import PhoneSettings
from loopdeck.store.settings.providers import ProviderName, ProviderSettings
from loopdeck.store.settings.sandbox import SandboxSettings


class NotifySettings(SettingsSection):
    bell: bool = True
    """Ring the terminal's bell when something needs you."""
    desktop: bool = True
    """Ask the terminal for a desktop notification."""
    command: Command = ""
    """Runs with the text in `LOOPDECK_MESSAGE`, also while no terminal is attached."""


class Settings(SettingsSection):
    provider: Annotated[str, StringConstraints(to_lower=True)] = ""
    """The provider of new agents. By default it is the first that is ready."""
    autonomy: Annotated[Autonomy, RUNS] = Autonomy.ASK
    """What new single agents may do without asking: `ask`, `edit`, `plan` or `full`."""
    worktrees: Annotated[str, RUNS] = ""
    """Where worktrees are made. By default that is outside the repository. A relative path starts at its root."""
    gate: Command = ""
    """The repository's test command, which a goal's or an agent's merge has to pass. It goes before `LOOP.md`'s."""
    setup: Command = ""
    """Installs what the project needs. It runs in each new worktree and gate checkout."""
    dev: Command = ""
    """Runs the project for development, in an agent's worktree and with its `$PORT`."""
    scrollback: int = Field(default=10_000, ge=0, le=1_000_000)
    """Lines kept for each pane."""
    leave_keys: Annotated[tuple[str, ...], RUNS] = Field(default=("ctrl+backslash", "f12"), min_length=1)
    """Each takes the keyboard back from a pane."""
    keys: Annotated[dict[str, str], RUNS] = Field(default_factory=dict)
    """Other keys for the interface's actions, by the action's name; several are separated by commas."""
    theme: str = "textual-dark"
    """Any of Textual's, such as `textual-light`."""
    notify: NotifySettings = Field(default_factory=NotifySettings)
    phone: PhoneSettings = Field(default_factory=PhoneSettings)
    providers: dict[ProviderName, ProviderSettings] = Field(default_factory=dict)
    loop: LoopSettings = Field(default_factory=LoopSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    goal: GoalSettings = Field(default_factory=GoalSettings)
    hub: HubSettings = Field(default_factory=HubSettings)

    def worktree_root(self, root: Path) -> Path:
        return root / Path(self.worktrees).expanduser() if self.worktrees else DeckPaths.find(root).worktrees

    def of(self, provider: str) -> ProviderSettings:
        return self.providers.get(provider) or ProviderSettings()
