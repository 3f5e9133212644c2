"""Collected comments: as rows under their lines of a diff, and in the popup that sends them."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from loopdeck.model.comments import HeldComment
from loopdeck.model.diff import DiffLine
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import plural
from loopdeck.model.text import printable
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, Scroller, frame
from loopdeck.ui.screens.editor import MessageEditor, editor_keys
from loopdeck.ui.widgets.text import FittedText


def with_comments(
    lines: Sequence[DiffLine], comments: Sequence[HeldComment], width: int
) -> tuple[list[DiffLine], dict[int, HeldComment]]:
    """The rows to show, and the comment that each of them has or is part of. One without a line goes to the top."""
    under: dict[int | None, list[HeldComment]] = defaultdict(list)
    for comment in comments:
        under[comment.row_in(lines)].append(comment)
    rows: list[DiffLine] = []
    owners: dict[int, HeldComment] = {}
    for place, line in ((None, None), *enumerate(lines)):
        if line:
            rows.append(line)
        for comment in under.get(place, ()):
            if line:
                owners.setdefault(len(rows) - 1, comment)
            moved = f"(on line {comment.new or comment.old}, since changed) " if comment.kind and not line else ""
            for paragraph in printable(moved + comment.words).split("\n"):
                for part in textwrap.wrap(paragraph, max(width, 10)) or [""]:
                    owners[len(rows)] = comment
                    rows.append(DiffLine("#", part))
    return rows, owners


class SendComments(Popup[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]
    AUTO_FOCUS = "MessageEditor"

    def __init__(self, agent: str, comments: Sequence[HeldComment]) -> None:
        super().__init__()
        self._agent, self._title = agent, f"Send {plural(len(comments), 'comment')} to {agent}"
        rows = (Content.assemble(look.line(each.place, look.KEY), "  ", look.text(each.words)) for each in comments)
        self._list = Scroller(Static(Content("\n").join(rows)))
        self._last_words = MessageEditor(f"comments for {agent}", placeholder="Anything to add? May stay empty.")
        self._status = FittedText(editor_keys, classes="status")

    def compose(self) -> ComposeResult:
        yield frame(self._title, {"enter": "send", "esc": "not yet"}, self._list, self._last_words, self._status)

    def action_page(self, pages: int) -> None:
        self._list.scroll_relative(y=pages * self._list.size.height, animate=False)

    def on_message_editor_submitted(self) -> None:
        if not self.is_active:
            return
        try:
            self.app.tell(self.app.deck.comments.send(self._agent, self._last_words.text))
        except Refusal as refusal:
            complaint = look.text(f"Not sent. {refusal}", look.BAD)
            self._status.fit(lambda width: complaint)
        else:
            self._last_words.take()
            self.dismiss(True)
