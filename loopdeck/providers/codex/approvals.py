"""Reads the approval dialogs: for a command, a patch, an MCP tool or a plan."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Role
from loopdeck.model.screen import Snapshot
from loopdeck.providers.codex import history, menus
from loopdeck.providers.common.menu import NumberedMenu

COMMAND, EDITS, MCP, PLAN = "Command", "Edit files", "MCP tool", "Plan"
DESTINATION = "Destination: "
MCP_QUESTION = re.compile(r'Allow (?:the )?(.+?)(?: MCP server)? to run tool "(.+)"\?')

_HEADING = re.compile(r" {0,2}(?:Would you like to|Do you want to (?:approve|allow)) ")
_ELISION = re.compile(r" *\[… \d+ lines?\]")
_FIELD = re.compile(r"[A-Z][a-z]+(?: [a-z]+)?: ")
_PREVIEW = re.compile(r"• (?:Added|Edited|Deleted) .*\(\+\d+ -\d+\)|• (?:Added|Edited|Deleted) \S*$")
_ASIDE = re.compile(r" +(?:└ Tip: |Worked for |\+ Show details)")
_MOST_MCP_ARGUMENTS = 3
"""Codex shows only this many arguments, with no sign that there are more."""


def roles(rows: Sequence[str], menu: NumberedMenu, *, described: bool = True) -> tuple[Option, ...]:
    options = menus.options(rows, menu, described=described)
    return tuple(replace(option, role=menus.role_of(option.label)) for option in options)


def approval(snapshot: Snapshot, rows: Sequence[str], menu: NumberedMenu) -> Dialog | None:
    top = _heading_row(snapshot, rows, menu.start)
    options = roles(rows, menu, described=False)
    if top is None and not options[0].label.startswith("Yes, proceed"):
        return None
    body = [row.removeprefix("  ") for row in rows[top or 0 : menu.start]]
    cut = top is None or menu.items[0].number != 1 or any(map(_ELISION.match, body))
    body = [row for row in body if not _ELISION.match(row)]
    if not any(option.role is Role.NO for option in options):
        # A long subject pushes the No off the screen with no sign of it. Esc still chooses it.
        options, cut = (*options, Option("No", Role.NO)), True
    heading_end = body.index("") if "" in body else len(body)
    heading, body = menus.joined(body[:heading_end]), body[heading_end:]
    dollar = next((index for index, row in enumerate(body) if row.startswith("$ ")), None)
    if top is None:
        title, subject = "Approval", "\n".join([heading, *body])
    elif "following edits" in heading:
        title, (subject, whole) = EDITS, _edits(rows[:top], body)
        cut = cut or not whole
    elif "following command" in heading and dollar is not None:
        about = [field.removeprefix("Reason: ") for field in _fields(body[:dollar]) if field != "Environment: local"]
        title, subject = " · ".join([COMMAND, *about]), "\n".join(body[dollar:])[2:]
    else:
        title, subject = "Approval", "\n".join([heading, *body])
    return Dialog(title, subject.strip("\n"), options, menu.cursor, cut=cut)


def _heading_row(snapshot: Snapshot, rows: Sequence[str], end: int) -> int | None:
    """The row of the dialog's real heading. A command with the same words in it must not hide its own first lines."""
    found = None
    for index in reversed(range(end)):
        if _HEADING.match(rows[index]):
            found = index
            if snapshot.spans and all(span.bold for span in snapshot.spans(index) if span.text.strip()):
                break
        elif rows[index][:1].strip() and (found is not None or rows[index][0] in "•›✔✗■"):
            break
    return found


def _fields(rows: Sequence[str], glue: str = " ") -> list[str]:
    fields: list[str] = []
    for row in filter(None, rows):
        if fields and not _FIELD.match(row + " "):
            fields[-1] += glue + row
        else:
            fields.append(row)
    return fields


def _edits(above: Sequence[str], body: Sequence[str]) -> tuple[str, bool]:
    """The subject of a patch dialog (its files, then the diff drawn above it), and whether that is the whole patch."""
    paths = [field.removeprefix("Destination:").strip() for field in _fields(body, "") if "Destination:" in field]
    newest = next(history.blocks(above), None)
    preview = list(newest.lines) if newest and _PREVIEW.match(newest.head) else []
    shown = "\n".join(row[2:] for row in preview if not _ASIDE.match(row))
    if paths:
        # Versions that list destinations shorten the diff, and with queued patches show the last one's, not this one's.
        return "\n".join([*(DESTINATION + path for path in paths), "", shown]), False
    inside = "\n".join(body).strip("\n")
    return "\n".join(filter(None, [shown, inside])), bool(preview)


def mcp_tool(rows: Sequence[str], top: int, menu: NumberedMenu) -> Dialog | None:
    body = [row.removeprefix("  ") for row in rows[top + 1 : menu.start]]
    options = roles(rows, menu)
    if options[0].label != "Allow":
        return None
    end = body.index("") if "" in body else len(body)
    arguments = [row for row in body[end:] if row]
    count = sum(bool(re.match(r"[\w .-]+: ", row)) for row in arguments)
    cut = count >= _MOST_MCP_ARGUMENTS or any(row.endswith(("…", "...")) for row in body)
    cut = cut or options[-1].role is not Role.NO
    return Dialog(MCP, "\n".join([menus.joined(body[:end]), *arguments]), options, menu.cursor, cut=cut)


def plan(rows: Sequence[str], top: int, menu: NumberedMenu) -> Dialog:
    lines: Sequence[str] = ()
    whole = False
    for block in history.blocks(rows[:top]):
        whole = block.head == "• Proposed Plan"
        if whole or block.head[:1] in " ":
            lines = block.lines[whole:]
            break
        if block.head.startswith("›"):
            # Codex pins the prompt of a long turn to the first row, with the rest of the plan under it.
            lines = block.lines[1:] if block.row == 0 else ()
            break
    subject = "\n".join(row.removeprefix("  ") for row in lines if not _ASIDE.match(row)).strip("\n")
    return Dialog(PLAN, subject or "Implement this plan?", roles(rows, menu), menu.cursor, cut=not whole)
