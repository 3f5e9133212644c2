"""What a CLI asks before its first turn, and what the owner has answered."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.text import squashed

WORKTREE = "<worktree>"
"""Stands for the agent's own folder, which is all that differs between two lanes' copies of one dialog."""


@dataclass(frozen=True, slots=True)
class StartUpDialog:
    title: str
    text: str
    options: tuple[Option, ...] = ()
    """Empty when it can only be answered in the pane. A `Role.NO` means that the CLI is not to be used."""
    once: tuple[int, ...] = ()
    """The options that are never chosen again in the owner's place, as the dialog does not name what they grant."""

    @property
    def wording(self) -> str:
        """The same for the same dialog, however its pane has wrapped it."""
        return "\n".join(map(squashed, (self.title, self.text, *(option.label for option in self.options))))

    def card(self, provider: str, agent: str) -> Card:
        """Its own options come first, in their order."""
        options = self.options
        if all(option.role is not Role.NO for option in options):
            options += (Option(f"Leave {provider} out", Role.NO),)
        how = "Your answer here holds for all its lanes" if self.options else f"Answer in the pane of {agent}"
        note = f"{provider} asks this before it starts. {how}; a no leaves {provider} out."
        return Card("trust", agent, self.title, self.text, options, note=note)


@dataclass(frozen=True, slots=True)
class GivenAnswer:
    provider: str
    wording: str
    option: int


def given_option(answers: Iterable[GivenAnswer], provider: str, dialog: StartUpDialog) -> int | None:
    """What the owner has chosen in a dialog of exactly these words."""
    same = (each for each in answers if (each.provider, each.wording) == (provider, dialog.wording))
    return next((each.option for each in same), None)
