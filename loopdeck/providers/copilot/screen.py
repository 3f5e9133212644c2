"""Reads Copilot's screen: the conversation, then the input box with a footer, or a dialog in their place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.copilot import dialogs, errors, forms, layout
from loopdeck.providers.copilot.layout import DialogFrame, PromptBox, QuestionForm

VIM_NORMAL = "-- NORMAL --"

_MODE = re.compile(r"(?:^|· )(?P<mode>Interactive|Plan|Autopilot|Shell)(?: \(limited\))?(?: ·(?P<policy> \w+)?|$|  )")
_SPINNER = re.compile(
    r"(?:(?:-- \w+ --|Interactive|Plan|Autopilot[^·]*|Shell|Manual Approval|Allow All|Assisted Permissions) · )*"
    r"[●◉◎○] (?P<doing>.*)"
)
"""The words after the spinner are the model's own."""
_STOPS_A_TURN = re.compile(r"\besc (?:esc|again to) (?:interrupt|cancel|edit prompt|stop agents)")
_AT_REST = re.compile(r"/ commands|@ files|(?:open|use) sidebar|again to (?:exit|clear input|rewind)|copied to ")
_PAGE_KEYS = re.compile(r"(?i)\besc (?:to )?(?:close|cancel|back|go back|exit)|↑/?↓|any key close|focus timeline")
_POPUP_CURSOR = re.compile(r"[┃│ ] ❯ ")
_SIGN_IN_PAGE = re.compile(r" ?(?:What account do you want to log into|Waiting for authorization|Enter one-time code)")
_OPENING = re.compile(r"^ +\[?Current\b|╭─╮╭─╮|Copilot v\S+ uses AI|Check for mistakes|^ +▔+$|^Package extraction")
_SIGNED_OUT = "Please use /login"


def read(screen: Snapshot) -> Reading:
    rows = layout.without_sidebar(screen.rows)
    match part := layout.live_part(rows):
        case DialogFrame():
            return dialogs.read(part)
        case QuestionForm():
            return forms.read(part)
        case PromptBox():
            return _read_box(screen, rows, part)
    return _read_page(rows)


def _read_page(rows: Sequence[str]) -> Reading:
    drawn = [row for row in rows if row]
    if drawn and all(map(_OPENING.search, drawn)):
        return Reading(State.STARTING, "only the tabs and the logo are drawn")
    # Without its last row, a frame is still being drawn.
    if not drawn or drawn[-1].startswith("│") or not any(map(_PAGE_KEYS.search, drawn[-4:])):
        return Reading(State.UNKNOWN, "no input box")
    if asks := next(filter(_SIGN_IN_PAGE.match, drawn[-8:]), ""):
        return Reading(State.SIGNIN, "sign-in page", message=asks.strip())
    return Reading(State.OVERLAY, "a page with its keys")


def _read_box(screen: Snapshot, rows: Sequence[str], box: PromptBox) -> Reading:
    footer = next(iter(rows[box.bottom + 1 :]), "").strip()
    spinner = _SPINNER.match(footer)
    mode = _MODE.search(footer[: spinner.start("doing")] if spinner else footer)
    # Scripts need more of the modes than the level says, and read them from the rule.
    modes = (f" [{mode['mode']}]" if mode else "") + (f" {VIM_NORMAL}" if footer.startswith(VIM_NORMAL) else "")

    def reading(state: State, rule: str, message: str = "") -> Reading:
        return Reading(state, rule + modes, draft=box.text, autonomy=_level(mode), message=message)

    doing, stoppable = spinner["doing"] if spinner else "", _STOPS_A_TURN.search(footer)
    if doing.startswith("Loading") and not stoppable:
        return Reading(State.STARTING, "loading")
    if mode and mode["mode"] == "Shell":
        return Reading(State.OVERLAY, "the box takes a shell command")
    # A narrow footer cuts these words short, and the title has them too.
    if doing.startswith("Waiting for b") or (doing.startswith("Wait") and "Waiting for background" in screen.title):
        return replace(reading(State.IDLE, "waiting for background work"), background=True)
    if spinner or stoppable:
        return reading(State.WORKING, "spinner in the footer")
    if not (mode or _AT_REST.search(footer)):
        return _read_page(rows)
    above = rows[: box.top]
    if box.text and _has_popup(above):
        return reading(State.OVERLAY, "completions above the box")
    if notice := next((row for row in above[-4:] if row.startswith(_SIGNED_OUT)), ""):
        return reading(State.SIGNIN, "sign-in notice above the box", notice)
    if failure := errors.last_failure(screen, above):
        return reading(errors.state_after(failure), "failure above the box", failure)
    return reading(State.IDLE, "input box")


def mode_of(reading: Reading) -> str:
    """`Interactive`, `Plan` or `Autopilot`; empty if the footer did not say."""
    return reading.rule.partition("[")[2].partition("]")[0]


def _level(mode: re.Match[str] | None) -> Autonomy | None:
    if mode and mode["mode"] == "Plan":
        return Autonomy.PLAN
    levels = {" Manual": Autonomy.ASK, " Allow": Autonomy.FULL, " Assisted": Autonomy.FULL}
    return levels.get(mode["policy"]) if mode else None


def _has_popup(above: Sequence[str]) -> bool:
    """A list of completions takes the place of the folder's row, which is indented by one."""
    for row in reversed(layout.last_paragraph(above)[1]):
        if _POPUP_CURSOR.match(row):
            return True
        if row[1:2].strip():
            break
    return False
