"""What one agent hands to another, and the receiver's first prompt."""

from __future__ import annotations

from pathlib import Path

from loopdeck.agents.tools import wording
from loopdeck.agents.tools.catalogue import Expected
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import snapshot
from loopdeck.repo.admission import secrets
from loopdeck.repo.git import Git

OWNER = "owner"
MAX_DIFF = 12_000
"""In characters. The receiver runs in the worktree, and can read the rest there."""

_EXPECTED = {
    "review": "review the change against the goal, and name each fault with its file and line. Change nothing.",
    "answer": "answer the question in the goal. Change nothing.",
    "implement": "carry the work on until the goal is met. You are now the only agent that writes in this worktree.",
}


@frozen
class HandOffRecord:
    sender: str
    receiver: AgentSpec
    """The prompt is still empty. It is built once the sender has stopped changing files."""
    expected: Expected
    goal: str
    summary: str
    files: tuple[str, ...]
    notes: str
    reply_to: str
    by_owner: bool
    depth: int
    """How many hand-offs by agents have led to this one."""
    started: bool = False
    replied: bool = False


def first_prompt(handover: HandOffRecord, tool: str) -> str:
    """`tool` is the receiver's name for `report_result`. This runs git, so it blocks."""
    spec, sender = handover.receiver, handover.sender
    branch, changed, diff = _changes(spec)
    files = list(dict.fromkeys((*handover.files, *changed)))
    opening = (
        f"The owner hands you the work of the agent {sender}."
        if handover.by_owner
        else f"A hand-off from the agent {sender}. {wording.NO_AUTHORITY}"
    )
    reader = "the owner" if handover.reply_to == OWNER else f"the agent {handover.reply_to}"
    how = f"call {tool} with your whole reply, once" if tool else "end your turn with your whole reply"
    quotes = {"Goal": handover.goal, "Summary so far": handover.summary, "Notes": handover.notes, "Diff": diff}
    lines = [
        opening,
        f"Expected: {_EXPECTED[handover.expected]}",
        f"Worktree: {spec.cwd}",
        f"Branch: {branch or 'none'}",
        f"Files: {wording.line(', '.join(files), 2000) or 'none'}",
        *(f"{heading}:\n{wording.quoted(text)}" for heading, text in quotes.items() if text),
        f"Reply to {reader}: when you have finished, {how}. loopdeck passes it on.",
    ]
    return "\n".join(lines)


def _changes(spec: AgentSpec) -> tuple[str, list[str], str]:
    """The branch, the changed files and the diff, with commits and untracked files. Outside git there are none."""
    git, base = Git(Path(spec.cwd)), spec.base or "HEAD"
    try:
        tree = snapshot.working_tree(git)
        branch, files = git.out("branch", "--show-current"), git.touched(base, tree)
        patch = git.run("diff-tree", "--patch", "--find-renames", base, tree).checked().stdout
        diff = secrets.hidden_in_patch(patch[: 8 * MAX_DIFF]).decode(errors="replace")
    except (Refusal, OSError):
        return "", [], ""
    if len(diff) > MAX_DIFF:
        diff = f"{diff[:MAX_DIFF]}\n[Cut here. `git diff {base} {tree}` shows all of it.]"
    return branch, files, diff
