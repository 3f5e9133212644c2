"""A numbered menu, as every CLI draws one: a cursor, numbers in one column, and labels that wrap under themselves."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.frozen import frozen
from loopdeck.providers.common.rows import indent_of

_NUMBERED = re.compile(r" *(?:(?P<mark>[^\w\s]) +)?(?P<number>\d{1,2})\.(?: +|$)")
_SCROLL_MARKS = "↑↓"


@frozen
class MenuItem:
    number: int
    lines: tuple[str, ...]
    """What follows the number, then each row under it, stripped."""
    selected: bool
    row: int
    column: int
    """Where the label starts."""

    @property
    def label(self) -> str:
        return " ".join(self.lines)


@frozen
class NumberedMenu:
    items: tuple[MenuItem, ...]
    start: int
    end: int
    """The menu is `rows[start:end]`."""

    @property
    def cursor(self) -> int | None:
        return next((index for index, item in enumerate(self.items) if item.selected), None)


def last_menu(rows: Sequence[str], cursors: str = "❯›>", *, gap: int = 0) -> NumberedMenu | None:
    """The lowest run of consecutively numbered rows, with at most `gap` other rows between two options.

    A scrolled menu may start above 1, and may show no cursor. The caller decides from the rows around it whether it is
    a live dialog or a list in a reply.
    """
    found: NumberedMenu | None = None
    for index, row in enumerate(rows):
        if found and index == found.end and row and indent_of(row) >= found.items[-1].column:
            last = found.items[-1]
            longer = MenuItem(last.number, (*last.lines, row.strip()), last.selected, last.row, last.column)
            found = NumberedMenu((*found.items[:-1], longer), found.start, index + 1)
        elif item := _item(row, index, cursors):
            if found and index - found.end <= gap and _follows(found.items[-1], item):
                found = NumberedMenu((*found.items, item), found.start, index + 1)
            else:
                found = NumberedMenu((item,), index, index + 1)
    return found


def _item(row: str, index: int, cursors: str) -> MenuItem | None:
    match = _NUMBERED.match(row)
    if not match or (match["mark"] and match["mark"] not in cursors + _SCROLL_MARKS):
        return None
    selected = bool(match["mark"]) and match["mark"] in cursors
    return MenuItem(
        int(match["number"]), (row[match.end() :],), selected, index, max(match.end(), match.end("number") + 2)
    )


def _follows(above: MenuItem, item: MenuItem) -> bool:
    # A tenth option may push its label one column to the right.
    return item.number == above.number + 1 and abs(item.column - above.column) <= 1
