"""Tells a menu that holds up an agent's start from a question of its model, and words it alike for all lanes."""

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
"""A prompt that was taken is on record within this time. Until then a menu may be the model's after all."""
UNKNOWN_S = 8.0

_GOES_ON = re.compile(r"\b(?:without|disable|skip|existing|keep)\b", re.I)


class StartUpReader:
    """Reads a screen as its provider does, but for one that has been found to hold up the start."""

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
    """How long this screen must stand before the first turn to count as a start-up dialog. None if it never does."""
    if reading.state is State.UNKNOWN:
        return UNKNOWN_S
    # A sign-in with a plain yes, such as whether to use a key that is set, is only a question.
    asks = reading.dialog is not None and any(option.role is Role.YES for option in reading.dialog.options)
    if reading.state in (State.QUESTION, State.PERMISSION, State.OVERLAY) or (reading.state is State.SIGNIN and asks):
        return RECORD_LAG_S
    return None


def shared_form(card: Card, dialog: Dialog | None, cwd: str) -> StartUpDialog:
    """`dialog` is None unless it has been read whole."""
    title, text = _without_path(card.title, cwd), _without_path(card.text, cwd)
    if dialog is None or dialog.multiple or any(option.role is Role.TEXT for option in card.options):
        return StartUpDialog(title, text)
    options = tuple(replace(each, label=_without_path(each.label, cwd), role=_role(each)) for each in card.options)
    grants = tuple(index for index, option in enumerate(card.options) if option.role is not Role.NO)
    return StartUpDialog(title, text, options, once=grants if dialog.vague else ())


def _role(option: Option) -> Role:
    """To go on without something is a choice. A no is to not use the CLI."""
    return Role.CHOICE if option.role is Role.NO and _GOES_ON.search(option.label) else option.role


def _without_path(text: str, cwd: str) -> str:
    paths = {cwd, os.path.realpath(cwd)}
    home = os.path.expanduser("~") + os.sep
    paths |= {f"~{os.sep}{path.removeprefix(home)}" for path in paths if path.startswith(home)}
    for path in sorted(paths, key=len, reverse=True):
        # A long path wraps at any letter.
        text = re.sub(r"\s*".join(map(re.escape, "".join(path.split()))) + r"(?![\w-])", WORKTREE, text)
    return text
