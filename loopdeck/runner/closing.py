"""What surrounds the closeout: tidying up, the owner's sync command, and the offer to commit the board."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path

from loopdeck.agents.inbox import NOTE, Inbox
from loopdeck.board.sources import task_source
from loopdeck.loop.state import Loop
from loopdeck.loop.view import undone
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.ledger import UsageLine
from loopdeck.model.loop import Phase
from loopdeck.model.reading import Option, Role
from loopdeck.model.text import printable
from loopdeck.repo.candidates import drop_refs
from loopdeck.repo.compose import subject_of
from loopdeck.repo.git import Git, literal
from loopdeck.runner import files, sandboxes
from loopdeck.runner.landed import BoardAgainstGit
from loopdeck.runner.record import Run

UNDONE = f"{NOTE}:undone:"
"""Begins the keys of the items that say what a closed loop did not do."""


def close(
    run: Run, state: Loop, used: Sequence[UsageLine], compared: BoardAgainstGit | None, stop: threading.Event
) -> list[str]:
    """Returns what the owner should hear of. Nothing but the closeout itself can keep a loop from closing."""
    troubles = [*sandboxes.close(run)]
    try:
        _tidy(run, state, stop)
    except (Refusal, OSError) as error:
        troubles.append(f"Could not tidy up: {error}")
    files.write_run_directory(run, state)
    files.write_closeout(run, state, used, compared)
    if command := run.settings().loop.sync:
        outcome = run.command(command, run.root, run.paths.state / "sync.log", stop)
        if not outcome.ok:
            troubles.append(f"The sync command `{command}` failed; its output is in {outcome.log}.")
    return troubles


def post_undone(inbox: Inbox, run: Run, state: Loop) -> None:
    """The loop's own items go when it closes, and the owner may not have seen them yet."""
    for title, text in undone(state).items():
        show_undone(inbox, run, title, text)


def show_undone(inbox: Inbox, run: Run, title: str, text: str) -> None:
    """Post an item that outlasts the loop. An empty text withdraws it."""
    if text:
        card = Card("escalation", "", f"{run.name}: {title}", text, (Option("Noted", Role.YES),))
        inbox.post(f"{UNDONE}{title}", card)
    else:
        inbox.withdraw(f"{UNDONE}{title}")


def withdraw_undone(inbox: Inbox) -> None:
    """A new loop takes their place. Their closeout still has them."""
    for item in inbox.items():
        if item.key.startswith(UNDONE):
            inbox.withdraw(item.key)


def _tidy(run: Run, state: Loop, stop: threading.Event) -> None:
    run.checkouts(stop).clear()
    if run.spares:
        run.spares.clear()
    staged = run.git.resolve(run.staging_ref)
    if staged and run.git.contains(run.record.target.ref, staged):
        drop_refs(run.git, run.staging_ref)
    landed = [work.workspace for work in state.works.values() if work.phase is Phase.LANDED and work.workspace]
    drop_refs(run.git, run.ref("batch"), *(run.ref(name) for name in landed if not run.worktree(name).exists()))


def board_offer(git: Git) -> Card | None:
    edited = _board_edits(git)
    if not edited:
        return None
    options = (Option("Commit these files", Role.YES), Option("Leave them uncommitted", Role.NO))
    note = "Only these files are committed, on the branch that is checked out. Nothing is pushed now."
    return Card("merge", "", "Commit the board's changes?", printable("\n".join(edited)), options, note=note)


def commit_board(git: Git, shown: Card, loop: str, template: str) -> str:
    """The commit. Empty, with nothing done, when the board's edits are no longer those that the card showed."""
    edited = _board_edits(git)
    if printable("\n".join(edited)) != shown.text:
        return ""
    paths = [literal(path) for path in edited]
    if new := [literal(path) for path in git.names("ls-files", "-z", "--others", "--", *paths)]:
        git.write("add", "--intent-to-add", "--", *new).checked()
    subject = subject_of(template, loop, f"Update the board after {loop}")
    git.identified().write("commit", "--quiet", "--only", "-m", subject, "--", *paths).checked()
    return git.resolve("HEAD")


def _board_edits(git: Git) -> list[str]:
    board: Path | None = task_source(git.cwd).folder()
    if board is None or not board.is_relative_to(git.cwd):
        return []
    folder = literal(board.relative_to(git.cwd).as_posix())
    status = git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", folder)
    return sorted(entry[3:] for entry in status)
