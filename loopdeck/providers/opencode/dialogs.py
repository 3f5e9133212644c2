"""Reads the block that has replaced OpenCode's input box: a request for permission, or a question."""

from __future__ import annotations

import re
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.model.text import squashed
from loopdeck.providers.common.menu import MenuItem, last_menu
from loopdeck.providers.opencode.layout import BAR, Block, paragraphs

COMMAND, EDIT, TOOL = "Shell command", "Edit ", "Call tool "
"""How the titles start of the requests that are not always drawn whole."""
REJECTING, REVIEW, UNANSWERED = "Reject permission", "Review", "(notanswered)"

_BUTTONS = {
    "Permission required": {"Allow once": Role.YES, "Allow always": Role.LASTING, "Reject": Role.NO},
    "Always allow": {"Confirm": Role.LASTING, "Cancel": Role.NO},
}
_TALLEST = 15
"""A request grows to this many rows, and then hides the rest with no mark."""
_OWN_WORDS = "Type your own answer"
_QUESTION_HINT = re.compile(r"(?P<tabs>⇆ tab +)?(?P<options>↑↓ select +)?enter (?:submit|toggle|confirm)\b")
_REJECT_HINT = re.compile(r" *enter confirm  esc cancel$")
_TICK = re.compile(r"\[([ ✓])\] ")


def read(block: Block) -> Reading | None:
    parts = paragraphs(block.rows)
    # A finished block ends with an empty row, and a dialog is the last thing on the screen.
    if not parts or block.rows[-1] or any(block.screen.rows[block.bottom :]):
        return None
    heading = block.rows[parts[0].start]
    if (hint := _QUESTION_HINT.match(block.rows[parts[-1].start])) and (dialog := _question(block, parts, hint)):
        return Reading(State.QUESTION, "question", _checked(dialog, block))
    if heading == f"△ {REJECTING}":
        return Reading(State.PERMISSION, "reason for a rejection", _rejection(block, parts))
    if heading.startswith("△ ") and (dialog := _request(block, parts, heading[2:])):
        return Reading(State.PERMISSION, "request", _checked(dialog, block))
    return None


def _checked(dialog: Dialog, block: Block) -> Dialog:
    """Marks a dialog as cut if it reaches the top of the screen, or if a toast with its own bars lies over it."""
    hidden = block.top <= 1 or any(row.endswith(BAR) for row in block.rows)
    return replace(dialog, cut=True) if hidden else dialog


def _request(block: Block, parts: list[range], heading: str) -> Dialog | None:
    rows, buttons = block.rows, _BUTTONS.get(heading, {})
    # The hints share the buttons' row, or follow it in a narrow terminal.
    drawn = " " + "   ".join(buttons)
    row = next((part[-1] for part in reversed(parts[1:][-2:]) if rows[part[-1]].startswith(drawn)), None)
    if row is None or not buttons:
        return None
    options = tuple(Option(label, role) for label, role in buttons.items())
    cursor = _selected_button(block, row, [drawn.index(label) for label in buttons])
    title, body = heading, "\n".join(rows[parts[0].stop : row]).strip("\n")
    if len(parts[0]) > 1:
        # The kind of request follows an icon, and its path or address may wrap.
        title = "".join(rows[index][4:] for index in parts[0][1:])
    cut = len(rows) >= _TALLEST or not body or title.startswith(TOOL)
    if title == COMMAND:
        body = body.removeprefix("$").removeprefix(" ")
    elif title.startswith(EDIT):
        body = f"{title.removeprefix(EDIT)}\n{body}"
    return Dialog(title, body, options, cursor, cut=cut)


def _selected_button(block: Block, row: int, starts: list[int]) -> int | None:
    """In every theme, the selected button's background is the colour of the dialog's bar."""
    bar = block.style(row, -3)
    if bar is None:
        # Plain text is never a live screen, so nothing is pressed on this. A dialog opens on its first button.
        return None if block.screen.spans else 0
    lit = [index for index, start in enumerate(starts) if (style := block.style(row, start)) and style.bg == bar.fg]
    return lit[0] if len(lit) == 1 else None


def _rejection(block: Block, parts: list[range]) -> Dialog:
    field = "\n".join(_REJECT_HINT.sub("", block.rows[index]) for part in parts[2:] for index in part).strip()
    subject = " ".join(block.rows[index] for part in parts[1:2] for index in part)
    options = (Option("Reject", Role.NO),)
    return Dialog(REJECTING, subject, options, 0, takes_reason=True, covered="field" if field else "", field=field)


def _question(block: Block, parts: list[range], hint: re.Match[str]) -> Dialog | None:
    end = parts[-1].start
    start = parts[1].start if hint["tabs"] and len(parts) > 2 else 0
    if not hint["options"]:
        answers = "\n".join(filter(None, block.rows[start + 1 : end]))
        ways = (Option("Submit", Role.YES), Option("Dismiss", Role.NO))
        return Dialog(REVIEW, answers, ways, 0) if block.rows[start] == REVIEW else None
    menu = last_menu(block.rows[:end], "", gap=1)
    if menu is None:
        return None
    # The second word of a hint is in the theme's muted colour, as are descriptions and the numbers not selected.
    style = block.style(end, hint.start("options") + 3)
    muted = style.fg if style else None
    options = tuple(_option(block, item, muted) for item in menu.items)
    lit = [index for index, item in enumerate(menu.items) if style and _colour(block, item.row, 0) != muted]
    field = _field(block, menu.items[-1], muted) if options[-1].role is Role.TEXT else None
    return Dialog(
        "Question",
        "\n".join(block.rows[start : menu.start]).strip("\n"),
        options,
        lit[0] if len(lit) == 1 else None,
        multiple=all(_TICK.match(item.lines[0]) for item in menu.items),
        cut=menu.items[0].number != 1,
        covered="" if field is None else "field",
        field=field,
    )


def _option(block: Block, item: MenuItem, muted: object) -> Option:
    tick = _TICK.match(item.lines[0])
    label, rest = item.lines[0][tick.end() if tick else 0 :], list(item.lines[1:])
    checked = bool(tick and tick[1] == "✓")
    if label.removesuffix(" ✓") == _OWN_WORDS:
        return Option(_OWN_WORDS, Role.TEXT, number=item.number, checked=checked)
    for row in range(item.row + 1, item.row + len(item.lines)):
        if _colour(block, row, item.column) == muted:
            break
        label += f" {rest.pop(0)}"
    return Option(label.removesuffix(" ✓"), detail=" ".join(rest), number=item.number, checked=checked)


def _field(block: Block, item: MenuItem, muted: object) -> str | None:
    """The text under the last option while it is being typed. Once it is entered it is muted, like the placeholder."""
    text = " ".join(item.lines[1:])
    if squashed(text) == squashed(_OWN_WORDS):
        return ""
    entered = block.screen.spans is not None and _colour(block, item.row + 1, item.column) == muted
    return text if text and not entered else None


def _colour(block: Block, row: int, index: int) -> object:
    style = block.style(row, index)
    return style.fg if style else None
