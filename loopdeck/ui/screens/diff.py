"""A diff on the whole screen: its files, one file's lines, and comments on them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content

from loopdeck.model.diff import Diff, DiffLine
from loopdeck.model.errors import Refusal
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.screens.merge import merge
from loopdeck.ui.widgets.bars import Bar
from loopdeck.ui.widgets.code import DiffLines
from loopdeck.ui.widgets.files import FileList, counts

Source = Callable[[], Awaitable[Diff]]


class DiffScreen(ReadOnlyPopup[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-narrow"), (120, "-wide")]  # type: ignore[misc]
    AUTO_FOCUS = "DiffLines"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("J", "file(1)"),
        Binding("K", "file(-1)"),
        Binding("enter", "enter"),
        Binding("c", "comment"),
        Binding("M", "merge"),
        Binding("b", "batch"),
        Binding("R", "reload"),
    ]

    def __init__(self, source: Source) -> None:
        """The screen opens before the diff is read, so that keys which are typed ahead never reach a card."""
        super().__init__()
        self._source = source
        self._diff: Diff | None = None
        self._files, self._code, self._top, self._hints = FileList(), DiffLines(), Bar(id="top"), Bar()

    def compose(self) -> ComposeResult:
        yield self._top
        yield Container(self._files, self._code)
        yield self._hints

    def on_mount(self) -> None:
        self._top.show([look.line("Reading the diff…", look.MUTED)], Content())
        self._hints.show([], look.hint("esc", "back"))
        self.action_reload()

    def action_reload(self) -> None:
        self._replace_worker(self._load)

    def _replace_worker(self, work: Callable[[], Awaitable[None]]) -> None:
        self.run_worker(self.app.guarded(work()), group=work.__name__, exclusive=True)

    async def _load(self) -> None:
        try:
            self._diff = diff = await self._source()
        except Refusal as refusal:
            self.app.warn(str(refusal))
            if self._diff is None and self.is_active:
                self.dismiss(None)
            return
        total = counts(sum(file.added for file in diff.files), sum(file.removed for file in diff.files))
        self._top.show([look.line(diff.title, "bold")], total)
        offered = {
            ("c", "comment"): diff.files and (diff.agent or diff.tasks),
            ("M", "merge"): diff.mergeable,
            ("b", "batch"): diff.batch,
            ("j/k", "line"): diff.files,
            ("J/K", "file"): len(diff.files) > 1,
            ("[/]", "hunk"): diff.files,
            ("h/l", "sideways"): diff.files,
            ("R", "reload"): True,
        }
        self._hints.show([look.hint(*hint) for hint, shown in offered.items() if shown], look.hint("esc", "back"))
        self._files.display = bool(diff.files)
        self._files.show(diff.files)

    def on_file_list_highlighted(self) -> None:
        self._replace_worker(self._open)

    async def _open(self) -> None:
        file, lines = self._files.file, (DiffLine("!", "Nothing has changed yet."),)
        self._files.border_title = f"Files {self._files.cursor + 1}/{len(self._files.files)}"
        try:
            shown = await self.app.deck.review.lines(file) if file else lines
        except Refusal as refusal:
            shown = (DiffLine("!", look.line(str(refusal)).plain),)
        self._code.border_title = look.line(file.path) if file else None
        self._code.show(file.path if file else "", shown)

    def action_file(self, step: int) -> None:
        self._files.action_move(step)

    def action_enter(self) -> None:
        if self.focused is self._files:
            self._code.focus()
        else:
            self.action_comment()

    def action_comment(self) -> None:
        if self._diff and (file := self._files.file):
            # While a file is still being read, the cursor is in the one before.
            line = self._code.line if self._code.path == file.path else None
            self._ask(self._diff, file.path, line, line.text.strip()[:200] if line and line.kind in "+- " else "", "")

    def _ask(self, diff: Diff, path: str, line: DiffLine | None, about: str, words: str) -> None:
        async def send(words: str) -> None:
            try:
                self.app.tell(await self.app.deck.review.comment(diff, path, line, words))
            except Refusal as refusal:
                self._ask(diff, path, line, f"Not sent. {refusal}", words)
            else:
                self._code.commented |= {(path, line)} if line else set()
                self._code.refresh()

        number = line and (line.new or line.old)
        popup = MessagePrompt(f"Comment on {path}:{number}" if number else f"Comment on {path}", about, words)
        self.app.push_screen(popup, lambda typed: self.app.attempt(send(typed)) if typed else None)

    def action_merge(self) -> None:
        if self._diff and self._diff.mergeable:
            self.app.attempt(self._merge(self._diff))

    async def _merge(self, diff: Diff) -> None:
        try:
            await merge(self.app, diff.mergeable, diff.tree)
        finally:
            self.action_reload()

    def action_batch(self) -> None:
        if self._diff and self._diff.batch:
            self.app.push_screen(DiffScreen(self.app.deck.review.batch_diff))
