"""One file's diff, with a cursor. Only the rows on the screen are drawn, and only their neighbourhood is coloured."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import ClassVar

from pygments.lexers import find_lexer_class_for_filename
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.highlight import HighlightTheme, highlight
from textual.strip import Strip
from textual.style import Style

from loopdeck.model.diff import DiffLine
from loopdeck.ui import look
from loopdeck.ui.widgets.cursor import CursorView

BLOCK = 400
"""Rows that are coloured together."""
MAX_COLOURED = 400
"""A longer line is not coloured: it is minified code or data, on which a lexer can take seconds."""
SIDEWAYS = 16
KINDS = {
    "+": (look.GOOD, "on $success 14%"),
    "-": (look.BAD, "on $error 14%"),
    " ": ("", ""),
    "@": ("$text-primary", ""),
    "!": (f"italic {look.MUTED}", ""),
    "#": ("$foreground", "on $warning 22%"),
    "F": ("bold", "on $foreground 10%"),
}


class SyntaxColours(HighlightTheme):
    # Errors get no colour: a hunk starts in the middle of the code, so the lexer finds false ones.
    STYLES: ClassVar = {  # type: ignore[misc]
        token: style.replace("underline", "").strip()
        for token, style in HighlightTheme.STYLES.items()
        if "Error" not in token and token != ("Name",)
    }


def coloured(path: str, lines: Sequence[DiffLine]) -> dict[int, Content]:
    """The coloured lines by index. A row of the kind `F` names the file of the rows after it."""
    starts = [0, *(place for place, line in enumerate(lines) if line.kind == "F")]
    found: dict[int, Content] = {}
    for number, (start, end) in enumerate(pairwise([*starts, len(lines)])):
        part = _coloured_file(lines[start].text if number else path, lines[start:end])
        found |= {start + place: text for place, text in part.items()}
    return found


def _coloured_file(path: str, lines: Sequence[DiffLine]) -> dict[int, Content]:
    """A hunk's old and new sides are lexed apart, as a mix of them is not valid code."""
    # The lexer is chosen by the file's name, because guessing from the text loads every lexer.
    lexer = find_lexer_class_for_filename(path.rpartition("/")[2])
    language = lexer.aliases[0] if lexer and lexer.aliases else "text"
    found: dict[int, Content] = {}
    for _, group in groupby(enumerate(lines), lambda row: row[1].kind == "@"):
        hunk = [(place, line) for place, line in group if len(line.text) <= MAX_COLOURED]
        for kinds in ("- ", "+ "):
            if side := [(place, line.text) for place, line in hunk if line.kind in kinds]:
                code = highlight("".join(f"{text}\n" for _, text in side), language=language, theme=SyntaxColours)
                found |= dict(zip((place for place, _ in side), code.split("\n", allow_blank=True), strict=False))
    return found


class DiffLines(CursorView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right_square_bracket", "hunk(1)"),
        Binding("left_square_bracket", "hunk(-1)"),
        Binding("l,right", "shift(1)"),
        Binding("h,left", "shift(-1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.path = ""
        self.lines: Sequence[DiffLine] = ()
        self.commented: set[tuple[str, DiffLine]] = set()
        self._left, self._digits = 0, 1
        self._blocks: dict[int, dict[int, Content]] = {}

    @property
    def line(self) -> DiffLine | None:
        return self.lines[self.cursor] if self.lines else None

    def show(self, path: str, lines: Sequence[DiffLine]) -> None:
        """Showing the same file again keeps the cursor where it is."""
        if path != self.path:
            self.cursor = next((place for place, line in enumerate(lines) if line.kind in "+-"), 0)
            self._left = 0
            self.scroll_to(y=0, animate=False, immediate=True)
        self.path, self.lines, self._blocks = path, lines, {}
        self._digits = len(str(max((max(line.old, line.new) for line in lines), default=0)))
        self.virtual_size = Size(0, len(lines))
        self.cursor = max(min(self.cursor, len(lines) - 1), 0)
        self.refresh()

    def action_move(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.lines) - 1), 0)
        self.scroll_to_region(Region(0, max(self.cursor - 2, 0), 1, 5), animate=False, immediate=True, x_axis=False)
        self.refresh()

    def action_hunk(self, step: int) -> None:
        places = range(self.cursor + step, len(self.lines) if step > 0 else -1, step)
        place = next((place for place in places if self.lines[place].kind == "@"), self.cursor)
        self.scroll_to(y=max(place - 2, 0), animate=False, immediate=True)
        self.action_move(place - self.cursor)

    def action_shift(self, step: int) -> None:
        top = int(self.scroll_y)
        widest = max((Content(line.text).cell_length for line in self.lines[top : top + self.size.height]), default=0)
        if step < 0 or widest > self._left + self.room:
            self._left = max(self._left + step * SIDEWAYS, 0)
        self.refresh()

    @property
    def room(self) -> int:
        return max(self.scrollable_content_region.width - 2 * self._digits - 5, 1)

    def render_line(self, y: int) -> Strip:
        place, base = int(self.scroll_y) + y, self.visual_style
        if place >= len(self.lines):
            return Strip.blank(self.size.width, base.rich_style)
        line, here = self.lines[place], place == self.cursor
        colour, tint = KINDS[line.kind]
        cursor = look.cursor(self.app.current_theme.dark)
        for layer in filter(None, (tint, cursor if here and self.has_focus else "")):
            base += Style.parse(layer)
        is_code = line.kind in "+- "
        mark = "❯" if here else "●" if (self.path, line) in self.commented else " "
        numbers = " ".join(f"{number or '':>{self._digits}}" for number in (line.old, line.new))
        gutter = Content.assemble(
            (mark, look.KEY), (numbers, look.MUTED), (f" {line.kind if is_code else ' '} ", colour)
        )
        if line.kind == "#":
            gutter = Content.assemble((mark, look.KEY), (f"{numbers} ┃ ", look.WARN))
        elif line.kind == "F":
            gutter = Content.styled(mark, look.KEY)
        text = self._coloured(place) or Content.styled(line.text, "" if is_code else colour)
        left, room = self._left if is_code else 0, max(self.scrollable_content_region.width - gutter.cell_length, 1)
        body = Strip(text.render_segments(base)).crop_extend(left, left + room, base.rich_style)
        if text.cell_length > left + room:
            body = body.crop(0, room - 1) + Strip(Content.styled("›", look.KEY).render_segments(base))
        return Strip(gutter.render_segments(base)) + body

    def _coloured(self, place: int) -> Content | None:
        block, within = divmod(place, BLOCK)
        if block not in self._blocks:
            self._blocks[block] = {}
            self.run_worker(self._colour(self._blocks[block], block * BLOCK), exit_on_error=False)
        return self._blocks[block].get(within)

    async def _colour(self, block: dict[int, Content], start: int) -> None:
        path = next((line.text for line in reversed(self.lines[:start]) if line.kind == "F"), self.path)
        block |= await asyncio.to_thread(coloured, path, self.lines[start : start + BLOCK])
        self.refresh()
