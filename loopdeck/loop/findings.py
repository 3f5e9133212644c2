"""Tasks that the loop puts on the board: lanes' findings, the parts of a split task, and fixes for red CI."""

from __future__ import annotations

import re
from dataclasses import replace

from loopdeck.loop import wording
from loopdeck.loop.effects import AddTask, WatchCi
from loopdeck.loop.events import CiEnded
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.phases import BOARD
from loopdeck.loop.state import FiledTask, Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Phase
from loopdeck.model.task import NewTask, commands_proposed

_MAX_FILED = 100
_MAX_FIXES = 3


def file_finding(loop: MutableLoop, work: Work, title: str, text: str) -> None:
    source = f"Found during {wording.named(work.ticket)}, in {loop.policy.name}."
    if _file(loop, "finding", NewTask(title, f"{text}\n\n{source}", labels=("finding",))):
        loop.decide("finding", wording.line(title), work.id)


def file_part(loop: MutableLoop, work: Work, title: str, text: str) -> None:
    _file(loop, "split", NewTask(title, text, parent=work.id))


def file_fix(loop: MutableLoop, commit: str, output: str) -> None:
    """One fix at a time, and only a few: CI that is red for its own reasons must not keep the loop going."""
    fixes = {_plain(filed.title) for filed in loop.filed if filed.kind == "fix"}
    landed = {_plain(work.ticket.title) for work in loop.works.values() if work.phase is Phase.LANDED}
    if len(fixes) < _MAX_FIXES and fixes <= landed:
        text = f"CI failed on {commit}, which passed the gate. Fix it forward.\n\n{wording.clip(output)}"
        _file(loop, "fix", NewTask(f"Fix CI after {commit}", text, labels=("fix-forward",), priority="high"))


def admit(loop: MutableLoop, ticket: Ticket) -> Ticket:
    """The ticket as the queue should have it. A finding must match the priorities and fit under the cap."""
    filed = next((filed for filed in loop.filed if _plain(filed.title) == _plain(ticket.title)), None)
    if filed is None:
        return ticket
    if filed.kind != "finding":
        return replace(ticket, admitted=True)
    if ticket.admitted and not filed.queued:
        if sum(other.queued for other in loop.filed) >= loop.policy.max_findings:
            return replace(ticket, hold="left for the next loop: this one has had its share of findings", waits_for=())
        loop.filed = tuple(replace(other, queued=True) if other is filed else other for other in loop.filed)
    return ticket


def _file(loop: MutableLoop, kind: str, task: NewTask) -> bool:
    task = replace(task, title=wording.line(task.title), description=commands_proposed(wording.clip(task.description)))
    tickets = (*(loop.tickets or {}).values(), *(work.ticket for work in loop.works.values()))
    known = {_plain(other.title) for other in tickets} | {_plain(filed.title) for filed in loop.filed}
    if _plain(task.title) in {"", *known} or len(loop.filed) >= _MAX_FILED:
        return False
    loop.filed += (FiledTask(task.title, kind),)
    loop.do(AddTask(loop.new_id(), task), track=BOARD)
    return True


def _plain(title: str) -> str:
    return " ".join(re.findall(r"\w+", title.casefold()))


def on_ci(loop: MutableLoop, watch: WatchCi, event: CiEnded) -> None:
    commit = watch.commit[:12]
    if event.passed is None:
        loop.decide("ci", f"CI gave no result for {commit} in time")
    elif not event.passed:
        loop.decide("ci", f"CI failed on {commit}")
        file_fix(loop, commit, event.output)
