"""A forge's issues as a `TaskSource`."""

from __future__ import annotations

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from loopdeck.board import rewriting
from loopdeck.board.issues import body, sending, tasks
from loopdeck.board.issues.exchange import Exchange
from loopdeck.board.issues.mirror import BLOCKED, PRIORITIES, READY, STATE_LABELS, IssueChange, Mirror, MirrorFile
from loopdeck.board.issues.receiving import promote, receive
from loopdeck.board.selection import only_task
from loopdeck.board.stages import TaskStage
from loopdeck.forge.forge import open_forge
from loopdeck.forge.issues import ForgeIssues
from loopdeck.forge.outgoing import MAX_CHARS
from loopdeck.formats.evidence import noted_commands
from loopdeck.model.charter import NEEDS_OWNER, Tracker
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Board, BoardProblem, Criterion, NewTask, Task, TaskOffer, commands_proposed
from loopdeck.model.task_versions import is_park_for_owner, revision
from loopdeck.repo.git import Git
from loopdeck.store.paths import DeckPaths
from loopdeck.text_file import one_line, without_controls

POLL_S = 30
FRESH_S = 2
"""A command reads the board several times, and asks the forge only once."""
PATIENCE_S = 10
"""How long the deck waits for the forge. After that, the exchange goes on in the background."""
LOOK_S = 0.25
OWNER_RETRIES_S = 24 * 3600
"""How far back to look for an issue that the owner's failed attempt may have opened."""
_USUAL_PRIORITIES = dict(zip(("high", "medium", "low"), PRIORITIES, strict=True))


