"""The stand-in as one more provider."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.provider import Health, Readiness
from loopdeck.model.reading import Choice, Dialog, Option, Reading, Role
from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import Replied, Signal
from loopdeck.model.states import State
from loopdeck.model.text import squashed
from loopdeck.model.usage import Usage, UsageWindow
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.ports import (
    EVENTS_FILE,
    EventsPort,
    Install,
    KeyStep,
    Launch,
    LaunchOptions,
    LimitsPort,
    Provider,
    ScreenPort,
    Script,
    TranscriptPort,
)

SWITCH = "LOOPDECK_STANDIN"
"""Offers the stand-in when set: to `1`, or to the path of a file of scripts."""

ROLES = {"Yes": Role.YES, "No": Role.NO, "Type something else": Role.TEXT}
FOOTER_STATES = {"ready": State.IDLE, "background task": State.IDLE, "error": State.ERROR, "limit": State.LIMITED}


def launch(install: Install, start: LaunchOptions) -> Launch:
    session, scripts = start.resume or start.new_session, install.env.get(SWITCH, "1")
    argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("program.py"))]
    argv += [f"--events={start.folder / EVENTS_FILE}", f"--memory={start.folder / session}.json"]
    argv += [f"--autonomy={start.autonomy}", f"--prompt={start.prompt}", *(f"--allow={each}" for each in start.allow)]
    argv += (["--resume"] if start.resume else []) + ([f"--scripts={scripts}"] if scripts != "1" else [])
    return Launch(tuple(argv), session=session)


def read(snapshot: Snapshot) -> Reading:
    rows = "\n".join(snapshot.rows).rstrip().split("\n")
    rules = [y for y, row in enumerate(rows) if row and not row.strip("─")]
    if rows[-1].startswith((" press a number", " answer:")):
        dialog = _dialog(rows[rules[-1] + 1 :] if rules else rows, cut=not rules)
        asks = any(option.role is Role.TEXT for option in dialog.options)
        return Reading(State.QUESTION if asks else State.PERMISSION, "dialog", dialog)
    footer = re.match(r"  stand-in · \w+ · ([a-z ]+):? ?(.*)", " ".join(rows[rules[-1] + 1 :])) if rules else None
    if footer is None:
        return Reading(State.UNKNOWN, "no input box")
    draft = "\n".join(row[2:] for row in rows[rules[-2] + 1 if len(rules) > 1 else 0 : rules[-1]])
    state = FOOTER_STATES.get(footer[1], State.WORKING)
    return Reading(state, "footer", draft=draft, background=footer[1] == "background task", message=footer[2])


def _dialog(rows: list[str], *, cut: bool) -> Dialog:
    numbered = [found for row in rows if (found := re.match(r"  (\d)\. (.*)", row))]
    options = tuple(Option(found[2], _role(found[2]), number=int(found[1])) for found in numbered)
    subject = "\n".join(row[2:] for row in rows if row.startswith("│"))
    field = rows[-1].removeprefix(" answer:").strip() if rows[-1].startswith(" answer:") else None
    return Dialog("" if cut else rows[0].strip(), subject, options, cut=cut, field=field)


def _role(label: str) -> Role:
    return Role.LASTING if label.startswith("Yes, and") else ROLES.get(label, Role.CHOICE)


def paste(text: str) -> bytes:
    return f"\x1b[200~{text}\x1b[201~".encode()


def holds(draft: str, text: str) -> bool:
    # Only the end of a long text is on the screen, so accept a match on that.
    return squashed(draft) == squashed(text) or (draft.count("\n") > 4 and squashed(text).endswith(squashed(draft)))


def answer(dialog: Dialog, choice: Choice) -> Script:
    option = dialog.options[choice.options[0]]
    keys = str(option.number).encode()
    if option.role is Role.TEXT:
        yield KeyStep(keys, lambda now: now.dialog is not None and now.dialog.field == "", "the text field opening")
        keys = paste(choice.text.replace("\n", " ")) + b"\r"
    yield KeyStep(keys, lambda now: now.dialog is None or now.dialog.subject != dialog.subject, "the dialog closing")


def interrupt(reading: Reading) -> Script:
    if reading.state is State.WORKING:
        yield KeyStep(b"\x1b", lambda now: now.state is not State.WORKING, "the turn ending")


def parse(record: Mapping[str, Any]) -> Sequence[Signal]:
    event, text, at = record["event"], record["text"], record["at"]
    if event == "replied":
        return [Replied(text)]
    if event == "use":
        fresh, output, *usd = text.split()
        return [Usage(f"{at}:{text}", at, "", int(fresh), int(output), cost_usd=float(usd[0]) if usd else None)]
    if event == "window":
        kind, left_pct, seconds = text.split()
        return [UsageWindow("standin", "default", kind, float(left_pct), at + float(seconds), at)]
    if event == "tool":
        return [ChatEntry("tool", text, at, Tool(record["tool"]), record.get("diff", ""))]
    if event == "result":
        return [ChatEntry("result", text, at, failed=record["failed"])]
    return [ChatEntry("user" if event == "prompt" else "assistant", text, at)]


PROVIDER = Provider(
    name="standin",
    label="Scripted stand-in",
    program=sys.executable,
    detect=lambda install: Health(Readiness.READY),
    launch=launch,
    screen=ScreenPort(read, answer, paste, holds, settle_s=0.05),
    events=EventsPort(parse),
    limits=LimitsPort(reset_time=reset_time),
    transcript=TranscriptPort(resumes=True),
    tool_name=lambda tool: f"loopdeck.{tool}",
    commands={"interrupt": interrupt},
    lists_tools_at_start=False,
    needs=lambda install, start: CliNeeds(readable=(Path(install.env.get(SWITCH, "1")),)),
)
