"""A diff on the whole screen: its files, one file's lines, and comments on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.events import Resize

from loopdeck.model.comments import HeldComment
from loopdeck.model.diff import Diff, DiffLine
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import plural
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup
from loopdeck.ui.screens.comments import SendComments, with_comments
from loopdeck.ui.screens.editor import MessagePrompt, OwnEditorScreen
from loopdeck.ui.screens.merge import merge
from loopdeck.ui.screens.prompts import Page
from loopdeck.ui.widgets.bars import Bar
from loopdeck.ui.widgets.code import DiffLines
from loopdeck.ui.widgets.files import FileList, counts

Source = Callable[[], Awaitable[Diff]]
KEYS = {
    "c enter": "Comment, or change a comment",
    "s": "Send the comments together",
    "x": "Remove the comment here",
    "M": "Test the work and merge it",
    "V": "Open this line in your editor",
    "j k": "Next and previous line",
    "J K": "Next and previous file",
    "] [": "Next and previous hunk",
    "h l": "Move sideways",
    "space": "Next page",
    "b": "Show the task's whole batch",
    "R": "Read the diff again",
    "esc": "Back; comments are kept",
}


class DiffScreen(ReadOnlyPopup[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-narrow"), (120, "-wide")]  # type: ignore[misc]
    AUTO_FOCUS = "DiffLines"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("J", "file(1)"),
        Binding("K", "file(-1)"),
        Binding("enter", "enter"),
        Binding("c", "comment"),
        Binding("s", "send"),
        Binding("x", "remove_comment"),
        Binding("V", "edit"),
        Binding("question_mark", "keys"),
        Binding("M", "merge"),
        Binding("b", "batch"),
        Binding("R", "reload"),
    ]

    def __init__(self, source: Source) -> None:
        """The screen opens before the diff is read, so that keys which are typed ahead never reach a card."""
        super().__init__()
        self._source = source
        self._diff: Diff | None = None
        self._path = ""
        self._lines: Sequence[DiffLine] = ()
        self._comment_at: dict[int, HeldComment] = {}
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
        self._files.display = bool(diff.files)
        self._files.show(diff.files)
        self._draw()

    def on_file_list_highlighted(self) -> None:
        self._replace_worker(self._open)

    async def _open(self) -> None:
        file, lines = self._files.file, (DiffLine("!", "There are no changes, or all of them have been merged."),)
        self._files.border_title = f"Files {self._files.cursor + 1}/{len(self._files.files)}"
        try:
            self._lines = await self.app.deck.review.lines(file) if file else lines
        except Refusal as refusal:
            self._lines = (DiffLine("!", look.line(str(refusal)).plain),)
        self._path = file.path if file else ""
        self._code.border_title = look.line(file.path) if file else None
        self._draw()

    @property
    def _collects_for(self) -> str:
        """A task's comments go at once, because it could land while they were held."""
        diff = self._diff
        return diff.agent if diff and not diff.tasks and self.app.deck.agents.find(diff.agent) else ""

    def _comments(self) -> tuple[HeldComment, ...]:
        return self.app.deck.comments.held(self._collects_for) if self._collects_for else ()

    def _draw(self) -> None:
        if not (diff := self._diff):
            return
        held = self._comments()
        here = [each for each in held if each.path == self._path]
        # A few columns are spared for line numbers that the file before did not need.
        rows, self._comment_at = with_comments(self._lines, here, self._code.room - 4)
        self._code.show(self._path, rows)
        self._files.comments = Counter(each.path for each in held)
        self._files.refresh()
        offered = {
            ("c", "comment"): diff.files and (diff.agent or diff.tasks),
            ("s", f"send {len(held)}"): held,
            ("M", "merge"): diff.mergeable,
            ("b", "batch"): diff.batch,
            ("x", "remove comment"): here,
            ("J/K", "file"): len(diff.files) > 1,
            ("V", "edit"): diff.files and self._in_folder_of,
            ("[/]", "hunk"): diff.files,
            ("h/l", "sideways"): diff.files,
            ("R", "reload"): True,
        }
        self._hints.show(
            [look.hint(*hint) for hint, shown in offered.items() if shown],
            look.hints(
                {"question_mark": "keys", "esc": "back"} if self.size.width >= 80 else {"question_mark": "keys"}
            ),
        )

    def on_resize(self, event: Resize) -> None:
        self.call_after_refresh(self._draw)

    def action_keys(self) -> None:
        self.app.push_screen(Page("Keys of the diff", look.key_table(KEYS)))

    def action_back(self) -> None:
        if held := self._comments():
            self.app.tell(f"{plural(len(held), 'comment')} kept for {self._collects_for}. In its diff, s sends.")
        super().action_back()

    def action_file(self, step: int) -> None:
        self._files.action_move(step)

    def action_enter(self) -> None:
        if self.focused is self._files:
            self._code.focus()
        else:
            self.action_comment()

    def action_comment(self) -> None:
        if not (self._diff and (file := self._files.file)):
            return
        # While a file is still being read, the cursor is in the one before.
        is_open = self._code.path == file.path
        old = self._comment_at.get(self._code.cursor) if is_open else None
        line = old.line if old else self._code.line if is_open else None
        about = line.text.strip()[:200] if line and line.kind in "+- " else ""
        if self._collects_for:
            self.app.attempt(self._collect(self._collects_for, old or HeldComment.on(file.path, line, ""), about))
        else:
            self._ask(self._diff, file.path, line, about, "")

    async def _collect(self, agent: str, old: HeldComment, about: str) -> None:
        key = f"comment for {agent} on {old.place}"
        words = await self.app.ask(
            MessagePrompt(f"Comment on {old.place}", about, old.words, draft_key=key, verb="add")
        )
        if words is not None:
            self.app.deck.comments.change(agent, old, replace(old, words=words) if words else None)
            self._draw()

    def action_remove_comment(self) -> None:
        if (comment := self._comment_at.get(self._code.cursor)) and self._collects_for:
            self.app.deck.comments.change(self._collects_for, comment)
            self._draw()

    def action_send(self) -> None:
        if held := self._comments():
            self.app.push_screen(SendComments(self._collects_for, held), lambda sent: self._draw())

    @property
    def _in_folder_of(self) -> str:
        """The single agent in whose folder these files are."""
        return (self._collects_for or self._diff.mergeable) if self._diff and self._diff.tree else ""

    def action_edit(self) -> None:
        if self._in_folder_of and self._path and self.is_active:
            line = next((line.new for line in self._code.lines[self._code.cursor :] if line.new), 0)
            self.app.attempt(self._edit(screen := OwnEditorScreen(), line))
            self.app.push_screen(screen)

    async def _edit(self, screen: OwnEditorScreen, line: int) -> None:
        deck = self.app.deck
        try:
            await deck.agents.close(await deck.side_panes.edit(self._in_folder_of, screen.show, self._path, line))
        finally:
            if screen.is_active:
                screen.dismiss(None)
            self.action_reload()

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
