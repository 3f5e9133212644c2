"""The lines above and below the panels, and the texts in their borders."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widget import Widget

from loopdeck.model.figures import moment
from loopdeck.model.loop import LoopView
from loopdeck.ui import look

LOOP_WORDS = {"closing": "ending", "closed": "ended"}


class Bar(Widget):
    """One line with parts at the left and the right. What does not fit drops off the end of the left."""

    _left: Sequence[Content] = ()
    _right = Content()

    def show(self, left: Sequence[Content], right: Content) -> None:
        if not (right.is_same(self._right) and look.joined([*left]).is_same(look.joined([*self._left]))):
            self._left, self._right = left, right
            self.refresh()

    def render(self) -> Content:
        room, parts = max(self.size.width - self._right.cell_length - 2, 1), list(self._left)
        while len(parts) > 1 and look.joined(parts).cell_length > room:
            parts.pop()
        return look.joined(parts).truncate(room, ellipsis=True, pad=True) + "  " + self._right


def summary(repository: str, working: int, loop: LoopView | None) -> list[Content]:
    parts = [look.line(repository, "bold"), Content.styled(f"▶ {working} working" if working else "", look.GOOD)]
    if loop is None:
        return parts
    glyph, style = ("✓", look.GOOD) if loop.state == "closed" and not loop.parked else ("‖", look.WARN)
    word = LOOP_WORDS.get(loop.state, loop.state)
    state = Content.styled("" if loop.state == "running" else f"{glyph} {word}", style)
    parts += [look.joined([look.line(loop.name), state], " ")]
    if loop.waiting_for:
        # A narrow bar loses its end, so the wait comes early, with its time before its reason.
        parts += [look.line(f"waits{_until(loop.waiting_until)} for {loop.waiting_for}", look.WARN)]
    if loop.overnight and loop.state != "closed":
        parts += [look.line(f"overnight{_until(loop.overnight_until)}", "$text-primary")]
    counts = (("landed", loop.landed), ("to do", (*loop.ready, *loop.hold)), ("stopped", loop.parked))
    parts += [Content(f"{len(tasks)} {word}") for word, tasks in counts if tasks or word == "landed"]
    return parts


def _until(at: float | None) -> str:
    return f" until {moment(at, time.time())}" if at else ""


def waiting(count: int) -> Content:
    return Content.styled(f"? {count} need{'s' if count == 1 else ''} you" if count else "", f"bold {look.WARN}")


def elsewhere(waiting: Mapping[str, int], room: int) -> Content:
    """The other decks that need the owner: by name if that fits."""
    if not waiting:
        return Content()
    named = look.line(f"? {', '.join(waiting)} need{'s' if len(waiting) == 1 else ''} you", look.WARN)
    return named if named.cell_length <= room else Content.styled(f"? {sum(waiting.values())} elsewhere", look.WARN)


def unread(count: int) -> Content:
    glyph, word, style = look.UNREAD
    return Content.styled(f"{glyph} {count} {word}" if count else "", style)


def label(box: Widget, title: Content, subtitle: Content) -> None:
    """Set the border's texts, and cause no repaint if they are the same."""
    if box.border_title != (title.markup or None):
        box.border_title = title or None
    if box.border_subtitle != (subtitle.markup or None):
        box.border_subtitle = subtitle or None
