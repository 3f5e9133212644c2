"""Puts a task's story, the timeline and the gates' output together from the journal and the run directory."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.board.sources import task_source
from loopdeck.history.stored_loop import StoredLoop
from loopdeck.loop import effects as fx
from loopdeck.loop.story import PURPOSES
from loopdeck.loop.values import Ticket
from loopdeck.loop.view import view
from loopdeck.model import figures
from loopdeck.model.ledger import Totals
from loopdeck.model.loop import Phase
from loopdeck.model.story import MARKS, LiveOutput, Story, StoryEntry, Timeline, TimelineRow
from loopdeck.repo.command import CONTROLS
from loopdeck.runner.checks import log_of

LIVE_BYTES = 40_000
STORY_LINES = 12
_GOOD_FAILURES = {f"{PURPOSES[purpose]} fails" for purpose in ("check-at-base", "tests-at-base")}


def story(stored: StoredLoop, ticket: Ticket, entries: Sequence[StoryEntry], totals: Totals) -> Story:
    """This blocks."""
    told, rounds = [], 0
    for entry in (entry for entry in entries if entry.heading):
        rounds += entry.round
        heading = f"Round {rounds}: {entry.heading}" if entry.round else entry.heading
        heading += ", as it should" if heading in _GOOD_FAILURES else ""
        body = f"{entry.body}\n{_last(tail(Path(entry.log)))}".strip() if entry.log else entry.body
        told.append(replace(entry, heading=heading, body=body))
    running = [
        StoryEntry(each.since, ticket.id, f"Running: {each.title}", _last(each.text))
        for each in outputs(stored, ticket.id)
    ]
    brief = StoryEntry(entries[0].at if entries else 0.0, ticket.id, "Brief", _brief(stored, ticket))
    return Story(ticket.id, ticket.title, _facts(stored, ticket, rounds, totals), (brief, *told, *running))


def _facts(stored: StoredLoop, ticket: Ticket, rounds: int, totals: Totals) -> tuple[tuple[str, str], ...]:
    shown, work = view(stored.state), stored.state.works.get(ticket.id)
    note = next((task.note for task in (*shown.hold, *shown.landing) if task.id == ticket.id), "")
    phase = (
        MARKS[work.phase][1] if work else "on hold" if note else "not started" if shown.state == "closed" else "ready"
    )
    facts = {"State": f"{phase} in {shown.name}" + (f": {note}" if note else "")}
    if work and work.park:
        facts |= {"Parked": f"{work.park.reason}: {work.park.blocker}", "Resume": work.park.resume}
    if work and work.workspace:
        facts["Rounds"] = str(rounds)
        facts["Cost"] = figures.described(totals) if totals.tokens or totals.cost_usd else "no usage was reported"
        facts["Commit"] = work.commit if work.phase in (Phase.LANDED, Phase.STAGED) else ""
        facts["Comments"] = f"{len(work.comments)} not yet passed on" if work.comments else ""
        facts["Files"] = str((stored.run.folder / work.workspace).relative_to(stored.run.root))
    return tuple((name, value) for name, value in facts.items() if value)


def _brief(stored: StoredLoop, ticket: Ticket) -> str:
    work = stored.state.works.get(ticket.id)
    if work and work.workspace:
        return tail(stored.run.folder / work.workspace / "brief.md") or "The run directory does not hold it."
    task = task_source(stored.run.root, stored.run.tracker).read().find(ticket.id)
    return "\n".join([task.description if task else "", *(f"- {text}" for text in ticket.criteria)]).strip()


def timeline(stored: StoredLoop, moves: Sequence[StoryEntry], now: float) -> Timeline:
    by_task: dict[str, list[StoryEntry]] = {}
    for entry in moves:
        by_task.setdefault(entry.task, []).append(entry)
    tracks = tuple(
        TimelineRow(
            task,
            ticket.title if (ticket := stored.ticket(task)) else "",
            tuple(dict.fromkeys(entry.lane for entry in entries if entry.lane)),
            tuple((entry.at, entry.phase) for entry in entries if entry.phase),
        )
        for task, entries in by_task.items()
    )
    start, last = (moves[0].at, moves[-1].at) if moves else (now, now)
    return Timeline(stored.run.name, start, last if stored.state.controls.closed else max(now, last), tracks)


def outputs(stored: StoredLoop, task: str = "") -> list[LiveOutput]:
    """Of the checks that run now. This blocks."""
    found = []
    for job in stored.state.jobs.values():
        check = job.effect
        if isinstance(check, fx.RunCheck) and job.started_at is not None and task in ("", *check.tasks):
            parts = []
            for number, command in enumerate(check.commands):
                log = log_of(stored.run, check, number)
                if log.exists():
                    parts.append(f"$ {command}\n{tail(log)}")
                elif (setup := log.with_suffix(".setup.log")).exists():
                    parts.append(f"$ {stored.run.setup}\n{tail(setup)}")
            what = f"batch {check.batch}" if check.batch else ", ".join(check.tasks)
            title = f"{PURPOSES[check.purpose]} on {what}"
            found.append(LiveOutput(title, "\n".join(parts).strip(), job.started_at))
    return found


def tail(log: Path) -> str:
    """The end of a log as plain text. Of a line that a progress bar has drawn again and again, the last state."""
    try:
        with log.open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - LIVE_BYTES, 0))
            text = file.read(LIVE_BYTES).decode(errors="replace")
    except OSError:
        return ""
    rows = [CONTROLS.sub("", row.rstrip("\r").rpartition("\r")[2]) for row in text.split("\n")]
    return "\n".join(["…", *(rows[1:] or rows)] if start else rows).rstrip()


def _last(text: str) -> str:
    rows = text.split("\n")
    return "\n".join(["…", *rows[-STORY_LINES:]]) if len(rows) > STORY_LINES else text
