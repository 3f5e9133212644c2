"""What loopdeck types into OpenCode's input box: messages and commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Reading
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import squashed
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import bracketed
from loopdeck.providers.ports import KeyStep, Script

# Ctrl+Alt+Shift with F5 to F11, which `plugins/tui.js` binds.
SUBMIT, _NEXT_AGENT, _AUTO, _COMPACT, _TIMELINE, _MCP, _INTERRUPT = (
    b"\x1b[%d;8~" % number for number in (15, 17, 18, 19, 20, 21, 23)
)
_NOT_A_MESSAGE = re.compile(r"exit|quit|:q|(?!https?://)[^\n]*\.(?i:avif|gif|jpe?g|pdf|png|svg|webp)['\"]*")
"""OpenCode exits on these words, and turns a paste that is the path of a picture into an attachment."""
_MOST_AGENTS = 30


def guarded(text: str) -> str:
    """The spaces keep a leading `/` from being a command, and a final `@name` from opening a list of files."""
    return f" {_as_message(text)} "


def paste(text: str) -> bytes:
    # The first space is typed, since OpenCode trims a paste that it folds.
    return b" " + bracketed(f"{_as_message(text)} ")


def holds(draft: str, text: str) -> bool:
    if folded := re.fullmatch(r"\[Pasted~(\d+)lines\]", squashed(draft)):
        return int(folded[1]) == text.strip().count("\n") + 1 and (int(folded[1]) >= 3 or len(text.encode()) >= 150)
    return bool(draft) and same_text(draft, _as_message(text))


def _as_message(text: str) -> str:
    return f"{text}." if _NOT_A_MESSAGE.fullmatch(text) and (" " not in text or text[0] in "/.~'\"") else text


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    """`ask`, `edit` and `plan` are three of OpenCode's agents. `full` is `edit` with its auto-approval on."""
    if reading.draft is None or reading.state is State.WORKING:
        raise Refusal("OpenCode changes its autonomy only while it is idle. Wait, or interrupt it.")
    if reading.autonomy is level:
        return
    if reading.autonomy is Autonomy.FULL:
        reading = yield KeyStep(_AUTO, _at_the_box(lambda now: now.autonomy is not Autonomy.FULL), "leaving full")
    wanted, first = Autonomy.EDIT if level is Autonomy.FULL else level, reading.rule
    for _ in range(_MOST_AGENTS):
        if reading.autonomy is wanted:
            break
        reading = yield KeyStep(_NEXT_AGENT, _other_agent(reading), "the change to the next agent")
        if reading.rule == first:
            break
    if reading.autonomy is not wanted:
        raise Refusal(f"OpenCode shows no agent for {level}. Widen its pane, or start a new agent at that level.")
    if level is Autonomy.FULL:
        yield KeyStep(_AUTO, lambda now: now.autonomy is level, "the change to full")


def _other_agent(before: Reading) -> Callable[[Reading], bool]:
    # The rule names the agent, which tells apart two of the owner's own that have no level.
    return _at_the_box(lambda now: now.rule != before.rule)


def _at_the_box(wanted: Callable[[Reading], bool]) -> Callable[[Reading], bool]:
    return lambda now: now.draft is not None and wanted(now)


def _interrupt(reading: Reading) -> Script:
    yield KeyStep(_INTERRUPT, _at_the_box(lambda now: now.state is not State.WORKING), "the turn stopping", 30.0)


def _command(key: bytes, state: State, expect: str) -> Callable[[Reading], Script]:
    def script(reading: Reading) -> Script:
        yield KeyStep(key, lambda now: now.state is state, expect)

    return script


COMMANDS: Mapping[str, Callable[[Reading], Script]] = {
    "interrupt": _interrupt,
    "compact": _command(_COMPACT, State.WORKING, "the start of the compaction"),
    "rewind": _command(_TIMELINE, State.OVERLAY, "the list of messages opening"),
    "mcp": _command(_MCP, State.OVERLAY, "the list of servers opening"),
}
