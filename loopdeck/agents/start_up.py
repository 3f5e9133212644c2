"""Tells a CLI's start-up dialog from a question of its model, and words it the same for every lane."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace

from loopdeck.agents.notices import TAIL_ROWS
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.screen import Snapshot
from loopdeck.model.start_up import WORKTREE, StartUpDialog
from loopdeck.model.states import State

RECORD_LAG_S = 1.5
"""An accepted prompt reaches the transcript within this time. Before that, a menu might come from the model."""
UNKNOWN_S = 8.0

_GOES_ON = re.compile(r"\b(?:without|disable|skip|existing|keep)\b", re.I)


class StartUpReader:
    """Reads screens with the provider's reader, but reports a known start-up dialog as `State.TRUST`."""

    def __init__(self, read: Callable[[Snapshot], Reading]) -> None:
        self._read = read
        self._heading: tuple[State, str] | None = None

    def take_for_trust(self, reading: Reading) -> None:
        self._heading = _heading(reading)

    def read(self, snapshot: Snapshot) -> Reading:
        reading = self._read(snapshot)
        if self._heading != _heading(reading):
            self._heading = None
            return reading
        shown = "\n".join([row for row in snapshot.rows if row.strip()][-TAIL_ROWS:])
        return replace(reading, state=State.TRUST, message=reading.dialog.subject if reading.dialog else shown)


def _heading(reading: Reading) -> tuple[State, str]:
    return reading.state, reading.dialog.title if reading.dialog else ""


def holds_up_after(reading: Reading) -> float | None:
    """How long this screen must show before the first turn to count as a start-up dialog; None if it never counts."""
    if reading.state is State.UNKNOWN:
        return UNKNOWN_S
    # A sign-in dialog with a plain yes, such as whether to use an API key that is set, is an ordinary question.
    asks = reading.dialog is not None and any(option.role is Role.YES for option in reading.dialog.options)
    asks = asks or reading.first_run
    if reading.state in (State.QUESTION, State.PERMISSION, State.OVERLAY) or (reading.state is State.SIGNIN and asks):
        return RECORD_LAG_S
    return None


def shared_form(card: Card, dialog: Dialog | None, cwd: str) -> StartUpDialog:
    """The card with the agent's folder left out, so that it is equal for all lanes.

    `dialog` is None unless all of it could be read.
    """
    title, text = _without_path(card.title, cwd), _without_path(card.text, cwd)
    if dialog is None or dialog.multiple or any(option.role is Role.TEXT for option in card.options):
        return StartUpDialog(title, text)
    options = tuple(replace(each, label=_without_path(each.label, cwd), role=_role(each)) for each in card.options)
    grants = tuple(index for index, option in enumerate(card.options) if option.role is not Role.NO)
    return StartUpDialog(title, text, options, once=grants if dialog.vague else ())


def _role(option: Option) -> Role:
    """An option that goes on without something is a choice, because `Role.NO` here means not using the CLI at all."""
    return Role.CHOICE if option.role is Role.NO and _GOES_ON.search(option.label) else option.role


def _without_path(text: str, cwd: str) -> str:
    paths = {cwd, os.path.realpath(cwd)}
    home = os.path.expanduser("~") + os.sep
    paths |= {f"~{os.sep}{path.removeprefix(home)}" for path in paths if path.startswith(home)}
    for path in sorted(paths, key=len, reverse=True):
        # The terminal can wrap a long path at any character.
        text = re.sub(r"\s*".join(map(re.escape, "".join(path.split()))) + r"(?![\w-])", WORKTREE, text)
    return text
