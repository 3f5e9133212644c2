"""Reads OpenCode's screen. Its lowest block is the input box, with a footer under it, or a dialog in its place."""

from __future__ import annotations

import re
from dataclasses import replace

from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import squashed
from loopdeck.providers.opencode import dialogs, errors
from loopdeck.providers.opencode.layout import BAR, Block, lowest_block, paragraphs, picker_title, without_sidebar

AGENTS = {Autonomy.ASK: "build-ask", Autonomy.EDIT: "build-edit", Autonomy.PLAN: "plan"}
"""The agent of OpenCode that has each level's rules. The input box shows its name."""

_LEVELS = {name: level for level, name in AGENTS.items()}
_AGENT = re.compile(r"(?P<name>[^·]+?)(?P<auto> auto)? ?·")
_PLACEHOLDER = re.compile(r'Askanything…"[^"]*"')
_SPINNER = re.compile(r" *(?:[⬝■]|\[⋯\])")
_COMPLETION = re.compile(rf" \S.*{BAR}")
_SUBAGENT_KEYS = re.compile(r"Parent\b.*Prev\b.*Next\b")
_LOADING = re.compile(r"\W*(?:Loading plugins|Finishing startup)\W*")
_WIDE_COLS = 121
"""From this width the sidebar stands beside the conversation. In a narrower terminal it lies over it."""


def read(screen: Snapshot) -> Reading:
    if screen.status and screen.status.kind == "opening":
        return Reading(State.STARTING, "OSC 7501")
    if title := picker_title(screen):
        if title == "Connect a provider":
            return Reading(State.SIGNIN, "the list of services to connect", message=title)
        return Reading(State.OVERLAY, "picker")
    main = without_sidebar(screen)
    if main and screen.cursor and screen.cols < _WIDE_COLS:
        return Reading(State.OVERLAY, "the sidebar covers the conversation")
    block = lowest_block(main or screen)
    if block is None and _LOADING.fullmatch("".join(screen.rows).strip()):
        return Reading(State.STARTING, "loading")
    if block is None:
        return Reading(State.UNKNOWN, "no input box")
    if block.rows[-1]:
        return _read_box(block)
    if reading := dialogs.read(block):
        return reading
    if _SUBAGENT_KEYS.search("".join(block.rows)):
        return Reading(State.OVERLAY, "a subagent's conversation")
    return Reading(State.UNKNOWN, "neither an input box nor a dialog")


def _read_box(box: Block) -> Reading:
    """The box is an empty row, the draft, an empty row, and the names of the agent and the model."""
    # A theme without backgrounds leaves the row of the lower edge blank.
    below = (*box.screen.rows[box.bottom :], "", "")
    edge, footer = below[0], below[1:]
    names = paragraphs(box.rows)[-1].start
    if edge.strip(" ╹▀") or not footer[0] or names < 3:
        return Reading(State.UNKNOWN, "no footer")
    if box.rows[names] == "Shell":
        return Reading(State.OVERLAY, "the input box takes a shell command")
    if any(map(_COMPLETION.fullmatch, box.rows)):
        return Reading(State.OVERLAY, "completions above the input box")
    agent = _AGENT.match(box.rows[names])
    if agent is None:
        return Reading(State.UNKNOWN, "no agent in the input box")
    level = Autonomy.FULL if agent["auto"] else _LEVELS.get(agent["name"].lower())
    draft = _draft(box, names)
    if _SPINNER.match(footer[0]) or "[retry" in "".join(footer):
        # No draft during a long wait, as a message would only be queued behind it.
        reading = errors.long_wait(" ".join(footer)) or Reading(State.WORKING, "spinner in the footer", draft=draft)
        return replace(reading, autonomy=level)
    if box.screen.status and box.screen.status.state == "working" and not draft:
        return Reading(State.WORKING, "OSC 7501", draft=draft, autonomy=level)
    if "Noproviderselected" in squashed(box.rows[names]):
        return Reading(State.SIGNIN, "no model in the input box", draft=draft, message="OpenCode has no model.")
    reading = errors.last_failure(box) or Reading(State.IDLE, "input box")
    return replace(reading, rule=f"{reading.rule} of {agent['name'].strip()}", draft=draft, autonomy=level)


def _draft(box: Block, names: int) -> str:
    draft = "\n".join(box.rows[1 : names - 1])
    # The same words, typed, would have moved the cursor.
    untouched = box.screen.cursor is None or box.screen.cursor[0] == box.col + 3
    return "" if untouched and _PLACEHOLDER.fullmatch(squashed(draft)) else draft
