"""Puts the morning's page together from the closeout, the journal, the board and git. This blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.board.listing import listing
from loopdeck.board.sources import task_source
from loopdeck.loop.state import Loop
from loopdeck.loop.view import view
from loopdeck.model import figures
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.ledger import UsageLine, total
from loopdeck.model.listing import TaskGroup
from loopdeck.model.loop import ParkReason
from loopdeck.model.morning import AnswerKind, CloseoutReport, LandedTask, Morning, Need, NeedKind
from loopdeck.model.pulls import PullView
from loopdeck.model.runfiles import OPEN_PULL, LandedRow, ParkedRow
from loopdeck.model.sandbox import OpeningKind
from loopdeck.model.story import StoryEntry
from loopdeck.repo.git import Git
from loopdeck.repo.history import TargetHistory
from loopdeck.runner.record import Run
from loopdeck.sandbox import refusals
from loopdeck.text_file import one_line
from loopdeck.workflows import pushing
from loopdeck.workflows.prepare.survey import can_be_granted

NOT_PUSHED = "Not pushed"
_SHOWN_ELSEWHERE = ("Session ", "Usage for ", "Usage of ", NOT_PUSHED)
_REVIEWER = re.compile(r"(\S+) starts as reviewer with (\S+)")
_VERDICT = re.compile(r"Verdict of (\S+): PASS")


@frozen
class NightRecord:
    """What the deck's database has of a loop. There is none when a model ran it, or another machine."""

    run: Run
    state: Loop
    stories: Mapping[str, Sequence[StoryEntry]]
    used: Sequence[UsageLine]
    made: frozenset[str]
    pulls: Mapping[str, PullView]
    """By task, as they stand now."""


def build_morning(git: Git, report: CloseoutReport, night: NightRecord | None) -> Morning:
    closeout = report.closeout
    notes = [note for note in closeout.notes if not note.startswith(_SHOWN_ELSEWHERE)]
    notes += [f"An agent was not allowed: {text}" for text in closeout.denied]
    groups: dict[str, TaskGroup] = {}
    try:
        source = task_source(git.cwd)
        groups = {row.task.id: row.group for row in listing(source.read())} if source.exists() else {}
    except Refusal as refusal:
        notes.insert(0, f"The board cannot be read, so a task that is shown as stopped may have moved on. {refusal}")
    needs = (*_failures(report, night), *_questions(report), *_parked(report, night, groups))
    landed = tuple(_landed(git, report, night))
    had = dict.fromkeys([row.task for row in closeout.parked] + [row.task for row in closeout.landed])
    again = tuple(task for task in had if groups.get(task) is TaskGroup.TODO)
    morning = Morning(report, needs, landed, tuple(notes), len(had), again=again)
    if night is None:
        return morning
    shown, charter = view(night.state), night.run.charter
    pulls = tuple(night.pulls[task.id] for task in shown.landing if task.id in night.pulls)
    merging = (("auto-merge", "yes"),) if night.state.policy.auto_merge else ()
    return replace(
        morning,
        notes=tuple(note for note in notes if not (pulls and note.startswith(OPEN_PULL))),
        pulls=pulls,
        total=len({*had, *(task.id for task in (*shown.ready, *shown.hold, *shown.landing))}),
        started=min((entries[0].at for entries in night.stories.values() if entries), default=None),
        ended=night.state.now,
        gate=_gate(night) if landed else "",
        cost=figures.mixed_spend(night.used) if total(night.used).tokens else "",
        carried=(("land", night.state.policy.land.value), ("aim", charter.aim), *merging),
    )


def _gate(night: NightRecord) -> str:
    """Nothing is claimed for a commit that someone else has made since."""
    target = night.run.record.target
    if night.run.git.resolve(target.ref) not in night.made:
        return ""
    return f"{target.branch} {'has no new failures' if night.state.policy.red_at_base else 'passed its tests'}"


def _failures(report: CloseoutReport, night: NightRecord | None) -> Iterator[Need]:
    undone = report.closeout.undone
    if night and night.state.policy.land is Land.PUSH:
        was_refused = any(text.startswith(NOT_PUSHED) for text in undone)
        undone = tuple(text for text in undone if not text.startswith(NOT_PUSHED))
        waiting = pushing.unpushed(night.run)
        if was_refused or any(line.partition(" ")[0] in night.made for line in waiting):
            why = night.state.remote.held or f"{night.run.record.target.branch} is ahead of its remote"
            lines = tuple(f"{line[:10]} {line.partition(' ')[2]}" for line in waiting)
            yield Need(NeedKind.PUSH, "push", f"{NOT_PUSHED}: {why}", lines=lines, outcome="" if lines else "pushed")
    for number, text in enumerate(undone, 1):
        yield Need(NeedKind.FAILURE, f"failure{number}", text)


