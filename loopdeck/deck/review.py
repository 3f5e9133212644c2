"""Reading work without leaving the deck: diffs and comments on them, stories, and what the gates print."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.comments import DeckComments
from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.services import Services
from loopdeck.deck.table import Reply, command
from loopdeck.history import stories
from loopdeck.history.stored_loop import StoredLoop
from loopdeck.loop.cards import diffs as spans
from loopdeck.loop.values import Ticket
from loopdeck.model.agent import AgentSpec
from loopdeck.model.comments import HeldComment
from loopdeck.model.diff import Diff, DiffLine, FileChange, comment_on, files_of
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import plural
from loopdeck.model.inbox import InboxItem
from loopdeck.model.story import MARKS, LiveOutput, Story, Timeline
from loopdeck.model.task import id_key
from loopdeck.repo import diffs
from loopdeck.repo.git import Git
from loopdeck.runner.cards import SOURCE
from loopdeck.runner.journal import Journal
from loopdeck.runner.record import Run
from loopdeck.store.database import StorageError

BY_A_MODEL = (
    "A model is the root of this loop, so loopdeck has no record of its work. Its run directory has the model's."
)


class PrintedDiff(Reply):
    title: str
    files: tuple[FileChange, ...]
    patch: str


class PrintedTimeline(Reply):
    axis: str
    rows: list[tuple[str, str, str]]
    """A task, its lanes, and a character for each slice of time."""


class DeckReview:
    def __init__(self, services: Services, agents: DeckAgents, loop: DeckLoop, comments: DeckComments) -> None:
        self._comments = comments
        self._services, self._agents, self._loop = services, agents, loop
        self._journal, self._git = Journal(services.db), Git(services.paths.root)

    def loops(self) -> Iterator[StoredLoop]:
        """The stored loops, newest first. A damaged one is left out, as it has a card of its own in the inbox."""
        for name in reversed(self._journal.runs()):
            try:
                record, state = self._journal.load(name)
            except StorageError:
                continue
            yield StoredLoop(Run(record, self._services.paths, self._git, self._services.settings), state)

    def _newest(self) -> StoredLoop:
        if self._loop.unchecked:
            raise Refusal(BY_A_MODEL)
        if (stored := next(self.loops(), None)) is None:
            raise Refusal(
                "No loop has run here yet. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."
            )
        return stored

    def _task(self, task: str, missing: str = "") -> tuple[StoredLoop, Ticket]:
        if self._loop.unchecked and not missing:
            raise Refusal(BY_A_MODEL)
        for stored in self.loops():
            if ticket := stored.ticket(task):
                return stored, ticket
        raise Refusal(missing or f'No loop has had a task "{task}". `loopdeck board` lists the tasks.')

    def _of_a_lane(self, spec: AgentSpec) -> bool:
        return bool(spec.task) and any(stored.run.record.id == spec.owner for stored in self.loops())

    @command("review.diff")
    async def diff(self, name: str, stat: bool = False) -> PrintedDiff:
        """With `stat`, the patch is left out."""
        found = await self._named_diff(name)
        patch = "" if stat else await asyncio.to_thread(diffs.whole_patch, self._git, found.base, found.tree)
        return PrintedDiff(title=found.title, files=found.files, patch=patch)

    async def _named_diff(self, name: str) -> Diff:
        """The diff of the agent with this name, or else of the task; `batch` is the batch in flight."""
        if self._services.fleet.view(name):
            return await self.agent_diff(name)
        if name.lower() == "batch":
            return await self.batch_diff()
        stored, ticket = self._task(name, f'"{name}" is no agent, and no task of a loop. `loopdeck status` lists both.')
        return await asyncio.to_thread(stored.task_diff, ticket)

    @command("review.task_diff")
    async def task_diff(self, task: str) -> Diff:
        stored, ticket = self._task(task)
        return await asyncio.to_thread(stored.task_diff, ticket)

    @command("review.batch_diff")
    async def batch_diff(self) -> Diff:
        return await asyncio.to_thread(self._newest().batch_diff)

    @command("review.agent_diff")
    async def agent_diff(self, name: str) -> Diff:
        spec = self._agents.view(name).spec
        return await (self.task_diff(spec.task) if self._of_a_lane(spec) else asyncio.to_thread(self._own_diff, spec))

    def _own_diff(self, spec: AgentSpec) -> Diff:
        git, path = self._git, Path(spec.cwd)
        in_place = path == git.cwd
        head = "HEAD" if in_place else git.resolve("HEAD")
        base, tree = diffs.in_worktree(git, path, "" if in_place else spec.base, head)
        what = "all that is uncommitted in your checkout" if in_place else spec.branch or "its worktree"
        files = diffs.changed_files(git, base, tree)
        mergeable = spec.name if files and spec.branch and not spec.owner else ""
        return Diff(f"{spec.name} · {what}", files, base, tree, spec.name if spec.provider else "", mergeable=mergeable)

    @command("review.card_diff")
    async def card_diff(self, item: InboxItem) -> Diff:
        card, (source, _, key) = item.card, item.key.partition(":")
        if source == SOURCE and (span := spans((stored := self._newest()).state).get(key)):
            return await asyncio.to_thread(stored.span_diff, card.title, *span)
        view = self._services.fleet.view(card.agent)
        tasks = (view.spec.task,) if view and self._of_a_lane(view.spec) else ()
        files = await asyncio.to_thread(files_of, card.diff, card.text.partition("\n")[0])
        return Diff(" · ".join(filter(None, (card.agent, card.title))), files, agent=card.agent, tasks=tasks)

    @command("review.lines")
    async def lines(self, file: FileChange) -> tuple[DiffLine, ...]:
        return await asyncio.to_thread(diffs.lines_of, self._git, file)

    @command("review.comment")
    async def comment_at(self, name: str, path: str, line: int, text: str, hold: bool = False) -> str:
        """`line` is a number in the new file, or 0 for the whole file. With `hold`, the comment is collected."""
        found = await self._named_diff(name)
        file = next((file for file in found.files if file.path == path), None)
        if file is None:
            raise Refusal(f"{path} is not in the diff of {name}. `loopdeck diff {name} --stat` lists its files.")
        quoted = (each for each in await self.lines(file) if each.new == line)
        at = next(quoted, DiffLine(" ", "", line, line)) if line else None
        if not hold:
            return await self.comment(found, path, at, text)
        if found.tasks:
            raise Refusal("A comment on a task is not held, since the task could land meanwhile. Leave out --hold.")
        count = self._comments.change(name, new=HeldComment.on(path, at, text.strip()))
        return f"{plural(count, 'comment')} held. `loopdeck comments {name} --send` sends them as one message."

    @command("review.comment_on_diff")
    async def comment(self, diff: Diff, path: str, line: DiffLine | None, words: str) -> str:
        """Returns what becomes of it, in words for the owner."""
        if not words.strip():
            raise Refusal("A comment needs words.")
        text = comment_on(path, line, words.strip())
        if diff.tasks:
            stored, _ = self._task(diff.tasks[0])
            if stored.state.controls.closed:
                raise Refusal(f"{stored.run.name} has closed. Add a task to the board for what you want changed.")
            task = stored.author(diff.tasks, path)
            await self._loop.comment(task, text)
            return f"{task} goes back to its lane with your comment, and does not land before that."
        if not diff.agent:
            raise Refusal("No agent is behind this diff, so nobody would read a comment.")
        self._agents.send(diff.agent, text)
        return f"{diff.agent} gets your comment as soon as it can be typed."

    @command("review.story")
    async def story(self, task: str) -> Story:
        if self._loop.unchecked and (loop := self._loop.view() or self._loop.finished):
            for each in (*loop.landing, *loop.ready, *loop.hold, *loop.parked, *loop.landed):
                if id_key(each.id) == id_key(task):
                    facts = {"Note": each.note, "Commit": each.commit, "Record": BY_A_MODEL}
                    return Story(each.id, each.title, tuple(fact for fact in facts.items() if fact[1]), ())
        stored, ticket = self._task(task)
        totals = self._services.fleet.meter.ledger.totals(task=ticket.id, owner=stored.run.record.id)
        return await asyncio.to_thread(
            stories.story, stored, ticket, self._journal.story_entries(stored.run.name, ticket.id), totals
        )

    @command("review.tracks")
    def timeline(self) -> Timeline:
        stored = self._newest()
        return stories.timeline(stored, self._journal.moves(stored.run.name), time.time())

    @command("review.timeline")
    def printed_timeline(self, width: Annotated[int, Field(gt=0, le=100_000)]) -> PrintedTimeline:
        found, rows = self.timeline(), []
        for track in found.tracks:
            marks = "".join(MARKS[cell][0] if cell else " " for cell in found.cells(track, width))
            rows.append((track.task, " ".join(track.lanes), marks))
        return PrintedTimeline(axis=found.axis(width), rows=rows)

    @command("review.outputs")
    async def outputs(self) -> list[LiveOutput]:
        """The output so far of the loop's running gates and checks."""
        return await asyncio.to_thread(stories.outputs, self._newest())
