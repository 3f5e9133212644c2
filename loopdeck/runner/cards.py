"""Keeps a loop's or a goal's items in the inbox true to its state."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.agents.inbox import Inbox
from loopdeck.background import Tasks
from loopdeck.loop.cards import cards, diffs
from loopdeck.loop.state import Loop
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.repo.admission import secrets
from loopdeck.runner.record import Run

SOURCE = "loop"
TROUBLE = "trouble"
MAX_DIFF_BYTES = 300_000
Span = tuple[str, str]


class InboxCards:
    def __init__(self, run: Run, inbox: Inbox, tasks: Tasks, source: str = SOURCE) -> None:
        self._run, self._inbox, self._tasks = run, inbox, tasks
        self._prefix = f"{source}:"
        self._wanted: dict[str, Card] = {}
        self._spans: dict[str, Span] = {}
        self._diffs: dict[Span, str | None] = {}
        """None while git is at work on it."""

    def follow(self, state: Loop, trouble: str) -> None:
        wanted = cards(state)
        if trouble:
            again = (Option("Try again and resume", Role.YES),)
            wanted[TROUBLE] = Card("escalation", "", "The journal cannot be written", trouble, again)
        self.want(wanted, diffs(state))

    def want(self, wanted: dict[str, Card], spans: dict[str, Span]) -> None:
        self._wanted, self._spans = wanted, spans
        for span in set(self._spans.values()) - set(self._diffs):
            self._tasks.start(self._load(span))
        self._diffs = {span: self._diffs.get(span) for span in self._spans.values()}
        self.show()

    def show(self) -> None:
        for item in self._inbox.items():
            if item.key.startswith(self._prefix) and item.key.removeprefix(self._prefix) not in self._wanted:
                self._inbox.withdraw(item.key)
        for key, card in self._wanted.items():
            # Work is never offered for landing before its diff can be seen.
            diff = self._diffs[self._spans[key]] if key in self._spans else ""
            if diff is not None:
                self._inbox.post(self._prefix + key, replace(card, diff=diff))

    async def _load(self, span: Span) -> None:
        diff = await self._run.in_thread(self._diff, span)
        if span in self._diffs:
            self._diffs[span] = diff
            self.show()

    def _diff(self, span: Span) -> str:
        try:
            patch = self._run.git.run("diff-tree", "--patch", "--find-renames", *span, "--").checked().stdout
        except Refusal as refusal:
            return f"[The diff cannot be shown: {refusal}]"
        rest = f"\n[The rest is left out. `git diff {span[0][:12]} {span[1][:12]}` shows all of it.]"
        shown = secrets.hidden_in_patch(patch[: 2 * MAX_DIFF_BYTES])[:MAX_DIFF_BYTES]
        return shown.decode(errors="replace") + (rest if len(patch) > MAX_DIFF_BYTES else "")
