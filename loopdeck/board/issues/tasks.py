"""The mirror as a `Board`. No word that is in doubt gets into a task, not even a title."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from loopdeck.board.issues.body import plain, read_body, says_the_same
from loopdeck.board.issues.mirror import BLOCKED, PRIORITIES, READY, IssueChange, IssueText, KnownIssue, Mirror
from loopdeck.board.issues.receiving import unaccepted_commands
from loopdeck.forge.address import ForgeAddress
from loopdeck.forge.issues import Issue, IssueLink
from loopdeck.model.charter import NEEDS_OWNER
from loopdeck.model.task import Board, BoardConfig, BoardProblem, Task, TaskOffer, commands_proposed
from loopdeck.text_file import one_line

NOT_READY, TO_DO, STARTED, PARKED, DONE = STATUSES = ("Not ready", "To Do", "In Progress", "Parked", "Done")
PREFIX = "ISSUE"
UNSENT_ID = f"{PREFIX}-NEW"
"""Stands for an issue that has no number yet, because the forge is away."""


def task_id(number: int) -> str:
    return f"{PREFIX}-{number}"


def number_of(task: str) -> int:
    return int(task.rpartition("-")[2])


def after(issue: Issue, change: IssueChange) -> Issue:
    """The issue as it will be once the forge has the change."""
    gone = {label.casefold() for label in change.remove_labels}
    kept = (label for label in issue.labels if label.casefold() not in gone)
    labels = (*kept, *(label for label in change.add_labels if not issue.has(label)))
    return replace(issue, labels=labels, closed=issue.closed if change.closed is None else change.closed)


def expected(mirror: Mirror, number: int) -> Issue:
    issue = mirror.issues[number].issue
    for change in mirror.unsent:
        issue = after(issue, change) if change.number == number else issue
    return issue


def board_of(mirror: Mirror, address: ForgeAddress) -> Board:
    issues = {number: expected(mirror, number) for number in sorted(mirror.issues)}
    shown = [issue for issue in issues.values() if not (issue.closed and issue.abandoned)]
    offers = [offer for issue in shown if (offer := _offer(mirror, issue))]
    holds = {offer.task: f"waits for you to accept it: {offer.reason}" for offer in offers}
    tasks = [_task(mirror, issues, issue, address, holds.get(task_id(issue.number), "")) for issue in shown]
    problems = [problem for issue in shown for problem in _problems(mirror.issues[issue.number], issue)]
    return Board(
        folder=f"{address.url}/issues",
        config=BoardConfig(address.repository, PREFIX.lower(), STATUSES, TO_DO, PRIORITIES),
        tasks=tuple(tasks),
        problems=(*problems, *([BoardProblem(address.repository, mirror.refused)] if mirror.refused else ())),
        milestones=tuple((title, title) for title in dict.fromkeys(task.milestone for task in tasks) if title),
        offers=tuple(offers),
        unsent=len(mirror.unsent),
    )


def _status(known: KnownIssue, issue: Issue) -> str:
    is_held = issue.has(BLOCKED) or issue.has(NEEDS_OWNER)
    if issue.closed:
        return DONE
    # loopdeck takes `ready` off what it parks, so on such an issue a person has put it back.
    if issue.has(READY) and (not is_held or known.parked):
        return TO_DO
    return PARKED if is_held else STARTED if known.claimed else NOT_READY


def _task(mirror: Mirror, issues: dict[int, Issue], issue: Issue, address: ForgeAddress, hold: str) -> Task:
    known = mirror.issues[issue.number]
    text = known.text or _withheld(known)
    body, status = read_body(text.body), _status(known, issue)
    # The label that loopdeck set must not exclude the task from the loop that waits for its answer.
    unshown = {READY, BLOCKED, *PRIORITIES, *([NEEDS_OWNER] if known.parked else ())}

    def name(link: IssueLink) -> str:
        return f"{link.repository}#{link.number}" if link.repository else task_id(link.number)

    def is_finished(link: IssueLink) -> bool:
        other = None if link.repository else issues.get(link.number)
        return other.closed and (link.is_part or not other.abandoned) if other else link.finished

    def is_shown_as_part(link: IssueLink) -> bool:
        other = None if link.repository else mirror.issues.get(link.number)
        return other is not None and issue.number in (other.issue.parent, other.parent)

    links = [link for link in known.links if not is_shown_as_part(link)]
    coming = any(change.new and change.new.parent == task_id(issue.number) for change in mirror.unsent)
    parent = issue.parent or known.parent
    return Task(
        id=task_id(issue.number),
        title=one_line(plain(text.title)),
        status=status,
        priority=next((each for each in PRIORITIES if issue.has(each)), ""),
        labels=tuple(one_line(label) for label in issue.labels if label.casefold() not in unshown),
        dependencies=tuple(name(link) for link in links if not link.is_part),
        blockers=(*(name(link) for link in links if not is_finished(link)), *([UNSENT_ID] if coming else ())),
        parent=task_id(parent) if parent else "",
        milestone=one_line(issue.milestone),
        ordinal=known.ordinal,
        description=body.description,
        criteria=body.criteria,
        notes="\n\n".join(known.notes),
        comments=text.comments,
        check=body.check if known.text else "",
        done=status == DONE,
        created=f"{datetime.fromtimestamp(issue.created_at, UTC):%Y-%m-%d %H:%M}",
        hold=hold or ("it is not labelled ready" if status == NOT_READY else ""),
        issue=f"{address.repository}#{issue.number}",
    )


def _withheld(known: KnownIssue) -> IssueText:
    """What stands in for a text that has not been accepted."""
    if known.offered and not known.offered.doubt:
        return replace(known.offered, body=commands_proposed(plain(known.offered.body)))
    return IssueText(f"An issue by {known.issue.author or 'an unknown person'}", "")


def _offer(mirror: Mirror, issue: Issue) -> TaskOffer | None:
    text = mirror.issues[issue.number].offered
    if text is None or issue.closed or not issue.has(READY):
        return None
    commands = tuple(unaccepted_commands(mirror, text))
    words = plain(f"{text.title}\n\n{text.body}") if text.doubt else ""
    digest = hashlib.sha256(f"{text.title}\0{text.body}".encode(errors="replace")).hexdigest()[:16]
    return TaskOffer(task_id(issue.number), text.doubt or "it has a command to run", commands, words, digest)


def _problems(known: KnownIssue, issue: Issue) -> Iterator[BoardProblem]:
    name, text = task_id(issue.number), known.offered or known.text
    if known.refused:
        yield BoardProblem(name, known.refused)
    if text and is_edited(known, text) and known.labelling and not issue.closed:
        advice = "Lanes get the earlier text. To use the new one, take the label off and put it on again."
        yield BoardProblem(name, f"it was edited after it was marked ready. {advice}")


def is_edited(known: KnownIssue, text: IssueText) -> bool:
    return known.issue.title != text.title or not says_the_same(known.issue.body, text.body)