def _questions(report: CloseoutReport) -> Iterator[Need]:
    for entry in sorted(report.entries, key=lambda entry: entry.is_ruling):
        row, settled, outcome = entry.row, entry.settled, ""
        if settled:
            words = {AnswerKind.REOPENED: "changed", AnswerKind.ANSWERED: "answered"}
            outcome = f"{words[settled.word]}: {settled.text}" if settled.word in words else "kept"
        kind, advice = (NeedKind.DECISION, "") if entry.is_ruling else (NeedKind.QUESTION, row.recommendation)
        yield Need(kind, row.id, row.text, row.task, row.title, advice, outcome=outcome)


def _parked(report: CloseoutReport, night: NightRecord | None, groups: Mapping[str, TaskGroup]) -> Iterator[Need]:
    asking = {entry.row.task for entry in report.entries if not entry.is_ruling}
    allowed = {task for task, _ in report.allowed}
    for row in report.closeout.parked:
        grants = tuple(dict.fromkeys(_refused(report, row, night)))
        if row.reason == ParkReason.EVIDENCE_LATER or (row.task in asking and not grants):
            continue
        group = groups.get(row.task, TaskGroup.PARKED)
        outcome = {TaskGroup.PARKED: "", TaskGroup.TODO: "to do again"}.get(group, group.lower())
        if row.task in allowed:
            outcome = outcome and f"allowed, and {outcome}"
        elif grants and group is TaskGroup.TODO and row.task in asking:
            # Its question has been answered, but it would be refused the same things again.
            outcome = ""
        text = row.blocker or row.reason or "no reason was given"
        yield Need(NeedKind.PARKED, row.task, text, row.task, row.title, row.resume, grants=grants, outcome=outcome)


def _refused(report: CloseoutReport, row: ParkedRow, night: NightRecord | None) -> Iterator[str]:
    """A folder that it could not write is not offered: the path comes from an agent's output, and may be a home."""
    denied = [text for text in report.closeout.denied if f"`{text}`" in row.blocker]
    if night:
        denied += [each.text for each in night.state.decisions if (each.kind, each.task) == ("denial", row.task)]
    yield from (f"command {text}" for text in denied if text == one_line(text) and can_be_granted(text))
    if night and (sandbox := night.run.sandbox):
        for opening, who in refusals.recorded(Path(sandbox.log)).items():
            if row.task in who and opening.kind in (OpeningKind.HOST, OpeningKind.SERVICE) and "*" not in opening.value:
                yield str(opening)


def _landed(git: Git, report: CloseoutReport, night: NightRecord | None) -> Iterator[LandedTask]:
    history = TargetHistory(git, night.run.record.target.ref if night else "HEAD")
    history.update()
    later = {row.task: row.blocker for row in report.closeout.parked if row.reason == ParkReason.EVIDENCE_LATER}
    for row in report.closeout.landed:
        is_here = bool(row.sha and git.resolve(row.sha))
        # A forge's merge need not have the `Task:` line by which the history follows a task.
        is_followed = is_here and night is not None and row.task not in night.pulls
        task = LandedTask(
            row.task,
            row.title,
            row.sha,
            _files(git, row.sha) if is_here else (),
            evidence=("loopdeck has no record of its tests",),
            is_undone=is_followed and not history.has_work(row.task, row.sha),
        )
        task = _with_record(task, row, night) if night else task
        count = sum(each.is_ruling and not each.settled and each.row.task == row.task for each in report.entries)
        pending = [f"{count} decision{'' if count == 1 else 's'} to confirm" if count else "", later.get(row.task, "")]
        yield replace(task, evidence=(*task.evidence, *filter(None, pending)))


def _files(git: Git, commit: str) -> tuple[tuple[str, int, int], ...]:
    if not git.resolve(f"{commit}^"):
        return ()
    counted = git.names(
        "diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-commit-id", f"{commit}^", commit, "--"
    )
    rows = (entry.split("\t", 2) for entry in counted)
    # A binary file has `-` for its counts.
    return tuple((path, int(added.strip("-") or 0), int(removed.strip("-") or 0)) for added, removed, path in rows)


def _with_record(task: LandedTask, row: LandedRow, night: NightRecord) -> LandedTask:
    work, entries = night.state.works.get(row.task), night.stories.get(row.task, ())
    if work is None:
        return task
    evidence = ["its check failed before, passes now"] if work.shown_by_check else []
    names = {"owner": "you", "commands": "your review commands"}
    names |= {found[1]: found[2] for entry in entries if (found := _REVIEWER.match(entry.heading))}
    verdicts = [(found[1], entry.body) for entry in entries if (found := _VERDICT.fullmatch(entry.heading))]
    evidence += [f"reviewed by {names.get(by, by)}" for by, _ in verdicts[-1:]]
    if pull := night.pulls.get(row.task):
        evidence += filter(None, (f"{pull.name} {pull.note}", pull.checks_line))
    used = total(line for line in night.used if line.task == row.task)
    return replace(
        task,
        seconds=work.since - entries[0].at if entries else None,
        evidence=tuple(evidence) or ("the tests pass with it",),
        check=work.ticket.check,
        review=verdicts[-1][1] if verdicts else "",
        cost=figures.described(used) if used.tokens else "",
    )
