"""An inbox item, and the keys that answer it."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from loopdeck.model.agent import AgentView
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Option, Role
from loopdeck.ui import look
from loopdeck.ui.short_paths import shortened
from loopdeck.ui.widgets.text import Text

GUARD_S = 0.5
"""A card ignores keys for this long after it appears, so that a double press cannot answer the next one."""
_OWN_KEY = re.compile(r" \((?:[a-z]|esc|tab|shift\+tab)\)$")
"""The agent CLI's own key for an option is left out of its label, as on a card it would do something else."""
_GIT_PLUMBING = re.compile(r"^index [0-9a-f]+\.\.[0-9a-f]+.*\n(?:--- .*\n\+\+\+ .*\n)?", re.MULTILINE)
"""These rows only repeat the `diff --git` above them, so they are left out to save room."""


def first(card: Card, role: Role) -> int | None:
    return next((index for index, option in enumerate(card.options) if option.role is role), None)


def offered(card: Card) -> tuple[Option, ...]:
    """The options that get a number. The Submit button under a list of checkboxes gets none, as `y` presses it."""
    options = card.options
    has_button = card.multiple and len(options) > 1 and options[-1].number is None and options[0].number is not None
    return options[:-1] if has_button else options


def takes_words(card: Card) -> int | None:
    """The option that `r` gives the owner's words to."""
    return first(card, Role.NO) if card.takes_reason else first(card, Role.TEXT)


class _Options(Text):
    ALLOW_SELECT = False


class CardView(Vertical):
    class Changed(Message):
        """The card has been shown long enough to take keys, or more or less of it shows."""

    @dataclass
    class Clicked(Message):
        """An option was clicked, which counts as its key."""

        item: InboxItem
        key: str

    def __init__(self, keys: Mapping[str, str], id: str | None = None) -> None:
        """`keys` has the owner's keys for `y`, `n` and `r`."""
        super().__init__(id=id)
        self.keys = keys
        self.item: InboxItem | None = None
        self.folder = ""
        self.ticked: set[int] = set()
        self.busy = self.answered = False
        self.armed_at = self._window_entered_at = 0.0
        self._marked: set[int | str] = set()
        self._held: CardView.Clicked | None = None
        self._body, self._options = Static(), _Options(classes="options")
        self.scroller = VerticalScroll(self._body, can_focus=False)

    def compose(self) -> ComposeResult:
        yield self.scroller
        yield self._options

    def show(self, item: InboxItem | None, folder: str) -> None:
        """`folder` is where the card's agent works."""
        if (item and item.id) == (self.item and self.item.id):
            return
        self.item, self.folder, self.busy, self.answered = item, folder, False, False
        options = item.card.options if item else ()
        self.ticked = {index for index, option in enumerate(options) if option.checked}
        self.set_class(item is not None, "-waiting")
        self._body.update(_body(shortened(item.card, folder)) if item else Content())
        self.scroller.scroll_home(animate=False)
        self.disarm()

    def disarm(self) -> None:
        self.armed_at = time.monotonic() + GUARD_S
        self.draw_options()
        self.set_timer(GUARD_S + 0.02, self._arm)

    def _arm(self) -> None:
        self.draw_options()
        self.post_message(self.Changed())

    @property
    def armed(self) -> bool:
        return self.item is not None and not self.busy and time.monotonic() >= self.armed_at

    def mark(self, key: str, options: Sequence[int] = ()) -> None:
        """Show at once which answer a key has picked, since that takes effect only after a moment."""
        self._marked = {key} if key == "r" or (self.item and self.item.card.multiple) else set(options)
        if key == "r" and self.item and not self.item.card.takes_reason:
            self._marked = set(options)
        self.draw_options()

    @property
    def whole(self) -> bool:
        """All of the card is on the screen, or has been scrolled through."""
        shown = self.scroller.region
        cut_off = not shown.height or shown.bottom > self._last_row
        return self.scroller.scroll_y >= self.scroller.max_scroll_y and not cut_off

    @property
    def hides_options(self) -> bool:
        return self._options.region.bottom > self._last_row

    @property
    def _last_row(self) -> int:
        """On a small screen the lists can push the card partly out of its parent."""
        return min(self.content_region.bottom, self.query_ancestor(Widget).region.bottom)

    def on_mount(self) -> None:
        self.watch(self.app, "app_focus", self._window_entered, init=False)

    def _window_entered(self) -> None:
        if self.item:
            # Keys that were meant for another window may still be coming.
            self.disarm()
        self._window_entered_at = time.monotonic()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        # A click that brings the window forward, or that leaves a pane, is no answer.
        meant = self.app.app_focus and time.monotonic() - self._window_entered_at >= GUARD_S
        key = event.style.meta.get("answer") if meant and self.armed and not self.has_class("-aside") else None
        self._held = self.Clicked(self.item, key) if self.item and key and event.button == 1 else None

    def on_click(self, event: events.Click) -> None:
        held, self._held = self._held, None
        if held and held.key == event.style.meta.get("answer"):
            self.post_message(held)

    def on_resize(self) -> None:
        self.draw_options()
        self.call_after_refresh(self.post_message, self.Changed())

    def draw_options(self) -> None:
        hints = list(self._hints(self.item.card)) if self.item else []
        rows: list[Content] = []
        room = 0
        for hint in hints:
            if 3 + hint.cell_length <= room:
                rows[-1] += Content("   ") + hint
            else:
                rows.append(hint)
            # A very long option ends its row, because a short one after it would be overlooked.
            room = 0 if hint.cell_length > self.size.width * 0.7 else self.size.width - rows[-1].cell_length
        self._options.show(Content("\n").join(rows))
        self._options.display = bool(rows)
        self._options.set_class(not self.armed, "-guarded")

    def _hints(self, card: Card) -> Iterator[Content]:
        letters = {} if card.multiple else {first(card, Role.YES): "y", first(card, Role.NO): "n"}
        for index, option in enumerate(offered(card)):
            box = ("[x] " if index in self.ticked else "[ ] ") if card.multiple else ""
            label = _OWN_KEY.sub("", option.label) if card.kind == "permission" else option.label
            hint = self._answer(letters.get(index, str(index + 1)), box + label, index in self._marked)
            yield hint + look.line(option.detail, look.MUTED).pad_left(2) if option.detail else hint
        if card.multiple:
            yield self._answer("y", "Submit", "y" in self._marked)
        if card.takes_reason:
            yield self._answer("r", "No, and say why", "r" in self._marked)

    def _answer(self, key: str, label: str, marked: bool) -> Content:
        hint = look.keyed(self.keys.get(key, key), label).stylize(Style.from_meta({"answer": key}))
        return hint.stylize("reverse") if marked else hint


def _body(card: Card) -> Content:
    patch = _GIT_PLUMBING.sub("", card.diff) if card.kind in ("merge", "criteria") else card.diff
    parts = [look.text(card.text), look.diff(patch) if patch else Content(), look.text(card.note, look.MUTED)]
    return look.joined(parts, "\n")


def heading(card: Card, agent: AgentView | None, providers: Iterable[str]) -> Content:
    name = look.agent_name(card.agent, agent.spec.task if agent else "")
    return look.joined([name, look.naming(look.line(card.title or card.kind), providers)])
