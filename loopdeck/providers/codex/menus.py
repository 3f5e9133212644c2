"""The parts that all of Codex's dialogs are made of: a numbered menu, perhaps a text field, and a row of keys."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.frozen import frozen
from loopdeck.model.reading import Option, Role
from loopdeck.providers.common.menu import MenuItem, NumberedMenu, last_menu
from loopdeck.providers.common.rows import indent_of

KEYS = re.compile(r"\b(?:[Ee]nter|[Ee]sc)\b|\^c|\bq close|shift\+[←→]|←/→|\btab to ")
_MOST_KEY_ROWS = 6
_FIELD_PLACEHOLDER = re.compile(r"Add notes|Type your answer(?: \(optional\))?")
_LASTING = re.compile(
    r"ask again|always|session|conversation|in the future|never show|clear context|auto review|"
    r"^trust all|^try new model|^update now|^switch to|until next version",
    re.I,
)
_YES = re.compile(
    r"(?:yes, (?:proceed|just this once|continue|implement this plan|grant these permissions for this turn)"
    r"|yes|allow|trust and continue)(?: \(\w\))?",
    re.I,
)
_NO = re.compile(r"no\b|cancel|decline|deny|back to|quit|skip|continue without|use existing|keep current", re.I)


@frozen
class CodexPanel:
    """A dialog or menu that has replaced the input box."""

    end: int
    """The first row of the menu or field. Above it are the heading and subject, and then the history."""
    menu: NumberedMenu | None
    field: str | None
    keys: str


def find(rows: Sequence[str]) -> CodexPanel | None:
    """The panel at the end of the screen. `rows` must not end with blank rows."""
    end = len(rows)
    while end and len(rows) - end < _MOST_KEY_ROWS and _names_keys(rows, end - 1):
        end -= 1
    keys = " ".join(row.strip() for row in rows[end:])
    field, end = _field(rows, end, keys)
    menu = last_menu(rows[:end], "›>")
    if menu and len(menu.items) == 1:
        menu = last_menu(rows[:end], "›>", gap=3)
    if menu and any(row.strip(" ↓") for row in rows[menu.end : end]):
        menu = None
    if menu and (menu.cursor is not None or keys):
        return CodexPanel(menu.start, menu, field, keys)
    return CodexPanel(end, None, field, keys) if keys else None


def _names_keys(rows: Sequence[str], index: int) -> bool:
    row = rows[index]
    if not row or indent_of(row) > 3 or re.match(r" *(?:[›>] |\d+\. |─)", row):
        return False
    # A long list of keys wraps, and its last row may contain no key name.
    return bool(KEYS.search(row)) or (index == len(rows) - 1 and index > 0 and _names_keys(rows, index - 1))


def _field(rows: Sequence[str], end: int, keys: str) -> tuple[str | None, int]:
    """The text in a question's field, and the row where the field starts. It looks like an indented input box."""
    first = next((index for index in reversed(range(end)) if rows[index][:4].strip(" ─")), 0)
    if "submit" not in keys or not end or not rows[first].startswith("  ›"):
        return None, end
    if re.match(r"  › \d+\. ", rows[first]) and "clear notes" not in keys:
        return None, end
    text = "\n".join(row[4:] for row in rows[first:end] if not row.startswith("  ──"))
    return typed(text), first - rows[first - 1].startswith("  ──")


def typed(text: str) -> str:
    return "" if _FIELD_PLACEHOLDER.fullmatch(text.strip()) else text.strip()


def paragraph_start(rows: Sequence[str], end: int) -> int:
    """Where the last run of filled rows before `end` starts."""
    while end and not rows[end - 1]:
        end -= 1
    while end and rows[end - 1]:
        end -= 1
    return end


def joined(rows: Sequence[str]) -> str:
    return " ".join(" ".join(rows).split())


def options(rows: Sequence[str], menu: NumberedMenu, *, described: bool = True) -> tuple[Option, ...]:
    """The options, without roles. Descriptions are in a column of their own, and both columns wrap."""
    gaps = (re.search(r"\S {2,}(?=\S)", rows[item.row][item.column :]) for item in menu.items)
    columns = [item.column + gap.end() for item, gap in zip(menu.items, gaps, strict=True) if gap]
    return tuple(_option(rows, item, min(columns) if columns and described else None) for item in menu.items)


def _option(rows: Sequence[str], item: MenuItem, detail_column: int | None) -> Option:
    if detail_column is None:
        return Option(item.label, number=item.number)
    # Split the first row at its gap and not at the column, because wide characters shift what follows them.
    first, *rest = re.split(r" {2,}", item.lines[0], maxsplit=1)
    labels, details = [first], rest
    for row in rows[item.row + 1 : item.row + len(item.lines)]:
        left, *right = re.split(r" {2,}", row.strip(), maxsplit=1)
        (labels if indent_of(row) == item.column else details).append(left)
        details += right
    return Option(joined(labels), detail=joined(details), number=item.number)


def role_of(label: str) -> Role:
    """The role of an option. Only wording that is known to approve one thing once counts as a yes."""
    if _YES.fullmatch(label):
        return Role.YES
    # What follows a backtick is the agent's own command, which must not decide the role.
    if _LASTING.search(label.partition("`")[0]):
        return Role.LASTING
    return Role.NO if _NO.match(label) else Role.CHOICE
