"""Delivers the result of `check_done` exactly once: in the tool's reply if it is ready in time, or else as a message.

A failure is a message that the supervisor has queued. It is either returned in the reply or typed, never both.
"""

from __future__ import annotations

import asyncio
import contextlib
import uuid

from loopdeck.agents.tools.roster import Roster
from loopdeck.background import Listeners
from loopdeck.model.tools import DoneClaim, NextAction, Supervisor, WorkStatus
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

PATIENCE_S = 17.0
"""How long a call waits for the verdict. Codex gives up on a tool after about 30 s."""
OWED = Document("verdict", str)


class Verdicts:
    def __init__(self, roster: Roster, db: Database, changed: Listeners[[]]) -> None:
        self._roster, self._db, self._changed = roster, db, changed
        self._owed = OWED.all(db)
        """For each agent that awaits a verdict, the key of the message to send if it passes."""
        self._calling: list[str] = []

    async def claim(self, name: str, supervisor: Supervisor, claim: DoneClaim) -> WorkStatus:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + PATIENCE_S
        verdict: asyncio.Future[WorkStatus] = loop.create_future()

        def look() -> None:
            # Read the verdict in the callback, since a lane that passed may be gone before this call resumes.
            if not verdict.done() and (now := supervisor.work_status(name)).next is not NextAction.WAIT:
                verdict.set_result(now)

        with contextlib.ExitStack() as stack:
            self._calling.append(name)
            stack.callback(self._calling.remove, name)
            await supervisor.hear(name, claim)
            # Stored before waiting, so that the next app delivers the verdict if this one dies.
            self._owed[name] = f"verdict:{uuid.uuid4().hex}"
            OWED.put(self._db, name, self._owed[name])
            stack.callback(self._changed.add(look))
            look()
            await asyncio.wait([verdict], timeout=max(deadline - loop.time(), 0))
        now = verdict.result() if verdict.done() else supervisor.work_status(name)
        if now.next is not NextAction.WAIT:
            self._settle(name)
        return now

    def deliver(self) -> None:
        for name, key in list(self._owed.items()):
            supervisor = self._roster.supervisor(name)
            now = supervisor.work_status(name) if supervisor else None
            if name in self._calling or (now and now.next in (NextAction.WAIT, NextAction.ESCALATE)):
                continue
            with self._db.transaction():
                if self._settle(name) and now and now.next is NextAction.DONE:
                    text = f"The verdict of check_done is DONE: {now.why} Change nothing more, and sum up your work."
                    self._roster.fleet.send(name, text, key=key)

    def _settle(self, name: str) -> bool:
        OWED.delete(self._db, name)
        return self._owed.pop(name, None) is not None
