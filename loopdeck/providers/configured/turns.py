"""A configured CLI as a lane. The pane runs `turn_runner.py`, which runs the CLI's command once for each message."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from loopdeck.model.chat import ChatEntry
from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import Replied, Signal
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.configured import turn_runner
from loopdeck.providers.configured.definition import CliDefinition, as_message
from loopdeck.providers.configured.pane import refuse_to_answer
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

_PLAN_FILE = "turns.json"


def provider(cli: CliDefinition, in_a_pane: Provider) -> Provider:
    return replace(
        in_a_pane,
        launch=partial(_launch, cli),
        screen=ScreenPort(
            _read,
            refuse_to_answer,
            lambda text: turn_runner.PASTE_START + as_message(text).encode() + turn_runner.PASTE_END,
            lambda draft, text: draft.endswith(turn_runner.checksum(as_message(text))),
        ),
        events=EventsPort(_parse),
        transcript=TranscriptPort(resumes=True),
        limits=LimitsPort(reset_time=reset_time),
        commands={"interrupt": _interrupt},
        levels=frozenset(Autonomy),
        needs=lambda install, start: cli.turn.needs,
    )


def cannot_work_alone(cli: CliDefinition, autonomy: Autonomy, sandboxed: bool) -> str:
    section = f"providers.{cli.name}.turn"
    if not cli.turn.command:
        return f"{cli.name} only works in a pane. Give it a command for one turn as `{section}.command`."
    if autonomy is Autonomy.FULL or (sandboxed and autonomy is not Autonomy.ASK):
        return ""
    if sandboxed:
        return f"{cli.name} cannot ask before it acts. Set the autonomy to `edit`, or use another provider."
    if autonomy is not Autonomy.PLAN:
        return (
            f"{cli.name} cannot ask before it acts, and no sandbox holds it here. To let it do all that you can, "
            "set the charter's `autonomy` or the setting `goal.autonomy` to `full`. Or use another provider."
        )
    if not cli.turn.read_only:
        return (
            f"Nothing here keeps {cli.name} from writing. Set `{section}.read_only`, or use another provider to read."
        )
    return ""


def _launch(cli: CliDefinition, install: Install, start: LaunchOptions) -> Launch:
    command = cli.turn.read_only if start.autonomy is Autonomy.PLAN else cli.turn.command
    session = start.resume or start.new_session
    plan = turn_runner.TurnPlan(
        argv=[*cli.argv(command, install, start), *start.extra_args],
        failures=dict(cli.turn.failures),
        events=str(start.folder / EVENTS_FILE),
        memory=str(start.folder / f"{session}.json"),
        prompt_file=str(start.folder / "prompt.md"),
        prompt=as_message(start.prompt) if start.prompt else "",
    )
    argv = (sys.executable, "-I", "-S", turn_runner.__file__, str(start.folder / _PLAN_FILE))
    return Launch(argv, files={_PLAN_FILE: json.dumps(plan._asdict())}, session=session)


def _read(snapshot: Snapshot) -> Reading:
    """The runner's footer is always last on the screen, so nothing that the CLI prints can pass for it."""
    rows = "\n".join(snapshot.rows).rstrip().split("\n")
    headings = [(y, found[1]) for y, row in enumerate(rows) if (found := turn_runner.HEADING.fullmatch(row))]
    if not headings:
        return Reading(State.UNKNOWN, "no footer")
    y, state = headings[-1]
    if state == State.WORKING:
        return Reading(State.WORKING, "footer")
    box = next((place for place in range(y + 1, len(rows)) if rows[place].startswith(">")), None)
    if box is None:
        return Reading(State.UNKNOWN, "no input box")
    message = " ".join(row.strip() for row in rows[y + 1 : box])
    return Reading(State(state), "footer", draft="".join(rows[box:])[2:], message=message)


def _interrupt(reading: Reading) -> Script:
    yield KeyStep(turn_runner.INTERRUPT, lambda now: now.state is not State.WORKING, "the turn ending")


def _parse(record: Mapping[str, Any]) -> Sequence[Signal]:
    entry = ChatEntry(record["kind"], record["text"], record["at"])
    return [entry, Replied(entry.text)] if entry.kind == "assistant" else [entry]
