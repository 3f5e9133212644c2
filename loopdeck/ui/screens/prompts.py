"""Small questions to the owner: a choice, a few words, a confirmation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import ClassVar, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, ReadOnlyPopup, Scroller, frame
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import FittedText

T = TypeVar("T")


class MenuPopup(Popup[str]):
    def __init__(
        self,
        title: str,
        rows: Mapping[str, str | Content],
        *,
        empty: str = "",
        shortcut: Callable[[str], str | None] = lambda key: None,
    ) -> None:
        """`shortcut` gives the row that a key stands for."""
        super().__init__()
        self._rows, self._shortcut = rows, shortcut
        self._title, self._list = title, Rows(empty=empty)
        self._list.show({key: look.line(row) if isinstance(row, str) else row for key, row in rows.items()})

    def compose(self) -> ComposeResult:
        yield frame(self._title, {"enter": "choose", "esc": "back"}, self._list)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option.id)

    def on_key(self, event: events.Key) -> None:
        if self.is_active and (row := self._shortcut(event.key)) in self._rows:
            event.stop().prevent_default()
            self.dismiss(row)


class TextPrompt(Popup[str]):
    def __init__(self, title: str, about: str = "", value: str = "") -> None:
        super().__init__()
        self._title, self._about, self._value = title, about, value

    def compose(self) -> ComposeResult:
        about = [Static(look.text(self._about, look.MUTED), classes="about")] if self._about else []
        yield frame(self._title, {"enter": "done", "esc": "back"}, *about, Input(self._value, compact=True))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class NoticePopup(Popup[None]):
    """It swallows every key but Esc."""

    def __init__(self, title: str, body: Content) -> None:
        super().__init__()
        self._title, self._body = title, body

    def compose(self) -> ComposeResult:
        yield frame(self._title, {"esc": "back"}, Static(self._body))


class Page(ReadOnlyPopup[bool]):
    """A page of text to read."""

    HINTS: ClassVar[dict[str, str]] = {"esc": "back"}

    def __init__(self, title: str, body: str | Content | Callable[[int], Content], classes: str = "") -> None:
        """`body` can be a function of the width."""
        super().__init__()
        body = look.text(body) if isinstance(body, str) else body
        self._scroller = Scroller(Static(body) if isinstance(body, Content) else FittedText(body))
        self._box = frame(title, self.HINTS, self._scroller, classes=classes)

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.watch(self._scroller, "show_vertical_scrollbar", self._show_scroll_hint)

    def _show_scroll_hint(self, is_long: bool) -> None:
        self._box.show_keys(({"j/k space": "scroll"} if is_long else {}) | self.HINTS)


class Confirm(Page):
    """For what is hard to undo: the question, and what would be lost. Only `y` says yes."""

    HINTS: ClassVar[dict[str, str]] = {"y": "yes", "n": "no"}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)"), Binding("n,enter", "back")]


class GuardedConfirm(Confirm):
    """For a question that `y` opens, or that lists commands: a `y` that is doubled or in a word is no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree")]

    def action_agree(self) -> None:
        self.if_meant(lambda: self.dismiss(True))


class ProgressPopup(Popup[None]):
    """Shown while slow work runs. Esc cancels the work."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self._step = title, Static(Content.styled("Working…", look.MUTED))

    def compose(self) -> ComposeResult:
        yield frame(self._title, {"esc": "cancel"}, self._step)

    def say(self, step: str) -> None:
        self._step.update(look.text(step))

    async def during(self, app: App[None], work: Coroutine[object, object, T]) -> T | None:
        task = asyncio.create_task(work)

        def cancel(_: None) -> None:
            task.cancel()

        await app.push_screen(self, cancel)
        await asyncio.wait([task])
        if self.is_active:
            await self.dismiss(None)
        return None if task.cancelled() else task.result()
