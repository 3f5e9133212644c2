"""What a pull request has in the inbox. It follows from its report, so it cannot go stale."""

from __future__ import annotations

from loopdeck.landing.proposals import Author, PullRepair, PullReport
from loopdeck.loop.pulls.authors import described
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role

AGAIN = Option("Try again now", Role.YES)
SEND = Option("Send this to its agent", Role.YES)
LEAVE = Option("Leave it", Role.NO)
GIVE_UP = Option("Open no pull request for it")


def card(report: PullReport, *, is_attended: bool, agent: str) -> Card | None:
    """`agent` is the single agent whose work it holds, if that is still there."""
    shown = report.shown
    name = f"{shown.name} of {shown.subject}"
    rest = (LEAVE,) if shown.number else (LEAVE, GIVE_UP)
    if report.repair and not is_attended:
        if agent:
            note = f"When it is fixed, `loopdeck pr {agent}` adds one more commit."
        elif report.author is Author.TASK:
            note = "The next loop with `land: pr` repairs it. You can also push a fix to its branch."
        else:
            note = f"You can push a fix to {shown.branch}."
        text = f"{shown.url}\n{described(report, report.repair)}".strip()
        return Card("escalation", agent, f"{name} needs a repair", text, (SEND, *rest) if agent else rest, note=note)
    if shown.needs_owner and report.is_open:
        text, note = f"{shown.url}\n{shown.note}".strip(), "Its work is kept, and loopdeck also tries again by itself."
        return Card("escalation", agent, f"{name} is held", text, (AGAIN, *rest), note=note)
    return None


def for_single_agent(report: PullReport, repair: PullRepair) -> str:
    """Nothing moves a single agent's worktree, so it is told what to merge."""
    has_others_commits = report.branch_tip not in ("", report.head)
    lacking = [report.branch_tip if has_others_commits else "", repair.onto]
    merges = " and ".join(f"`git merge {commit[:12]}`" for commit in lacking if commit)
    how = f"Commit your work, run {merges}, and put that right." if merges else "Put that right."
    return f"{described(report, repair)}\n\n{how} Do not push."
