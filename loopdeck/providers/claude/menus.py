"""Splits the menu at the bottom of the screen into its parts. `dialogs.py` interprets them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.frozen import frozen
from loopdeck.providers.claude.box import is_rule
from loopdeck.providers.common.rows import indent_of

_NUMBERED = re.compile(r"(?P<lead> {0,4}(?:(?P<mark>[❯>↑↓]) )? ?)(?P<number>\d{1,2})\.(?: +|$)")
_POINTED = re.compile(r" {1,4}❯ (?=\S)")
_TICK = re.compile(r"\[([ ✔✓x×])\] ?")
_BUTTON = re.compile(r" *(❯)? +(Submit|Next)")
_KEYS = re.compile(r"(?:^|· )(?:press )?(?:esc|enter|tab|space|ctrl[+-]\w+|[↑←]/?[↓→]|tab/arrow keys) to\b", re.I)
_MORE = re.compile(r" *(?:[↑↓] |\+)\d+ more (?:line|option)")
_MAX_FOOT = 12


@frozen
class ClaudeMenuItem:
    number: int | None
    row: int
    column: int
    """Where the label starts."""
    lines: tuple[str, ...]
    selected: bool
    ticked: bool | None = None
    """None when the option has no tick box."""

    @property
    def text(self) -> str:
        return " ".join(self.lines)


@frozen
class ClaudeMenu:
    history: Sequence[str]
    """The rows above the menu's opening rule."""
    head: Sequence[str]
    """The rows between the opening rule, or the top of the screen, and the first option."""
    opener: str
    """The character of the opening rule; empty when it is off the screen."""
    items: tuple[ClaudeMenuItem, ...]
    hint: str
    """The line that lists the menu's keys, in lower case."""
    scrolled: bool
    """Whether the menu says that some of its rows are not shown."""
    width: int

    @property
    def cursor(self) -> int | None:
        return next((index for index, item in enumerate(self.items) if item.selected), None)


def offers_keys(row: str) -> bool:
    return _KEYS.search(row.strip()) is not None


def opener_above(rows: Sequence[str], end: int) -> int | None:
    return next((index for index in reversed(range(end)) if is_rule(rows[index], "─▔")), None)


def find_menu(rows: Sequence[str], width: int) -> ClaudeMenu | None:
    """The menu at the end of the screen, if only its own hints follow it."""
    items, end = _numbered(rows)
    if not items or any(_POINTED.match(row) for row in rows[end:]):
        items, end = _unnumbered(rows, width)
    foot = [row for row in rows[end:] if row]
    if not items or len(foot) > _MAX_FOOT or any(row[0] in "●⏺✻❯∷▔" for row in foot):
        return None
    opener = opener_above(rows, items[0].row)
    if opener and is_rule(next((row for row in reversed(rows[:opener]) if row), ""), "╌"):
        # The inline renderer draws a second rule between a plan and its menu.
        opener = opener_above(rows, opener)
    first_hint = next((index for index, row in enumerate(foot) if offers_keys(row)), len(foot))
    marked = any(rows[item.row].lstrip()[0] in "↑↓" for item in items)
    return ClaudeMenu(
        history=rows[: opener or 0],
        head=rows[0 if opener is None else opener + 1 : items[0].row],
        opener="" if opener is None else rows[opener][0],
        items=tuple(items),
        hint=" ".join(row.strip() for row in foot[first_hint:]).lower(),
        scrolled=marked or (items[0].number or 1) > 1 or any(map(_MORE.match, foot)),
        width=width,
    )


def _numbered(rows: Sequence[str]) -> tuple[list[ClaudeMenuItem], int]:
    found = [(index, match) for index, row in enumerate(rows) if "." in row[:10] and (match := _NUMBERED.match(row))]
    if not found:
        return [], 0
    run = [found.pop()]
    for index, match in reversed(found):
        below = run[0][1]
        if below["number"] == "1":
            break
        if int(match["number"]) == int(below["number"]) - 1 and abs(match.end("number") - below.end("number")) <= 1:
            run.insert(0, (index, match))
    items: list[ClaudeMenuItem] = []
    end = 0
    for (index, match), limit in zip(run, [*(index for index, _ in run[1:]), None], strict=True):
        tick = _TICK.match(rows[index], match.end())
        column = tick.end() if tick else match.end()
        end = _item_end(rows, index, match.end("number") + 2, limit)
        lines = (rows[index][column:], *(row.strip() for row in rows[index + 1 : end]))
        ticked = tick[1] != " " if tick else None
        items.append(ClaudeMenuItem(int(match["number"]), index, column, lines, match["mark"] in ("❯", ">"), ticked))
    if items[-1].ticked is not None and end < len(rows) and (button := _BUTTON.fullmatch(rows[end])):
        items.append(ClaudeMenuItem(None, end, button.start(2), (button[2],), bool(button[1])))
        end += 1
    return items, end


def _item_end(rows: Sequence[str], start: int, column: int, limit: int | None) -> int:
    """The row after an option's last one. The final option has only the rows that are indented like its label."""
    boxed = _TICK.match(rows[start], column)
    for index in range(start + 1, limit or len(rows)):
        row = rows[index]
        button = boxed and (found := _BUTTON.fullmatch(row)) and found.start(2) <= column
        if not row or is_rule(row) or button or (limit is None and indent_of(row) < column):
            return index
    return limit or len(rows)


def _unnumbered(rows: Sequence[str], width: int) -> tuple[list[ClaudeMenuItem], int]:
    pointed = next(
        ((index, found) for index in reversed(range(len(rows))) if (found := _POINTED.match(rows[index]))), None
    )
    if pointed is None:
        return [], 0
    cursor, column = pointed[0], pointed[1].end()
    start, end = cursor, cursor + 1
    while start and indent_of(rows[start - 1]) >= column:
        start -= 1
    while end < len(rows) and indent_of(rows[end]) >= column:
        end += 1
    items: list[ClaudeMenuItem] = []
    for index in range(start, end):
        text = rows[index][column:].strip()
        wrapped = not text[0].isupper() and is_full(rows[index - 1], text, width)
        in_note = bool(items) and items[-1].text.startswith(("Yes,", "No,")) and indent_of(rows[index]) > column
        if items and index != cursor and (wrapped or in_note):
            last = items.pop()
            items.append(ClaudeMenuItem(None, last.row, column, (*last.lines, text), last.selected, last.ticked))
        else:
            tick = _TICK.match(text)
            label = text[tick.end() :] if tick else text.removeprefix("✔ ")
            items.append(
                ClaudeMenuItem(None, index, column, (label,), index == cursor, tick[1] != " " if tick else None)
            )
    return items, end


def is_full(row: str, following: str, width: int) -> bool:
    """Whether the next row's first word would not have fitted in `row`, which means that the line was wrapped."""
    return len(row) + 1 + len(following.split(" ", 1)[0]) > width - 3
