"""What a CLI asks before its first turn, and what the owner has answered."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.text import squashed

WORKTREE = "<worktree>"
"""Replaces the agent's folder in a dialog's text, so that the same dialog reads the same in every lane."""


@frozen
class StartUpDialog:
    title: str
    text: str
    options: tuple[Option, ...] = ()
    """Empty when the dialog can only be answered in the pane. A `Role.NO` option means not to use this CLI."""
    once: tuple[int, ...] = ()
    """The options that loopdeck never repeats for the owner, because the dialog does not say what they grant."""

    @property
    def question(self) -> str:
        """The title and text without white space, so that wrapping makes no difference."""
        return f"{squashed(self.title)}\n{squashed(self.text)}"

    @property
    def wording(self) -> str:
        return "\n".join((self.question, *(squashed(option.label) for option in self.options)))

    def answer(self, provider: str, option: int) -> GivenAnswer:
        return GivenAnswer(provider, self.question, squashed(self.options[option].label))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.wording.encode(errors="replace")).hexdigest()[:16]

    def card(self, provider: str, agent: str) -> Card:
        """The inbox card. The dialog's own options come first, so that their indexes stay the same."""
        options = self.options
        if all(option.role is not Role.NO for option in options):
            options += (Option(f"Leave {provider} out", Role.NO),)
        how = "Your answer here holds for all its lanes" if self.options else f"Answer in the pane of {agent}"
        note = f"{provider} asks this before it starts. {how}; a no leaves {provider} out."
        return Card("trust", agent, self.title, self.text, options, note=note)


@frozen
class GivenAnswer:
    """The option that the owner chose.

    The other options are not compared, because Claude Code words its No differently when it has a first prompt.
    """

    provider: str
    question: str
    label: str


def given_option(answers: Iterable[GivenAnswer], provider: str, dialog: StartUpDialog) -> int | None:
    """The option that the owner has chosen for exactly this question."""
    given = set(answers)
    return next((index for index in range(len(dialog.options)) if dialog.answer(provider, index) in given), None)
