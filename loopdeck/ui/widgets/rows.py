"""Lists to move through."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from loopdeck.ui import look
from loopdeck.ui.pane.private import replace_row


class SelectList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id, markup=False)


class Rows(SelectList):
    """A list of rows that keeps its selection while they change."""

    def __init__(self, *, empty: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self._rows: dict[str, Content] = {}
        self._empty = empty
        self.filter = ""
        self._show_empty()

    @property
    def selected(self) -> str | None:
        option = self.highlighted_option
        return option.id if option else None

    @property
    def keys(self) -> list[str]:
        return list(self._rows)

    def select(self, key: str) -> None:
        if key in self._rows:
            self.highlighted = self.get_option_index(key)

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_to_highlight)

    def when_empty(self, text: str) -> None:
        if text != self._empty:
            self._empty = text
            self._show_empty()

    def show(self, rows: Mapping[str, Content], *, keep_place: bool = False) -> None:
        rows = {key: row for key, row in rows.items() if self.filter.lower() in row.plain.lower()}
        subtitle = look.joined([look.line(f"/{self.filter}"), look.hint("esc", "clears")]) if self.filter else None
        if self.border_subtitle != (subtitle and subtitle.markup):
            self.border_subtitle = subtitle
            self._show_empty()
        if list(rows) == list(self._rows):
            for key, row in rows.items():
                if not row.is_same(self._rows[key]):
                    replace_row(self, key, row)
            self._rows = dict(rows)
            return
        selected, place = None if keep_place else self.selected, self.highlighted or 0
        self._rows = dict(rows)
        self._show_empty()
        if rows:
            self.set_options(Option(row, id=key) for key, row in rows.items())
            self.highlighted = (
                list(rows).index(selected) if selected and selected in rows else min(place, len(rows) - 1)
            )

    def _show_empty(self) -> None:
        # Set directly, because a CSS class would take effect only after the new rows have been measured.
        self.styles.text_wrap = "nowrap" if self._rows else "wrap"
        if not self._rows:
            self.set_options([Option(Content("Nothing matches." if self.filter else self._empty), disabled=True)])