class IssueSource:
    def __init__(self, paths: DeckPaths, tracker: Tracker) -> None:
        self._paths, self._tracker = paths, tracker
        self._exchange, self._followers = Exchange(self._send_and_receive), 0
        self._shown: tuple[Mirror, Board] | None = None

    @cached_property
    def _issues(self) -> ForgeIssues:
        tracker = self._tracker
        return ForgeIssues(open_forge(Git(self._paths.root), kind=tracker.kind, repository=tracker.repository))

    @cached_property
    def _file(self) -> MirrorFile:
        address = self._issues.forge.address
        self._paths.create()
        name = re.sub(r"[^\w-]+", "-", f"{address.host}/{address.repository}".lower())
        return MirrorFile(self._paths.state / "issues" / f"{name}.json")

    def _send_and_receive(self) -> None:
        with self._file.locked("forge"):
            if not self._file.read().since:
                self._issues.forge.repository()
            sending.send_unsent(self._issues, self._file)
            receive(self._issues, self._file)

    def exists(self) -> bool:
        return True

    def set_up(self, prefix: str = "") -> Path:
        """Create the protocol's labels, so that people can pick them."""
        self._issues.create_labels((*STATE_LABELS, *PRIORITIES))
        return self._paths.root

    def folder(self) -> None:
        return None

    def bookkeeping(self) -> list[Path]:
        return []

    def parse(self, data: bytes) -> None:
        return None

    def read(self) -> Board:
        """While the forge is away, the board is as it was last seen, and `Board.stale` says so."""
        exchange = self._exchange
        if not self._file.read().since:
            exchange.ask(None)
        elif time.time() - exchange.ended_at >= FRESH_S:
            exchange.ask(self._patience_s)
        if exchange.trouble and not self._file.read().since:
            raise Refusal(str(exchange.trouble))
        board = self._board()
        if not exchange.trouble:
            return board
        waiting = f" Changes that wait to be sent: {board.unsent}." if board.unsent else ""
        problem = BoardProblem(board.config.name, f"{exchange.trouble} Its issues are as last seen.{waiting}")
        return replace(board, problems=(problem, *board.problems), stale=str(exchange.trouble))

    @property
    def _patience_s(self) -> float | None:
        """A command waits for the forge. A deck, which follows the board, goes on without it."""
        if not self._followers:
            return None
        return 0 if self._exchange.trouble else PATIENCE_S

    def _board(self) -> Board:
        mirror, shown = self._file.read(), self._shown
        if shown is None or shown[0] is not mirror:
            shown = self._shown = mirror, tasks.board_of(mirror, self._issues.forge.address)
        return shown[1]

    def _send(self, change: IssueChange) -> None:
        """`change` is in the mirror already, so it goes out later if it cannot now."""
        if not self._exchange.ask(self._patience_s) or self._exchange.trouble:
            return
        mirror = self._file.read()
        known = mirror.issues.get(change.number)
        refused = mirror.refused if change.new else known.refused if known else ""
        if refused:
            raise Refusal(refused)

    def add(self, new: NewTask, *, key: str = "", by_owner: bool = False) -> Task:
        board = self.read()
        new = _checked(board, new, Task("", ""))
        if key and (twin := _twin(board, new, self._file.read().opened.get(key))):
            return twin
        # A plan's tasks have keys. The owner has accepted them, but an agent wrote their words.
        is_typed = by_owner and not key
        # The same words after a failure get the same key, and so find the issue that the first attempt opened.
        attempt = f"{len(self._file.read().opened)}:{new!r}".encode()
        key = key or (hashlib.sha256(attempt).hexdigest() if by_owner else secrets.token_hex(8))
        if by_owner:
            # The owner waits for the number, and still has the words if this fails.
            if new.milestone:
                self._issues.milestone_id(new.milestone)
            written = body.write_body(new.description, [Criterion(text) for text in new.criteria], new.check)
            with self._file.changing() as mirror:
                mirror.accepted_commands += body.read_body(written).commands
            with self._file.locked("forge"):
                sending.open_issue(self._issues, self._file, new, key, time.time() - OWNER_RETRIES_S, as_typed=is_typed)
        else:
            proposed = tuple(map(commands_proposed, new.criteria))
            new = replace(new, description=commands_proposed(new.description), criteria=proposed)
            change = IssueChange(key, time.time(), new=new)
            with self._file.changing() as mirror:
                mirror.unsent += [] if any(other.key == key for other in mirror.unsent) else [change]
            self._send(change)
        number = self._file.read().opened.get(key)
        return only_task(self._board(), tasks.task_id(number)) if number else Task(tasks.UNSENT_ID, new.title)

    def edit(
        self,
        task_id: str,
        *,
        status: TaskStage | None = None,
        note: str = "",
        check: Iterable[int] = (),
        uncheck: Iterable[int] = (),
        add_labels: Iterable[str] = (),
        remove_labels: Iterable[str] = (),
        by_owner: bool = False,
        if_revision: str = "",
    ) -> bool:
        task = only_task(self.read(), task_id)
        if if_revision not in ("", revision(task)):
            return False
        note = without_controls(note if by_owner else commands_proposed(note)).strip()
        check, uncheck, number = set(check), set(uncheck), tasks.number_of(task.id)
        tick = tuple(item.text for place, item in enumerate(task.criteria, 1) if place in check and not item.checked)
        untick = tuple(item.text for place, item in enumerate(task.criteria, 1) if place in uncheck and item.checked)
        with self._file.changing() as mirror:
            known, issue = mirror.issues[number], tasks.expected(mirror, number)
            state = _state_label(status, note)
            note = "" if note in known.notes else note
            starts = status is TaskStage.STARTED and task.status != tasks.STARTED
            others = [label for label in STATE_LABELS if status and label != state]
            change = IssueChange(
                # The same note is the same comment. Each start is a new one.
                key=f"{number}:{note or secrets.token_hex(8)}",
                at=time.time(),
                number=number,
                comment=_comment(task, status, note, tick) or ("loopdeck has started work on this." if starts else ""),
                tick=tick,
                untick=untick,
                add_labels=tuple(label for label in (*add_labels, state) if label and not issue.has(label)),
                remove_labels=tuple(label for label in (*remove_labels, *others) if issue.has(label)),
                closed=_closing(status, task),
            )
            if change == IssueChange(change.key, change.at, number):
                return False
            known.notes += filter(None, [note])
            mirror.accepted_commands += noted_commands(note)
            if status:
                known.claimed = status in (TaskStage.STARTED, TaskStage.PARKED)
                known.parked = status is TaskStage.PARKED
            if known.text:
                known.text = replace(known.text, body=body.ticked(known.text.body, tick, untick))
            mirror.unsent.append(change)
        self._send(change)
        return True

    def announce(self, task_id: str, text: str, key: str) -> None:
        change = IssueChange(key, time.time(), tasks.number_of(only_task(self.read(), task_id).id), comment=text)
        with self._file.changing() as mirror:
            mirror.unsent.append(change)
        self._send(change)

    def accept(self, offers: Sequence[TaskOffer]) -> None:
        with self._file.changing() as mirror:
            waiting = {offer.task: offer for offer in tasks.board_of(mirror, self._issues.forge.address).offers}
            for seen in (offer for offer in offers if offer.task in waiting):
                now, known = waiting[seen.task], mirror.issues[tasks.number_of(seen.task)]
                if (now.digest, now.text) != (seen.digest, seen.text):
                    raise Refusal(f"{seen.task} has changed since you saw it, so nothing was accepted. Look again.")
                known.offered = known.vouched = known.offered and replace(known.offered, doubt="")
                mirror.accepted_commands += now.commands
            for known in mirror.issues.values():
                promote(mirror, known)

    def rewrite(self, task_id: str, before: NewTask, after: NewTask) -> Task:
        board = self.read()
        task = only_task(board, task_id)
        now = rewriting.as_written(task)
        changed = {name: getattr(after, name) for name in rewriting.changed_fields(task, before, after)}
        after = _checked(board, replace(now, **changed), task)
        met = {item.text for item in task.criteria if item.checked}
        criteria = [Criterion(text, text in met) for text in after.criteria]
        with self._file.locked("forge"):
            sending.rewrite_issue(self._issues, self._file, tasks.number_of(task.id), now, after, criteria)
        return only_task(self._board(), task.id)

    def reorder(self, task_ids: Sequence[str]) -> None:
        """A forge keeps no order of its issues, so this one is kept in the mirror."""
        board = self.read()
        numbers = [tasks.number_of(only_task(board, name).id) for name in task_ids]
        with self._file.changing() as mirror:
            for place, number in enumerate(numbers):
                mirror.issues[number].ordinal = place

    async def follow(self, reread: Callable[[], Awaitable[Board | None]]) -> None:
        exchange, seen = self._exchange, None
        self._followers += 1
        try:
            while await reread() is None:
                await asyncio.sleep(POLL_S / 3)
            asked_at = 0.0
            while True:
                # A change that waits is tried again as soon as the forge allows.
                due = exchange.retry_at or exchange.ended_at + POLL_S
                if time.time() >= due and asked_at <= exchange.ended_at:
                    asked_at = time.time()
                    exchange.ask(0)
                if seen != (seen := (self._file.stamp(), str(exchange.trouble))):
                    await reread()
                await asyncio.sleep(LOOK_S)
        finally:
            self._followers -= 1


