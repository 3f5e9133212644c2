"""Tells the forge what waits in the mirror. Each step first looks whether it is done, so a kill repeats nothing."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.board.issues import body
from loopdeck.board.issues.mirror import READY, IssueChange, MirrorFile
from loopdeck.board.issues.receiving import CLOCK_MARGIN_S, look_at
from loopdeck.board.issues.tasks import number_of
from loopdeck.forge.errors import ForgeRefused, ForgeUnavailable
from loopdeck.forge.forge import mark
from loopdeck.forge.issues import ForgeIssues, Issue
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Criterion, NewTask
from loopdeck.model.text import line
from loopdeck.text_file import one_line

FINDING = "finding"
"""An issue with this label is opened without `ready`."""
MAX_TITLE_CHARS = 255
_NEVER_TAKEN = (400, 404, 410, 422)


def send_unsent(issues: ForgeIssues, file: MirrorFile) -> None:
    """In order. A change that is refused holds back only the later ones for its own issue."""
    stuck = set()
    for change in file.read().unsent:
        if change.number in stuck:
            continue
        refused, is_over = "", True
        try:
            if change.new:
                open_issue(issues, file, change.new, change.key, change.at)
            else:
                _change(issues, file, change)
        except ForgeUnavailable:
            raise
        except Refusal as refusal:
            refused = f"{change.new.title!r} was not opened. {refusal}" if change.new else str(refusal)
            is_over = not isinstance(refusal, ForgeRefused) or refusal.status in _NEVER_TAKEN
        with file.changing() as mirror:
            if change.new:
                mirror.refused = refused
            elif change.number in mirror.issues:
                mirror.issues[change.number].refused = refused
            if is_over:
                mirror.unsent.remove(change)
        stuck |= set() if is_over else {change.number}


def _change(issues: ForgeIssues, file: MirrorFile, change: IssueChange) -> None:
    if (issue := issues.get(change.number)) is None:
        with file.changing() as mirror:
            mirror.issues.pop(change.number, None)
        return
    # The body was read a moment ago, so that a tick overwrites as little as the API allows.
    if (ticked := body.ticked(issue.body, change.tick, change.untick)) != issue.body:
        issues.change(issue.number, body=ticked)
    issues.relabel(issue, change.add_labels, change.remove_labels)
    if change.comment:
        issues.forge.comment_once(issue.number, change.key, change.comment)
    if change.closed not in (None, issue.closed):
        issues.set_closed(issue.number, closed=not issue.closed)
    look_at(issues, file, issues.get(issue.number) or issue)


def open_issue(
    issues: ForgeIssues, file: MirrorFile, new: NewTask, key: str, not_before: float, *, as_typed: bool = False
) -> int:
    """Open the issue for `key`, unless that has been done at some time since `not_before`. Returns its number."""
    forge, hidden = issues.forge, mark(key)
    recent = issues.changed_since(not_before - CLOCK_MARGIN_S)
    issue = next((each for each in recent if hidden in each.body and each.author == forge.me), None)
    if issue is None:
        safe = str if as_typed else forge.safe
        text = body.write_body(new.description, [Criterion(text) for text in new.criteria], new.check, safe)
        issue = issues.create(line(safe(one_line(new.title)), MAX_TITLE_CHARS), f"{hidden}\n{text}")
    set_links(issues, issue, NewTask(""), new)
    if new.milestone:
        issues.set_milestone(issue.number, new.milestone)
    # It is marked ready last, so that no loop takes it without its dependencies.
    issues.relabel(issue, [*new.labels, *filter(None, [new.priority]), *([] if FINDING in new.labels else [READY])], ())
    look_at(issues, file, issues.get(issue.number) or issue)
    with file.changing() as mirror:
        mirror.opened[key] = issue.number
        if new.parent and not forge.is_github:
            mirror.issues[issue.number].parent = number_of(new.parent)
    return issue.number


def set_links(issues: ForgeIssues, issue: Issue, before: NewTask, after: NewTask) -> None:
    for name in sorted(set(before.dependencies) ^ set(after.dependencies)):
        if "#" in name or not (first := issues.get(number_of(name))):
            raise Refusal(f"{name} is not an issue of this repository. Change that dependency on the forge.")
        issues.set_link(issue.number, first, linked=name in after.dependencies)
    for name in filter(None, (before.parent, after.parent) if before.parent != after.parent else ()):
        issues.set_link(number_of(name), issue, is_part=True, linked=name == after.parent)


def rewrite_issue(
    issues: ForgeIssues, file: MirrorFile, number: int, before: NewTask, after: NewTask, criteria: list[Criterion]
) -> None:
    """The owner's own words go out as they were typed, and are what lanes get from now on."""
    issue, text = issues.get(number), file.read().issues[number].text
    if issue is None:
        raise Refusal(f"Issue {number} is no longer on the forge.")
    words = ("title", "description", "criteria", "check")
    if changed := [name for name in words if getattr(before, name) != getattr(after, name)]:
        if text is None or file.read().issues[number].offered:
            raise Refusal("Its text waits for you to accept it. Accept it first, or edit the issue on the forge.")
        if issue.title != text.title or not body.says_the_same(issue.body, text.body):
            raise Refusal(
                "It was edited on the forge after it was marked ready. Edit it there, and mark it ready again."
            )
        written = issue.body if changed == ["title"] else body.write_body(after.description, criteria, after.check)
        issues.change(number, title=after.title, body=written)
        with file.changing() as mirror:
            known = mirror.issues[number]
            known.text = known.vouched = replace(text, title=after.title, body=written)
            mirror.accepted_commands += body.read_body(written).commands
    if before.milestone != after.milestone:
        issues.set_milestone(number, after.milestone)
    set_links(issues, issue, before, after)
    old, new = ({*each.labels, each.priority} - {""} for each in (before, after))
    issues.relabel(issue, sorted(new - old), old - new)
    look_at(issues, file, issues.get(number) or issue)
    if before.parent != after.parent and not issues.forge.is_github:
        with file.changing() as mirror:
            mirror.issues[number].parent = number_of(after.parent) if after.parent else 0
