"""What every screen shares, and the box that popups are drawn in."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.events import Resize
from textual.geometry import Size
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from loopdeck.ui import look
from loopdeck.ui.app import DeckApp

T = TypeVar("T")
SETTLE_S = 0.5
"""A click this soon after a screen or its window appeared is ignored, as it was aimed at something else."""
_USUAL_KEYS = ("j/k", "j/k space", "tab", "esc")
_CORNER_COLS = 6


class DeckScreen(Screen[T]):
    """A click on a key hint presses that key."""

    app: DeckApp
    _came_forward_at = 0.0
    _held: tuple[str, object] | None = None

    def subject(self) -> object:
        """What a key would act on. A click counts only if that stays the same while the button is down."""
        return None

    @property
    def has_keys(self) -> bool:
        """False while a key would go to an agent."""
        return True

    def come_forward(self) -> None:
        self._came_forward_at = time.monotonic()

    def on_mount(self) -> None:
        self.watch(self.app, "app_focus", self.come_forward, init=False)

    def on_screen_resume(self) -> None:
        self.come_forward()

    @property
    def takes_keys(self) -> bool:
        """For a key that approves something: the screen has been there long enough to have been seen."""
        return time.monotonic() - self._came_forward_at >= SETTLE_S

    def if_meant(self, act: Callable[[], object]) -> None:
        """For a key that settles something. As on a card, it counts only if it is no part of typed text."""
        before = self.subject(), self._came_forward_at

        def then(stood_alone: bool) -> None:
            # While the key waited, the screen may have been covered or its selection moved.
            if stood_alone and self.is_active and before == (self.subject(), self._came_forward_at):
                act()

        if self.takes_keys:
            self.app.keystrokes.hold(partial(self.call_later, then))

    @property
    def takes_clicks(self) -> bool:
        return self.app.app_focus and self.takes_keys

    def on_mouse_down(self, event: events.MouseDown) -> None:
        key = event.style.meta.get("press")
        self._held = (key, self.subject()) if key and event.button == 1 and self.takes_clicks else None

    def on_click(self, event: events.Click) -> None:
        held, self._held = self._held, None
        if held and held == (event.style.meta.get("press"), self.subject()) and self.is_active and self.has_keys:
            # The app sends the key, because one that this screen sent would never reach the bindings.
            self.app.call_later(self.app.simulate_key, held[0])

    def on_resize(self, event: Resize) -> None:
        # Each layout at a new size posts that size to the screen again, so two sizes in its queue would take turns for
        # ever, and never let the event loop run.
        event.prevent_default(event.size != self.app.size)
        event.stop()


class Popup(ModalScreen[T | None], DeckScreen[T | None]):
    """Esc backs out, with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back")]
    _laid_out_for = Size()

    def on_resize(self, event: Resize) -> None:
        # A box that keeps its size is not laid out again, though the heights in it are shares of the screen's.
        if self._laid_out_for != self.app.size:
            self._laid_out_for = self.app.size
            for part in self.query(".popup > *"):
                part.refresh(layout=True)

    def action_back(self) -> None:
        self.dismiss(None)


class ReadOnlyPopup(Popup[T]):
    """A popup with no input to lose, so `q` backs out too."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "back")]


class PopupBox(Vertical):
    """A popup's box, with its keys in the lower border. Where they do not fit, those that need no telling go first."""

    _keys: Mapping[str, str]

    def show_keys(self, keys: Mapping[str, str]) -> None:
        self._keys = keys
        self.on_resize()

    def on_resize(self) -> None:
        keys, room = dict(self._keys), self.outer_size.width - _CORNER_COLS
        for key in _USUAL_KEYS:
            if 0 < room < look.hints(keys).cell_length:
                keys.pop(key, None)
        self.border_subtitle = look.hints(keys)


def frame(title: str, hints: Mapping[str, str], *children: Widget, classes: str = "") -> PopupBox:
    box = PopupBox(*children, classes=f"popup {classes}")
    box.border_title = look.line(title)
    box.show_keys(hints)
    return box


class Scroller(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("space", "page_down"),
    ]
