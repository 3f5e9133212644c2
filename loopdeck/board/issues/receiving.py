"""Brings the mirror up to date, and decides whose words a lane may be given. This blocks."""

from __future__ import annotations

import time
from dataclasses import replace

from loopdeck.board.issues.body import plain, read_body, says_the_same
from loopdeck.board.issues.mirror import READY, STATE_LABELS, IssueText, KnownIssue, Mirror, MirrorFile
from loopdeck.forge.forge import is_marked
from loopdeck.forge.issues import ForgeIssues, Issue, IssueLink, Labelling, seconds
from loopdeck.model.frozen import frozen
from loopdeck.model.task import commands_proposed
from loopdeck.model.text import clip

CLOCK_MARGIN_S = 600
"""How far this machine's clock may be ahead of the forge's."""
MAX_CLOSED = 500
MAX_COMMENT_CHARS = 20_000


@frozen
class _Sighting:
    issue: Issue
    links: tuple[IssueLink, ...]
    text: IssueText | None
    """None unless it is new, or has been marked ready anew."""
    labelling: int
    look_again: bool
    by_stranger: bool
    """Someone without write access has marked it ready."""


def receive(issues: ForgeIssues, file: MirrorFile) -> None:
    before, began = file.read(), time.time()
    listed = [issue for label in ((READY,) if before.since else STATE_LABELS) for issue in issues.labelled(label)]
    changed = issues.changed_since(before.since) if before.since else []
    found = {issue.number: issue for issue in (*listed, *changed)}
    gone = []
    for number, known in before.issues.items():
        # A deleted issue is in no list. One that only lost its label has changed, and is in the second.
        if number not in found and known.issue.has(READY) and not known.issue.closed:
            if issue := issues.get(number):
                found[number] = issue
            else:
                gone.append(number)
    sightings = []
    try:
        for number, issue in ({number: known.issue for number, known in before.issues.items()} | found).items():
            if number not in gone and _is_worth_a_look(issues, before, issue):
                sightings.append(_look(issues, before.issues.get(number), issue))
    finally:
        # A rate limit halfway through a large board must not cost what has been read.
        if sightings:
            with file.changing() as mirror:
                for sighting in sightings:
                    _keep(mirror, sighting)
    since = max([before.since or began - CLOCK_MARGIN_S, *(issue.updated_at for issue in changed)])
    if gone or since != before.since:
        with file.changing() as mirror:
            closed = sorted(
                (each.issue.updated_at, number) for number, each in mirror.issues.items() if each.issue.closed
            )
            for number in (*gone, *(number for _, number in closed[:-MAX_CLOSED])):
                mirror.issues.pop(number, None)
            mirror.since = since


def _is_worth_a_look(issues: ForgeIssues, mirror: Mirror, issue: Issue) -> bool:
    if (known := mirror.issues.get(issue.number)) is None:
        return not issue.closed and any(map(issue.has, STATE_LABELS))
    if issue.updated_at < known.issue.updated_at:
        # A forge's lists can lag behind a change that loopdeck has just made.
        return False
    # On Gitea, nothing in an issue shows that its blocker has closed.
    unwatched = [link for link in known.links if link.repository or link.number not in mirror.issues]
    waits = not (issues.forge.is_github or issue.closed) and any(not link.finished for link in unwatched)
    return issue != known.issue or known.look_again or waits


def look_at(issues: ForgeIssues, file: MirrorFile, issue: Issue) -> None:
    """Take in one issue, whatever its labels."""
    sighting = _look(issues, file.read().issues.get(issue.number), issue)
    with file.changing() as mirror:
        _keep(mirror, sighting)


def _look(issues: ForgeIssues, known: KnownIssue | None, issue: Issue) -> _Sighting:
    # Times are in whole seconds, so a second change within the same one would not show.
    look_again = abs(time.time() - issue.updated_at) < 2
    seen, text, by_stranger = known.labelling if known else 0, None, False
    if issue.has(READY) and not issue.closed:
        labelling = issues.last_labelling(issue.number, READY)
        look_again |= labelling is None
        if labelling is None or labelling.id != seen:
            seen, text = labelling.id if labelling else 0, _text(issues, issue, labelling)
            by_stranger = labelling is not None and not issues.forge.can_write(labelling.by)
    elif known is None or not (known.labelling or known.claimed):
        text = IssueText(issue.title, issue.body, doubt=_doubt_of_author(issues, issue))
    links = known.links if known and issue.closed else tuple(issues.links(issue))
    return _Sighting(issue, links, text, seen, look_again, by_stranger)


def _doubt_of_author(issues: ForgeIssues, issue: Issue) -> str:
    # Only its author and those with write access can edit an issue, so the author settles whose words these are.
    who = issue.author or "an unknown person"
    return "" if issues.forge.can_write(issue.author) else f"it was written by {who}, who has no write access"


def _text(issues: ForgeIssues, issue: Issue, labelling: Labelling | None) -> IssueText:
    forge, doubt = issues.forge, _doubt_of_author(issues, issue)
    if labelling is None:
        return IssueText(issue.title, issue.body, doubt=doubt or "the forge does not say who marked it ready")
    # An issue template or a bot can set a label, and so can someone who may only triage.
    if not (doubt or forge.can_write(labelling.by)):
        doubt = f"it was marked ready by {labelling.by or 'an unknown person'}, who has no write access"
    # An imported issue has no author, and Gitea puts all its comments under the name of whoever imported it.
    comments = [
        f"{comment.author}: {plain(comment.body)}"
        for comment in (forge.comments(issue.number) if issue.comments and issue.author else ())
        if seconds(comment.updated_at) <= labelling.at and not is_marked(comment.body)
        if forge.can_write(comment.author)
    ]
    return IssueText(issue.title, issue.body, commands_proposed(clip("\n\n".join(comments), MAX_COMMENT_CHARS)), doubt)


def _keep(mirror: Mirror, sighting: _Sighting) -> None:
    issue = sighting.issue
    known = mirror.issues.setdefault(issue.number, KnownIssue(issue))
    is_being_changed = any(change.number == issue.number for change in mirror.unsent)
    if (issue.closed or issue.has(READY)) and not is_being_changed:
        known.claimed = False
    known.issue, known.links, known.look_again = issue, sighting.links, sighting.look_again
    if text := sighting.text:
        # Marking it ready again does not withdraw the owner's acceptance of the same words.
        before = known.vouched
        if before and before.title == text.title and says_the_same(before.body, text.body) and not sighting.by_stranger:
            text = replace(text, doubt="")
        known.offered = text
        promote(mirror, known)
    known.labelling = sighting.labelling


def unaccepted_commands(mirror: Mirror, text: IssueText) -> list[str]:
    return [command for command in read_body(text.body).commands if command not in mirror.accepted_commands]


def promote(mirror: Mirror, known: KnownIssue) -> None:
    """Give lanes the offered text, if nothing in it waits for the owner."""
    if known.offered and not known.offered.doubt and not unaccepted_commands(mirror, known.offered):
        known.text, known.offered = known.offered, None
