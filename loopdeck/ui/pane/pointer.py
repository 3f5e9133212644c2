"""What the mouse does in a pane: it is the program's if that asked for it, and otherwise scrolls and selects."""

from __future__ import annotations

from typing import Literal

from textual import events

from loopdeck.terminal import keys
from loopdeck.terminal.terminal import Terminal
from loopdeck.ui.pane.view import CellPosition, Viewport

WHEEL_LINES = 3
_LEFT = 1
_DOUBLE_CLICK_S = 0.4


class MouseHandler:
    def __init__(self, terminal: Terminal, view: Viewport) -> None:
        self._terminal = terminal
        self._view = view
        self._passing_on = False
        self._pressed: CellPosition | None = None
        self._last_click: tuple[CellPosition, float] | None = None

    def press(self, event: events.MouseEvent, height: int, has_keyboard: bool) -> None:
        # The click that gives a pane the keyboard is not passed on: it could land on a dialog's option.
        self._passing_on = has_keyboard and self._program_wants_it() and not (event.shift or event.meta)
        if self._passing_on:
            self._report(event.button - 1, event, height)
        elif event.button == _LEFT:
            self._pressed, self._view.selection = self._place(event, height), None

    def move(self, event: events.MouseEvent, height: int, has_keyboard: bool) -> None:
        if self._pressed is not None:
            if not 0 <= event.y < height:
                self._view.scroll(-1 if event.y < 0 else 1, height)
            if (place := self._place(event, height)) != self._pressed or self._view.selection:
                self._view.selection = self._pressed, place
        elif has_keyboard and self._program_wants_it():
            self._report(
                keys.MOTION | (event.button - 1 if self._passing_on and event.button else keys.NO_BUTTON), event, height
            )

    def release(self, event: events.MouseEvent, height: int) -> Literal["clicked", "selected"] | None:
        pressed, self._pressed = self._pressed, None
        if self._passing_on:
            self._passing_on = False
            self._report(event.button - 1, event, height, released=True)
        if pressed is None:
            return None
        if self._last_click and self._last_click[0] == pressed and event.time - self._last_click[1] < _DOUBLE_CLICK_S:
            self._view.selection = self._view.selection or self._view.word_at(pressed)
        self._last_click = pressed, event.time
        return "selected" if self._view.selection else "clicked"

    def wheel(self, event: events.MouseEvent, up: bool, height: int, has_keyboard: bool) -> None:
        screen = self._view.screen
        if self._program_wants_it():
            self._report(keys.WHEEL_UP if up else keys.WHEEL_DOWN, event, height)
        elif screen.alternate and has_keyboard:
            # The wheel sends arrow keys, as terminals do for programs such as less and man.
            self._terminal.type(keys.for_program(keys.named("up" if up else "down"), screen) * WHEEL_LINES)
        else:
            self._view.scroll(-WHEEL_LINES if up else WHEEL_LINES, height)

    def _program_wants_it(self) -> bool:
        return keys.wants_mouse(self._view.screen) and self._view.scrolled_to is None and not self._terminal.closed

    def _place(self, event: events.MouseEvent, height: int) -> CellPosition:
        line = min(self._view.top(height) + max(0, min(event.y, height - 1)), self._view.last)
        return CellPosition(line, max(0, min(event.x, self._view.screen.columns - 1)))

    def _report(self, button: int, event: events.MouseEvent, height: int, released: bool = False) -> None:
        screen, place = self._view.screen, self._place(event, height)
        button |= 4 * event.shift | 8 * event.meta | 16 * event.ctrl
        self._terminal.type(
            keys.mouse(button, place.x, max(place.line - screen.scrolled, 0), screen, released=released)
        )
