"""A configured CLI in its own interactive form: how it starts, and what can be known of its state."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Reading
from loopdeck.model.screen import ProgramStatus, Snapshot
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import line
from loopdeck.providers.configured.definition import CliDefinition, as_message
from loopdeck.providers.ports import Install, Launch, LaunchOptions, ScreenPort, Script

_DIALOGS = (State.PERMISSION, State.QUESTION, State.TRUST, State.SIGNIN)
_REPORTED = {"idle": State.IDLE, "done": State.IDLE, "working": State.WORKING, "error": State.ERROR}
_BLOCKED_BY = {"permission": State.PERMISSION, "auth": State.SIGNIN}
_PROGRESS = {1: State.WORKING, 2: State.ERROR, 3: State.WORKING}
_AT_REST = (State.IDLE, State.ERROR, State.LIMITED)


def launch(cli: CliDefinition, install: Install, start: LaunchOptions) -> Launch:
    if start.own_mode:
        return Launch((install.program, *start.extra_args), takes_prompt=False)
    section = f"providers.{cli.name}"
    if start.autonomy is Autonomy.PLAN and Autonomy.PLAN not in cli.autonomy:
        raise Refusal(
            f"loopdeck cannot keep {cli.name} from writing, so it does not start at `plan`. "
            f"Choose another autonomy, or give the CLI's own options for that as `{section}.autonomy.plan`."
        )
    argv = [*cli.argv(cli.command, install, start), *cli.autonomy.get(start.autonomy, ()), *start.extra_args]
    if start.prompt:
        argv += [word.replace("{prompt}", as_message(start.prompt)) for word in cli.prompt_args]
    return Launch(tuple(argv), takes_prompt=bool(cli.prompt_args))


def screen_port(cli: CliDefinition) -> ScreenPort:
    return ScreenPort(
        partial(_read, cli),
        refuse_to_answer,
        lambda text: f"\x1b[200~{as_message(text)}\x1b[201~".encode(),
        partial(_holds, cli),
        knows_little=True,
        finds_input_box="input" in cli.screen,
    )


def refuse_to_answer(dialog: Dialog, choice: Choice) -> Script:
    raise Refusal("loopdeck does not know this CLI's dialogs. Answer it in the pane.")


def _read(cli: CliDefinition, snapshot: Snapshot) -> Reading:
    text = "\n".join(snapshot.rows).rstrip("\n")
    box = _last_match(cli.screen.get("input"), text)
    box = box if box and _has_cursor(box, snapshot) else None
    reading = (
        _matched(cli, _DIALOGS, text, snapshot.title)
        or _reported(snapshot.status)
        or (snapshot.progress in _PROGRESS and Reading(_PROGRESS[snapshot.progress], "OSC 9;4 progress"))
        or _matched(cli, (State.WORKING, State.LIMITED, State.ERROR, State.IDLE), text, snapshot.title)
        or (box and Reading(State.IDLE, "pattern screen.input"))
        or _from_output(snapshot, text)
    )
    # Without paste mode, each line break of a message would be an Enter.
    if box and reading.state in _AT_REST and snapshot.takes_paste:
        return replace(reading, draft=(box["draft"] or "").strip())
    return reading


def _last_match(pattern: str | None, text: str) -> re.Match[str] | None:
    return next(reversed(list(re.finditer(pattern, text, re.MULTILINE))), None) if pattern else None


def _matched(cli: CliDefinition, states: Iterable[State], screen: str, title: str) -> Reading | None:
    for state in states:
        for source, patterns, text in (("screen", cli.screen, screen), ("title", cli.title, title)):
            if found := _last_match(patterns.get(state), text):
                said = "" if state in (State.WORKING, State.IDLE) else line(found[0], 400)
                return Reading(state, f"pattern {source}.{state}", message=said)
    return None


def _reported(status: ProgramStatus | None) -> Reading | None:
    if status and status.state == "blocked":
        return Reading(_BLOCKED_BY.get(status.kind, State.QUESTION), "OSC 7501", message=line(status.message, 400))
    if status and (state := _REPORTED.get(status.state)):
        return Reading(state, "OSC 7501", message=line(status.message, 400) if state is State.ERROR else "")
    return None


def _from_output(snapshot: Snapshot, text: str) -> Reading:
    """Silence and a call may mean a finished turn or a dialog alike, so neither is `idle`."""
    if snapshot.title_spins:
        return Reading(State.WORKING, "a spinner in the title")
    if snapshot.call:
        return Reading(State.UNKNOWN, "the bell or a notification", message=snapshot.call)
    if snapshot.printing:
        return Reading(State.WORKING, "output flows", inferred=True)
    return Reading(State.UNKNOWN, "no pattern matches") if text else Reading(State.STARTING, "nothing is drawn yet")


def _has_cursor(box: re.Match[str], snapshot: Snapshot) -> bool:
    """A box that does not have the cursor may be an old one, or lie under a dialog."""
    first, last = (box.string.count("\n", 0, place) for place in box.span())
    return snapshot.cursor is None or first <= snapshot.cursor[1] <= last


def _holds(cli: CliDefinition, draft: str, text: str) -> bool:
    """Only letters and digits are compared, since a box puts its own signs around each row."""
    if (folded := cli.screen.get("folded")) and re.fullmatch(folded, draft):
        return True
    return re.sub(r"[\W_]", "", draft) == re.sub(r"[\W_]", "", as_message(text))
