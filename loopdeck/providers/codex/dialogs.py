"""Recognises the dialog or panel that has replaced the input box."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.reading import Dialog, Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.providers.codex import approvals, menus, questions
from loopdeck.providers.codex.menus import CodexPanel
from loopdeck.providers.common.menu import NumberedMenu

PERMISSIONS_PICKER, FULL_ACCESS = "Update Model Permissions", "Enable full access?"
PAGER = "a pager"

_PICKER = re.compile(rf"(?:Select|Configure) |{PERMISSIONS_PICKER}|{re.escape(FULL_ACCESS)}|Where should the new")
_VIM_MODE = re.compile(r" {20,}(?:INSERT|NORMAL|REPLACE)")
_PAGER = re.compile(r"/ ((?:[A-Z] )+)/ / ")
_SIGNING_IN = re.compile(r"Welcome to Codex|Finish signing in|Use your own OpenAI API key")
_TRUST = re.compile(r"Trust this folder\?|Do you trust the |Hooks need review|You are running Codex in ")
_FIRST_OPTION = re.compile(r"(?<= )› \d\. ")


def read(snapshot: Snapshot, rows: Sequence[str]) -> Reading | None:
    if pager := _PAGER.match(rows[0]):
        return _pager(pager[1].replace(" ", ""), rows)
    # With vim's keys, a text field's mode has a row of its own above the dialog's keys.
    rows = [*rows[:-3], *("" if _VIM_MODE.fullmatch(row) else row for row in rows[-3:])]
    panel = menus.find(rows)
    if panel is None:
        return None
    if "main prompt" in panel.keys or "^] skip" in panel.keys:
        return Reading(State.QUESTION, "an open question beside the turn", questions.opened(rows, panel))
    own = _own_rows(rows, panel.end)
    numbered = next((index for index in own if questions.NUMBERED.match(rows[index])), None)
    if numbered is not None and "submit" in panel.keys and (panel.menu or panel.field is not None):
        if panel.menu and "Field" in rows[numbered] and (tool := approvals.mcp_tool(rows, numbered, panel.menu)):
            return Reading(State.PERMISSION, "an MCP tool's approval", tool)
        return Reading(State.QUESTION, "a numbered question", questions.blocking(rows, numbered, panel))
    if panel.menu:
        return _menu(snapshot, rows, panel, panel.menu)
    if len(own) == panel.end and any(_SIGNING_IN.search(row) for row in rows):
        return Reading(State.SIGNIN, "a step of signing in", message="Codex is waiting for you to sign in.")
    if re.search(r"\besc\b(?! to interrupt)|\bq close", panel.keys):
        return Reading(State.OVERLAY, "a panel with keys to close it")
    return None


def floating(rows: Sequence[str]) -> Reading | None:
    """Read a menu that floats over the history while the input box stays visible."""
    cursor = next(filter(None, map(_FIRST_OPTION.search, reversed(rows))), None)
    if cursor is None:
        return None
    inside = [row[cursor.start() :] for row in rows]
    end = next((index + 1 for index in reversed(range(len(rows))) if menus.KEYS.search(inside[index])), 0)
    panel = menus.find(inside[:end])
    if panel is None or panel.menu is None or "enter select" not in panel.keys:
        return None
    known = next((index for index in range(panel.end) if inside[index].strip() == FULL_ACCESS), None)
    return _unknown(inside, panel.menu, known)


def _pager(name: str, rows: Sequence[str]) -> Reading:
    if name not in ("EXEC", "PATCH", "ELICITATION", "PERMISSIONS"):
        return Reading(State.OVERLAY, PAGER)
    end = next((index for index in reversed(range(len(rows))) if rows[index].startswith("──")), len(rows))
    subject = "\n".join(row for row in rows[1:end] if row != "~").strip("\n")
    return Reading(State.PERMISSION, "an approval under its pager", Dialog("Approval", subject, covered="pager"))


def _own_rows(rows: Sequence[str], end: int) -> range:
    """The rows between a panel's options and the last block of history, from the bottom up."""
    top = next((index for index in reversed(range(end)) if rows[index][:1] in tuple("•›✔✗■")), -1)
    return range(end - 1, top, -1)


def _menu(snapshot: Snapshot, rows: Sequence[str], panel: CodexPanel, menu: NumberedMenu) -> Reading:
    options = approvals.roles(rows, menu)
    own = _own_rows(rows, panel.end)
    start_up = len(own) == panel.end
    if start_up and options[0].label.startswith("Sign in with"):
        return Reading(State.SIGNIN, "the sign-in menu", message="Codex is not signed in.")
    heading = menus.paragraph_start(rows, panel.end)
    if rows[heading].strip() == "Implement this plan?" and options[0].label.startswith("Yes, implement"):
        # Older versions draw this as an approval, newer ones as a plain choice. Both wait for the owner.
        state = State.PERMISSION if "to confirm" in panel.keys else State.QUESTION
        return Reading(state, "the offer to implement a plan", approvals.plan(rows, heading, menu))
    # Only approval menus name a key after each option.
    keyed = any(re.search(r"\((?:\w|esc)\)$", item.label) for item in menu.items)
    if keyed and (dialog := approvals.approval(snapshot, rows, menu)):
        return Reading(State.PERMISSION, "an approval menu", dialog)
    text = [row.strip() for row in rows[own.stop + 1 : panel.end] if row]
    if options[0].label.startswith("Trust and") or (start_up and _TRUST.search(menus.joined(text))):
        title = "Hooks" if "Hooks need review" in text else "Folder trust"
        subject = "\n".join(row for row in text if row != "Folder access")
        return Reading(
            State.TRUST, "a trust menu", Dialog(title, subject, options, menu.cursor, vague=title == "Hooks")
        )
    first = next((index for index in range(panel.end) if rows[index]), heading)
    return _unknown(rows, menu, first if start_up and "^c quit" in panel.keys else None)


def _unknown(rows: Sequence[str], menu: NumberedMenu, top: int | None) -> Reading:
    """Read an unknown menu: a picker that the owner opened is an overlay, and any other menu is a question."""
    top = menus.paragraph_start(rows, menu.start) if top is None else top
    title, *text = [row.strip() for row in rows[top : menu.start] if row.strip(" ↑")] or ["Menu"]
    options = approvals.roles(rows, menu)
    dialog = Dialog(title, menus.joined(text) or title, options, menu.cursor, cut=menu.items[0].number != 1)
    if _PICKER.match(title) or any(option.label.endswith("(current)") for option in options):
        return Reading(State.OVERLAY, "a picker", dialog)
    return Reading(State.QUESTION, "a numbered menu", dialog)
