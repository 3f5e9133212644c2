"""Records the tokens, cost and time that agents use, and the limits that they report."""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable

from loopdeck.model.agent import AgentSpec
from loopdeck.model.chat import ChatEntry
from loopdeck.model.frozen import frozen
from loopdeck.model.ledger import Totals
from loopdeck.model.limits import figures_of
from loopdeck.model.signals import Signal, Spent
from loopdeck.model.usage import Usage, UsageWindow
from loopdeck.store.database import Database
from loopdeck.usage.ledger import Ledger
from loopdeck.usage.limits import UsageLimits


@frozen
class _WorkPeriod:
    spec: AgentSpec
    at: float
    began: float
    """On the monotonic clock, which stands still while a laptop sleeps."""


class Meter:
    def __init__(self, db: Database) -> None:
        self.ledger, self.limits = Ledger(db), UsageLimits()
        self._working: dict[str, _WorkPeriod] = {}

    def listener(self, spec: Callable[[], AgentSpec]) -> Callable[[Signal], None]:
        """A callback for one agent's signals. `spec` is a function because the spec changes when a loop ends."""
        said: dict[tuple[str, str], UsageWindow] = {}

        def hear(signal: Signal) -> None:
            if isinstance(signal, Usage):
                self.ledger.add_call(spec(), signal)
                # Record the time worked now, so that a crash loses only the time since the last model call.
                self._book_time(spec().name)
            elif isinstance(signal, ChatEntry) and signal.kind == "user" and signal.at and not signal.subagent:
                # Turns are counted from the transcript, since the screen also looks busy during start-up. A fork copies
                # each prompt's time, so its id stays the same.
                id = f"turn:{signal.at}:{zlib.crc32(signal.text.encode(errors='replace'))}"
                self.ledger.add(spec(), id, signal.at, Totals(turns=1))
            elif isinstance(signal, Spent):
                self.ledger.add_spent(spec(), signal)
            elif isinstance(signal, UsageWindow):
                before, said[signal.group, signal.kind] = said.get((signal.group, signal.kind)), signal
                self.limits.note(signal, repeated=before is not None and figures_of(before) == figures_of(signal))

        return hear

    def note_working(self, spec: AgentSpec) -> None:
        self._working.setdefault(spec.name, _WorkPeriod(spec, time.time(), time.monotonic()))

    def note_resting(self, name: str) -> None:
        self._book_time(name)
        self._working.pop(name, None)

    def settle(self) -> None:
        """Store all usage up to now, including the time of agents that are still working."""
        for name in self._working:
            self._book_time(name)
        self.ledger.flush()

    def _book_time(self, name: str) -> None:
        if period := self._working.get(name):
            worked = Totals(worked_s=time.monotonic() - period.began)
            self.ledger.add(period.spec, f"work:{name}:{period.at}", period.at, worked)
