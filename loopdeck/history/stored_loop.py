"""A loop as the journal has it, running or closed, and where each task's work can be read. Reading git blocks."""

from __future__ import annotations

from loopdeck.landing.values import Composition
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.values import Ticket
from loopdeck.model.diff import Diff
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import Phase
from loopdeck.model.task import id_key
from loopdeck.repo import diffs
from loopdeck.runner.record import Run

_IN_WORKTREE = (Phase.QUEUED, Phase.WORKING, Phase.ASKING, Phase.PARKED)


@frozen
class StoredLoop:
    run: Run
    state: Loop

    def ticket(self, task: str) -> Ticket | None:
        tickets = (*(work.ticket for work in self.state.works.values()), *(self.state.tickets or {}).values())
        return next((ticket for ticket in tickets if id_key(ticket.id) == id_key(task)), None)

    def batch(self) -> Composition | None:
        """The one in flight, or else what is staged."""
        landing = self.state.landing
        return (landing.batch and landing.batch.composition) or landing.staged

    def task_diff(self, ticket: Ticket) -> Diff:
        work = self.state.works.get(ticket.id)
        if work is None or not (work.workspace or work.candidate):
            raise Refusal(f"{ticket.id} has not been started, so it has no diff.")
        what, base, tree = self._span(work)
        batch = self.batch()
        files, batched = diffs.changed_files(self.run.git, base, tree), bool(batch and work.id in batch.commits)
        return Diff(f"{work.id} {ticket.title} · {what}", files, base, tree, tasks=(work.id,), batch=batched)

    def _span(self, work: Work) -> tuple[str, str, str]:
        run, batch, path = self.run, self.batch(), self.run.worktree(work.workspace)
        if work.phase in (Phase.LANDED, Phase.STAGED):
            return f"{work.phase} as {work.commit[:10]}", f"{work.commit}^", work.commit
        if batch and (commit := batch.commits.get(work.id)):
            return f"landing as {commit[:10]}", f"{commit}^", commit
        if (work.phase in _IN_WORKTREE or not work.candidate) and (path / ".git").exists():
            base = run.git.resolve(run.ref(work.workspace, "base"))
            return "its worktree now", *diffs.in_worktree(run.git, path, base, run.record.target.ref)
        if work.candidate is None:
            raise Refusal(f"{work.id} has no worktree and no candidate at the moment, so it has no diff.")
        return f"candidate {work.candidate.commit[:10]}", work.candidate.base, work.candidate.commit

    def batch_diff(self) -> Diff:
        if (batch := self.batch()) is None:
            raise Refusal("No batch is in flight.")
        return self.span_diff(f"The batch: {', '.join(batch.commits)}", batch.base, batch.commit)

    def span_diff(self, title: str, base: str, commit: str) -> Diff:
        """Of a candidate, or of a batch."""
        staged = self.state.landing.staged
        tasks = [task for batch in (self.batch(), staged) if batch and batch.commit == commit for task in batch.commits]
        tasks += [work.id for work in self.state.works.values() if work.candidate and work.candidate.commit == commit]
        return Diff(
            title, diffs.changed_files(self.run.git, base, commit), base, commit, tasks=tuple(dict.fromkeys(tasks))
        )

    def author(self, tasks: tuple[str, ...], path: str) -> str:
        """The one of a batch's tasks that changed this file."""
        works = [self.state.works[task] for task in tasks]
        authors = [work.id for work in works if len(works) == 1 or (work.candidate and path in work.candidate.paths)]
        if len(authors) != 1:
            who = " and ".join(authors) or "No task of this batch"
            raise Refusal(f"{who} changed {path}. Comment in the diff of the one task that you mean.")
        return authors[0]
