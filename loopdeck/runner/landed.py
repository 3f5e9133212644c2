"""Compares the board with what git says has landed. This blocks.

The board's statuses are uncommitted edits, which a stash or a switch of branch takes away, and a reset or a revert
takes work away without touching them. The note `Landed by …` is written with the status, so it tells a task that was
reopened (the note is there) from one whose Done was lost (the note is gone too).
"""

from __future__ import annotations

import os
from dataclasses import replace
from datetime import UTC, datetime

from loopdeck.board.port import TaskSource
from loopdeck.board.stages import TaskStage, stage_of, status_for
from loopdeck.model import task_versions as versions
from loopdeck.model.frozen import frozen
from loopdeck.model.task import WORK_IS_GONE, Board, Task, id_key
from loopdeck.repo.git import Git, literal
from loopdeck.repo.history import TargetHistory, TaskCommit
from loopdeck.repo.target import Target


@frozen
class BoardAgainstGit:
    board: Board
    """The board with the statuses that git bears out."""
    branch: str
    unmarked: tuple[tuple[Task, TaskCommit], ...] = ()
    """Open on the board, though they have landed."""
    gone: tuple[tuple[Task, str], ...] = ()
    """Done on the board, though the work of this commit is not on the branch."""

    @property
    def about_unmarked(self) -> list[str]:
        return [
            f"{task.named} landed as {found.commit[:12]}, but the board did not say so. It is not run again. "
            "To have it run, add a note to it and set it to To Do."
            for task, found in self.unmarked
        ]

    @property
    def about_gone(self) -> list[str]:
        return [
            f"{task.named} is Done on the board, but its work ({commit}) is no longer on {self.branch}. "
            "To have it run again, set it to To Do."
            for task, commit in self.gone
        ]

    @property
    def about_unsent(self) -> str:
        if not self.board.unsent:
            return ""
        return (
            f"Changes to issues that had not reached the forge by the end: {self.board.unsent}. {self.board.stale} "
            "A running deck sends them as soon as it can, and so does `loopdeck board`."
        ).replace("  ", " ")


class Landings:
    def __init__(self, git: Git, target: Target, source: TaskSource) -> None:
        self._git, self._target, self._source = git, target, source
        self._history = TargetHistory(git, target.ref)
        self._last: tuple[Board, str, BoardAgainstGit] | None = None

    def compare(self, board: Board) -> BoardAgainstGit:
        self._history.update()
        if not (self._last and self._last[0] is board and self._last[1] == self._history.tip):
            self._last = board, self._history.tip, self._compare(board)
        return self._last[2]

    def _compare(self, board: Board) -> BoardAgainstGit:
        if not self._history.tip:
            return BoardAgainstGit(board, self._target.branch)
        unmarked, gone = [], []
        stages = {status: stage_of(status, board.config) for status in {task.status for task in board.tasks}}
        for task in (*board.tasks, *board.completed):
            if board.ambiguous and id_key(task.id) in board.ambiguous:
                continue
            if not (task.done or stages[task.status] is TaskStage.DONE):
                if self._history.commits_of(task.id) and (found := self._unmarked_landing(task)):
                    unmarked.append((task, found))
            elif commit := self._lost_landing(task):
                gone.append((task, commit))
        corrected = _corrected(board, {task.id for task, _ in unmarked}, {task.id for task, _ in gone})
        return BoardAgainstGit(corrected, self._target.branch, tuple(unmarked), tuple(gone))

    def write_down(self, found: BoardAgainstGit, loop: str) -> None:
        """Put the differences on the board, unless that would get in the way of the owner's next git command."""
        if not (found.unmarked or found.gone) or self._is_board_set_aside():
            return
        for task, commit in found.gone:
            self._source.edit(task.id, note=versions.gone_note(loop, commit, found.branch))
        for task, landing in found.unmarked:
            # Anyone can write a `Task:` trailer. This one shows that loopdeck measured the work, against this text.
            if versions.text_digest(task) in landing.texts:
                note = versions.landed_note(loop, landing.commit)
                self._source.edit(task.id, status=TaskStage.DONE, note=note, if_revision=versions.revision(task))

    def _unmarked_landing(self, task: Task) -> TaskCommit | None:
        history = self._history
        commits = reversed(history.commits_of(task.id))
        found = next((each for each in commits if self._is_for(each, task) and history.stands(each.commit)), None)
        if found is None:
            return None
        noted = versions.noted_landings(task)
        is_reopened = any(found.is_squash or history.successor(task.id, commit) == found for commit in noted)
        return None if is_reopened or versions.is_noted_as_merged(task) else found

    def _is_for(self, landing: TaskCommit, task: Task) -> bool:
        """Whether the commit is for this task as it is written, and not for another with the same id."""
        text = versions.text_digest(task)
        if text in landing.texts:
            return True
        # A stash or a switch to an older branch also takes away edits of the task, and leaves an earlier text.
        path = os.path.relpath(task.path, self._git.cwd) if task.path else ""
        if path and (earlier := self._history.versions(landing.commit, path)):
            return any(then and versions.text_digest(then) == text for then in map(self._source.parse, earlier))
        was_created = task.created[:16] <= f"{datetime.fromtimestamp(landing.written_at, UTC):%Y-%m-%d %H:%M}"
        return not landing.texts and was_created and f" {landing.subject}".endswith(f" {task.title}")

    def _lost_landing(self, task: Task) -> str:
        for commit in versions.noted_landings(task)[-1:]:
            if not (versions.is_noted_as_gone(task, commit) or self._history.has_work(task.id, commit)):
                return commit
        return ""

    def _is_board_set_aside(self) -> bool:
        """Another branch is checked out, or a stash has edits of the board. An edit now would block the way back."""
        folder = self._source.folder()
        if folder is None or not folder.is_relative_to(self._git.cwd):
            return False
        if self._git.run("symbolic-ref", "--quiet", "HEAD").text != self._target.ref:
            return True
        path = literal(folder.relative_to(self._git.cwd).as_posix())
        stashes = self._git.out("stash", "list", "--format=%H").split()
        return any(not self._git.ok("diff-tree", "--quiet", "-r", f"{each}^", each, "--", path) for each in stashes)


def _corrected(board: Board, landed: set[str], gone: set[str]) -> Board:
    if not (landed or gone):
        return board
    done = status_for(TaskStage.DONE, board.config)

    def correct(task: Task) -> Task:
        if task.id in landed:
            return replace(task, status=done, done=True)
        if task.id in gone:
            return replace(task, status=WORK_IS_GONE, done=False)
        if not (task.dependencies or task.blockers):
            return task
        # An issue is also held by its sub-issues, which are no dependencies.
        names = dict.fromkeys((*task.dependencies, *task.blockers))
        blockers = tuple(name for name in names if (name in gone or name in task.blockers) and name not in landed)
        return task if blockers == task.blockers else replace(task, blockers=blockers)

    return replace(board, tasks=tuple(map(correct, board.tasks)))
