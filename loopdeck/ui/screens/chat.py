"""An agent's conversation, the same for every provider: searchable, and followed as it grows."""

from __future__ import annotations

import asyncio
import re
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.style import Style
from textual.timer import Timer
from textual.widgets import Input, OptionList

from loopdeck.model.chat import ChatEntry
from loopdeck.model.errors import Refusal
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup, frame
from loopdeck.ui.screens.prompts import Page
from loopdeck.ui.widgets.fields import field
from loopdeck.ui.widgets.rows import SelectList

FOLDED_ROWS = 12
TYPING_S = 0.15
SPEAKERS = {
    "user": ("you", "bold $text-primary"),
    "assistant": ("agent", f"bold {look.GOOD}"),
    "thinking": ("thinking", look.MUTED),
    "result": ("result", look.MUTED),
    "notice": ("notice", look.WARN),
}


def drawn(entry: ChatEntry) -> Content:
    speaker, style = SPEAKERS.get(entry.kind) or (str(entry.tool), look.KEY)
    if entry.failed:
        speaker, style = "failed", look.BAD
    quiet = entry.kind in ("thinking", "result")
    head = look.joined([look.line(entry.subagent, "italic"), Content.styled(speaker, style)])
    body = look.joined([look.text(entry.text.strip(), look.MUTED if quiet else ""), look.diff(entry.diff)], "\n")
    return head + "  " + body


def folded(entry: ChatEntry, search: str) -> Content:
    rows = drawn(entry).split("\n", allow_blank=True)
    shown = [row for number, row in enumerate(rows) if number < FOLDED_ROWS or (search and search in row.plain.lower())]
    if len(shown) < len(rows):
        shown.append(Content.styled(f"… {len(rows) - len(shown)} more lines; enter shows them", look.MUTED))
    content = Content("\n  ").join(shown)
    return (
        content.highlight_regex(re.compile(re.escape(search), re.IGNORECASE), style=Style(reverse=True))
        if search
        else content
    )


class Chat(ReadOnlyPopup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "search")]
    AUTO_FOCUS = "OptionList"

    def __init__(self, agent: str) -> None:
        super().__init__()
        self._agent = agent
        self._entries: list[ChatEntry] = []
        self._shown: list[ChatEntry] = []
        self._list, self._search = SelectList(), Input(compact=True)
        self._search_row = field("Search", self._search)
        self._search_row.display = False
        self._typing: Timer | None = None

    def compose(self) -> ComposeResult:
        hints = {"j/k": "move", "enter": "whole entry", "/": "search", "esc": "back"}
        yield frame(f"{self._agent} · conversation", hints, self._list, self._search_row, classes="wide")

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        changed, count = asyncio.Event(), 0
        stop_listening = self.app.deck.subscribe(changed.set)
        try:
            while True:
                entries, count = await self.app.deck.agents.chat_after(self._agent, count)
                self._entries += entries
                self._add(entries)
                await changed.wait()
                changed.clear()
        except Refusal as refusal:
            self.app.warn(str(refusal))
        finally:
            stop_listening()

    def _add(self, entries: list[ChatEntry]) -> None:
        search = self._search.value.lower()
        found = [entry for entry in entries if search in f"{entry.text}\n{entry.diff}".lower()]
        at_end = self._list.highlighted in (None, len(self._shown) - 1)
        self._shown += found
        self._list.add_options(folded(entry, search) for entry in found)
        if found and at_end:
            self._list.highlighted = len(self._shown) - 1
            self._list.call_after_refresh(self._list.scroll_end, animate=False)

    def on_input_changed(self) -> None:
        # Drawing a long conversation again for every letter would hold up the next one.
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(TYPING_S, self._filter)

    def _filter(self) -> None:
        self._shown = []
        self._list.clear_options()
        self._add(self._entries)

    def on_input_submitted(self) -> None:
        self._list.focus()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.app.push_screen(Page(self._agent, drawn(self._shown[event.option_index])))

    def action_search(self) -> None:
        self._search_row.display = True
        self._search.focus()

    def action_back(self) -> None:
        if self._search_row.display:
            self._search.value, self._search_row.display = "", False
            self._list.focus()
        else:
            super().action_back()
