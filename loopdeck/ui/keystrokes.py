"""Tells a key that is meant as an answer from one that is part of typed or pasted text.

An answer stands alone: no character comes just before it, and no key just after it. So the `y` of `yarn` waits, and
the `a` calls it off.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from textual import events

QUIET_S = 0.5
"""How long the keyboard must be still before an answer's key, and after it."""
TYPING_S = 1.0
"""Once text has been recognised, the rest of it is dropped until a pause of this length."""
TOOK_FOR_TYPING = "That looked like typing, so nothing was answered. Press an answer's key on its own."
_EDITING_KEYS = ("enter", "backspace", "tab")


class Keystrokes:
    def __init__(self, warn: Callable[[str], None], is_behind: Callable[[], bool]) -> None:
        """`is_behind` says whether the terminal has sent input that has not been handled yet."""
        self._warn, self._is_behind = warn, is_behind
        self._text_at = self._text_before_at = self._too_early_at = -TYPING_S
        self._typing = False
        self._held: tuple[asyncio.TimerHandle, Callable[[bool], object]] | None = None

    @property
    def holding(self) -> bool:
        return self._held is not None

    @property
    def quiet(self) -> bool:
        """Whether a key that is pressed now could be an answer."""
        return not self._held and time.monotonic() - self._text_at >= (TYPING_S if self._typing else QUIET_S)

    def admits(self, event: events.Key | events.Paste) -> bool:
        """Called for all input, before any screen sees it. False for what has to be dropped."""
        now = event.time
        is_text = isinstance(event, events.Paste) or event.is_printable or event.key in _EDITING_KEYS
        self._typing &= is_text and now - self._text_at < TYPING_S
        self._text_before_at = self._text_at
        if is_text:
            self._text_at = now
        if is_text and now - self._too_early_at < QUIET_S and not self._typing:
            self._take_for_typing()
        if not self._held:
            return not self._typing
        self._release(False)
        if is_text:
            self._take_for_typing()
        return False

    def hold(self, then: Callable[[bool], object]) -> None:
        """For the key that was just pressed. `then` is told, now or later, whether it stood alone."""
        if self._text_at - self._text_before_at < QUIET_S:
            self._take_for_typing()
            then(False)
        else:
            self._held = asyncio.get_running_loop().call_later(QUIET_S, self._end_wait), then

    def came_too_early(self) -> None:
        """The key that was just pressed answered nothing. If it begins a word, the rest must not run commands."""
        self._too_early_at = self._text_at

    def was_no_text(self) -> None:
        """The key that was just pressed ticked a box, so an answer may follow at once."""
        self._text_at = self._text_before_at

    def clicked(self) -> None:
        """What a click chooses is no part of a word that was typed before it."""
        self._text_before_at = -TYPING_S

    def _end_wait(self) -> None:
        if self._held and self._is_behind():
            # After a stall, the rest of a word can still be on its way.
            self._held = asyncio.get_running_loop().call_later(QUIET_S, self._end_wait), self._held[1]
        else:
            self._release(True)

    def _release(self, alone: bool) -> None:
        if held := self._held:
            self._held = None
            held[0].cancel()
            held[1](alone)

    def _take_for_typing(self) -> None:
        self._typing = True
        self._warn(TOOK_FOR_TYPING)
