"""The files of a diff. Only the rows on the screen are drawn, so there may be any number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.style import Style

from loopdeck.model.diff import FileChange
from loopdeck.ui import look
from loopdeck.ui.widgets.cursor import CursorView

STATUS_STYLES = {"A": look.GOOD, "D": look.BAD, "R": "$text-primary"}


def counts(added: int, removed: int) -> Content:
    parts = [
        Content.styled(f"+{added}" if added else "", look.GOOD),
        Content.styled(f"−{removed}" if removed else "", look.BAD),
    ]
    return look.joined(parts, " ")


class FileList(CursorView):
    class Highlighted(Message):
        """Another file is selected."""

    def __init__(self) -> None:
        super().__init__()
        self.files: Sequence[FileChange] = ()
        self.comments: Counter[str] = Counter()

    @property
    def file(self) -> FileChange | None:
        return self.files[self.cursor] if self.files else None

    def show(self, files: Sequence[FileChange]) -> None:
        path = self.file.path if self.file else ""
        self.files, self.virtual_size = files, Size(0, len(files))
        self.cursor = next((place for place, file in enumerate(files) if file.path == path), 0)
        self.refresh(layout=True)
        self.action_move(0)

    def action_move(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.files) - 1), 0)
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, x_axis=False)
        self.refresh()
        self.post_message(self.Highlighted())

    def render_line(self, y: int) -> Strip:
        place, base = int(self.scroll_y) + y, self.visual_style
        if place >= len(self.files):
            return Strip.blank(self.size.width, base.rich_style)
        file, here = self.files[place], place == self.cursor
        if here:
            base += Style.parse(
                f"bold {look.cursor(self.app.current_theme.dark)}" if self.has_focus else "on $foreground 12%"
            )
        right = Content.styled("binary", look.MUTED) if file.binary else counts(file.added, file.removed)
        held = self.comments[file.path]
        right = look.joined([Content.styled(f"●{held}" if held else "", look.WARN), right], " ")
        room = max(self.scrollable_content_region.width - right.cell_length - 4, 2)
        path = look.line(file.path).plain
        # A long path is cut at its start, to keep the file's name.
        name = Content(path if len(path) <= room else f"…{path[1 - room :]}").truncate(room, ellipsis=True, pad=True)
        status = (f"{file.status} ", STATUS_STYLES.get(file.status, look.WARN))
        return Strip(Content.assemble(("❯" if here else " ", look.KEY), status, name, " ", right).render_segments(base))