def _state_label(status: TaskStage | None, note: str) -> str:
    if status is TaskStage.PARKED:
        return NEEDS_OWNER if is_park_for_owner(note) else BLOCKED
    return READY if status is TaskStage.TODO else ""


def _closing(status: TaskStage | None, task: Task) -> bool | None:
    """Only going back to To Do opens an issue again. A late start or park must not undo a person's closing."""
    if status is TaskStage.DONE:
        return None if task.done else True
    return False if task.done and status is TaskStage.TODO else None


def _comment(task: Task, status: TaskStage | None, note: str, tick: Sequence[str]) -> str:
    unmet = [f"- {item.text}" for item in task.criteria if not item.checked and item.text not in tick]
    if note and unmet and status is TaskStage.DONE:
        return "\n".join([note, "", "These criteria were not shown to be met:", *unmet])
    return note


def _twin(board: Board, new: NewTask, opened: int | None) -> Task | None:
    if opened and (task := board.find(tasks.task_id(opened))):
        return task
    words = re.findall(r"\w+", new.title.casefold())
    same = (task for task in board.tasks if not task.done and re.findall(r"\w+", task.title.casefold()) == words)
    return next(same, None) if words else None


def _checked(board: Board, new: NewTask, task: Task) -> NewTask:
    """`new` as the forge spells it. `task` is the one that it rewrites, if any."""
    title, check, priority = one_line(new.title), new.check.strip(), new.priority.strip().lower()
    if not 0 < len(title) <= sending.MAX_TITLE_CHARS:
        raise Refusal(f"An issue needs a title of 1 to {sending.MAX_TITLE_CHARS} characters. Put the rest below it.")
    if len(new.description) + sum(map(len, new.criteria)) > MAX_CHARS:
        raise Refusal(f"An issue's text can have {MAX_CHARS:,} characters. Shorten its description.")
    if "\n" in check or without_controls(check) != check or "````" in check:
        raise Refusal("A check is one line of plain text. Join commands with &&, or put them in a script.")
    if (priority := _USUAL_PRIORITIES.get(priority, priority)) not in ("", *PRIORITIES):
        raise Refusal(f"The board has no priority {new.priority!r}. It has: {', '.join(PRIORITIES)}.")
    return replace(
        new,
        title=title,
        check=check,
        priority=priority,
        criteria=tuple(filter(None, map(one_line, new.criteria))),
        labels=tuple(filter(None, map(one_line, new.labels))),
        dependencies=tuple(rewriting.dependencies_for(board, task, new.dependencies)),
        parent=only_task(board, new.parent).id if new.parent not in ("", task.parent) else new.parent,
    )
