"""The steps in which undoing a task differs from merging an agent's work. All of this blocks."""

from __future__ import annotations

import threading

from loopdeck.board.reopening import reopen
from loopdeck.board.selection import only_task
from loopdeck.board.sources import task_source
from loopdeck.landing.values import Candidate
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan, Undo
from loopdeck.repo.compose import Entry
from loopdeck.repo.snapshot import commit_tree
from loopdeck.runner import batches
from loopdeck.runner.record import Run
from loopdeck.text_file import one_line


def take_candidate(run: Run, plan: MergePlan, undo: Undo) -> Candidate:
    """A commit on top of the task's own that has the files as they were before it."""
    commit = commit_tree(run.git, plan.tree, [undo.commit], plan.message)
    run.git.set_ref(run.ref("candidate"), commit)
    return Candidate(commit, plan.tree, undo.commit, tuple(run.git.touched(undo.commit, commit)))


def compose(
    run: Run, effect: fx.Compose, plan: MergePlan, undo: Undo, stop: threading.Event
) -> tuple[ev.Composed, list[str]]:
    """The revert on top of the target, and the commits that were made for it."""
    # In git's own words, by which a loop knows that the task's work is gone.
    paragraphs = (one_line(plan.message) or f"Revert {undo.task}", f"This reverts commit {undo.commit}.", undo.why)
    message = "\n\n".join(filter(None, paragraphs)) + "\n"

    def build(base: str, admitted: list[str]) -> batches.BuiltCommits:
        entries = [Entry(name, plan.message, effect.candidates[name].commit, message=message) for name in admitted]
        return batches.commit_each(run, effect, base, entries, stop)

    composed = batches.compose(run, effect, build, may_have_markers=lambda entry: False)
    return composed, run.git.out("rev-list", composed.composition.commit, "--not", composed.composition.base).split()


def reopen_task(run: Run, undo: Undo, moved: fx.MoveTarget) -> str:
    """Safe to repeat. Returns what went wrong, since the revert has landed either way."""
    note = f"The owner took {undo.commit[:12]} back out, in {moved.commit[:12]}. {undo.why}".strip()
    try:
        board = task_source(run.root).read()
        reopen(run.root, board, only_task(board, undo.task), note)
    except Refusal as refusal:
        return f"{undo.task} is undone, but still Done on the board. Set it to To Do there. {refusal}"
    return ""
