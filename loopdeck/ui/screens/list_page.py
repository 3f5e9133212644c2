"""A whole screen with a list, all about the selected row beside or under it, and the keys that work on that row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widgets.option_list import Option

from loopdeck.model.frozen import frozen
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup, Scroller
from loopdeck.ui.widgets.rows import SelectList
from loopdeck.ui.widgets.text import Text

SIDE_BY_SIDE_COLS = 130
NARROW_COLS = 70
LIST_SHARE = 0.6
HEADING = "bold $text-primary"


@frozen
class PageRow:
    text: Content
    key: str = ""
    """Empty for a heading, which cannot be selected."""


class ListPage(ReadOnlyPopup[None]):
    """A subclass says what is shown, and calls `draw` when that has changed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("g", "end(False)"), Binding("G", "end(True)")]
    AUTO_FOCUS = "SelectList"

    def __init__(self) -> None:
        super().__init__()
        self.list = SelectList()
        self._head, self._detail, self._keys = Text(id="page-head"), Text(), Text(id="page-keys")
        self._scroller = Scroller(self._detail)
        self._rows: Sequence[PageRow] = ()
        self._described = ""

    def heading(self) -> tuple[Content, Content]:
        """The top line's left and right."""
        raise NotImplementedError

    def rows(self, width: int) -> list[PageRow]:
        raise NotImplementedError

    def detail(self, key: str) -> tuple[str, Content]:
        """The title and the text about a row. `key` is empty when there is no row."""
        raise NotImplementedError

    def keys(self, key: str) -> Mapping[str, str]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._head
        yield Container(self.list, self._scroller, id="page-body")
        yield self._keys

    @property
    def selected(self) -> str:
        option = self.list.highlighted_option
        return (option and option.id) or ""

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < NARROW_COLS

    def subject(self) -> object:
        return self.selected

    def on_mount(self) -> None:
        self.draw()

    def on_resize(self, event: events.Resize) -> None:
        self.draw()

    def draw(self, select: str = "") -> None:
        if not self.is_attached:
            return
        cols = self.app.size.width
        self.set_class(beside := cols >= SIDE_BY_SIDE_COLS, "-beside")
        self.list.styles.width = list_cols = int(cols * LIST_SHARE) if beside else cols
        left, right = self.heading()
        fits = left.cell_length + right.cell_length + 4 <= cols
        self._head.show(spread(left, right, cols - 2) if fits else look.joined([left, right], "\n"))
        # The border, the padding and the scroll bar take five columns.
        rows, select, place = self.rows(list_cols - 5), select or self.selected, self.list.highlighted or 0
        if len(rows) != len(self._rows) or not all(map(_is_same, rows, self._rows)):
            self._rows, top = rows, self.list.scroll_y
            self.list.set_options(Option(row.text, row.key or None, disabled=not row.key) for row in rows)
            self.list.scroll_to(y=top, animate=False, immediate=True)
        places = {row.key: index for index, row in enumerate(rows) if row.key}
        self.list.highlighted = places.get(select, min(places.values(), key=lambda at: abs(at - place), default=None))
        self.list.display = bool(rows)
        self._describe()

    def _describe(self) -> None:
        title, text = self.detail(self.selected)
        self._scroller.border_title = look.line(title)
        self._detail.show(text)
        if self._described != self.selected:
            self._described = self.selected
            self._scroller.scroll_home(animate=False)
        hints = [look.hint(key, label) for key, label in {**self.keys(self.selected), "esc": "back"}.items()]
        self._keys.show(look.wrapped(hints, self.app.size.width - 2))

    def on_option_list_option_highlighted(self) -> None:
        self._describe()
        if self.selected == next((row.key for row in self._rows if row.key), ""):
            # Otherwise the heading above the first row would stay out of view.
            self.list.scroll_home(animate=False)

    def action_end(self, last: bool) -> None:
        (self.list.action_last if last else self.list.action_first)()


def _is_same(one: PageRow, other: PageRow) -> bool:
    return one.key == other.key and one.text.is_same(other.text)


def section(title: str, rows: Sequence[PageRow], *, first: bool = False) -> list[PageRow]:
    """Nothing, if there are no rows."""
    return [PageRow(Content.styled(title if first else f"\n{title}", HEADING)), *rows] if rows else []


def spread(left: Content, right: Content, width: int) -> Content:
    """One line with `right` at its end. `left` is cut to make room."""
    room = width - right.cell_length - 2 if right else width
    return left.truncate(max(room, 1), ellipsis=True, pad=True) + (Content("  ") + right if right else Content())


def paragraphs(*parts: Content | str, **titled: Content | str) -> Content:
    """Blocks of text with a blank line between them. A keyword is its block's title, and empty blocks are left out."""

    def shown(part: Content | str) -> Content:
        return look.text(part) if isinstance(part, str) else part

    blocks = [*map(shown, parts)]
    for title, part in titled.items():
        if part:
            blocks.append(Content.styled(f"{title.replace('_', ' ').capitalize()}\n", HEADING) + shown(part))
    return look.joined(blocks, "\n\n")
