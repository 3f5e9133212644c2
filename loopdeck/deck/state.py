"""The deck's state for its clients: all of it at once, or as a stream of changes."""

from __future__ import annotations

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from loopdeck.background import was_set
from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.pulls import DeckPulls
from loopdeck.deck.services import Services
from loopdeck.deck.status import (
    AgentStatus,
    DeckStatus,
    GoalStatus,
    ItemStatus,
    LimitStatus,
    LoopStatus,
    PullStatus,
    WholeStatus,
)
from loopdeck.deck.table import Reply, command
from loopdeck.model.changes import Topic
from loopdeck.model.figures import instant, window_json
from loopdeck.model.goal import GoalView
from loopdeck.model.limits import current
from loopdeck.model.merge import MergeView
from loopdeck.usage.sharing import shared_folder

MAX_UNREAD_NOTICES = 100
LAST_CHANGES_S = 0.2
REST_FACTOR = 20
"""A stream rests this many times as long as it took to look for changes, so that a busy deck spends little on it."""
MAX_REST_S = 0.1


class LogLine(Reply):
    seq: int
    at: str | None
    text: str


Value = (
    DeckStatus
    | AgentStatus
    | ItemStatus
    | LoopStatus
    | GoalStatus
    | MergeView
    | PullStatus
    | LimitStatus
    | LogLine
    | str
    | int
)


class StateChange(Reply):
    topic: Topic
    key: str
    value: Value | None
    """All of the thing as it is now; None when it is gone."""


class DeckState:
    def __init__(
        self, services: Services, loop: DeckLoop, goals: DeckGoals, merges: DeckMerges, pulls: DeckPulls
    ) -> None:
        self._pulls = pulls
        self._services, self._loop, self._goals = services, loop, goals
        self._accounts = shared_folder(services.host.environment(), services.settings()).name
        self._stopping = asyncio.Event()
        self._readers: set[asyncio.Task[Any]] = set()
        self._sources: dict[Topic, Callable[[], Mapping[str, Value | GoalView]]] = {
            Topic.AGENT: self._agents,
            Topic.INBOX: self._inbox,
            Topic.LOOP: self._newest_loop,
            # A goal's status has a running clock, by which it would differ at every look.
            Topic.GOAL: lambda: {goal.name: goal for goal in goals.views()},
            Topic.MERGE: lambda: {merge.plan.agent: merge for merge in merges.views()},
            Topic.PULL: lambda: {each.branch: PullStatus.of(each) for each in pulls.views()},
            Topic.LIMIT: self._limits,
        }

    async def stop(self) -> None:
        """End the streams, after they have sent what the stop itself has changed."""
        self._stopping.set()
        self._services.changed()
        if self._readers:
            await asyncio.wait(self._readers, timeout=LAST_CHANGES_S)

    @command("ping", for_anyone=True)
    def ping(self) -> DeckStatus:
        services = self._services
        keeper_pid, root = services.host.keeper_pid, str(services.paths.root)
        return DeckStatus(app_pid=os.getpid(), keeper_pid=keeper_pid, root=root, accounts=self._accounts)

    @command("status", for_anyone=True)
    def status(self) -> WholeStatus:
        loop = self._loop.view()
        return WholeStatus(
            deck=self.ping(),
            agents=list(self._agents().values()),
            inbox=list(self._inbox().values()),
            loop=LoopStatus.of(loop, self._loop.root_agent, not self._loop.unchecked) if loop else None,
            goals=[GoalStatus.of(goal) for goal in self._goals.views()],
            limits=list(self._limits().values()),
            pulls=[PullStatus.of(each) for each in self._pulls.views()],
        )

    @command("events")
    async def events(
        self, topics: frozenset[Topic] = frozenset(Topic), loop: str = "", after: int | None = None
    ) -> AsyncIterator[StateChange]:
        """`deck`, all that there is now, `ready`, and then each change.

        Nothing is queued for a slow reader: when it reads again, it gets what differs from the values that it has.
        The log is that of `loop` or else of the newest, from the line after `after` or else from now.
        """
        changed, notices = asyncio.Event(), deque[str](maxlen=MAX_UNREAD_NOTICES)
        sent: dict[Topic, Mapping[str, Value | GoalView]] = {topic: {} for topic in self._sources if topic in topics}
        if loop:
            self._loop.check_readable(loop)
        if after is None and Topic.LOG in topics:
            after = max((entry.seq for entry in self._loop.log(loop, 0)), default=0)
        with ExitStack() as listening:
            if reader := asyncio.current_task():
                self._readers.add(reader)
                listening.callback(self._readers.discard, reader)
            listening.callback(self._services.changed.add(changed.set))
            if Topic.NOTICE in topics:
                listening.callback(self._services.notify.add(notices.append))
                listening.callback(self._services.notify.add(lambda text: changed.set()))
            yield StateChange(topic=Topic.DECK, key="", value=self.ping())
            # Built now, or the first card would wait for it.
            ItemStatus.model_rebuild()
            first = True
            while True:
                changed.clear()
                last = self._stopping.is_set()
                began, found = time.thread_time(), []
                # The log comes first, so that a reader has a loop's last lines when it hears that the loop has closed.
                for entry in self._loop.log(loop, after or 0) if Topic.LOG in topics else ():
                    after, text = entry.seq, LogLine(seq=entry.seq, at=instant(entry.at), text=entry.data)
                    found.append(StateChange(topic=Topic.LOG, key=entry.run, value=text))
                for topic, before in sent.items():
                    sent[topic] = self._sources[topic]()
                    found += _differences(topic, before, sent[topic])
                if first:
                    found.append(StateChange(topic=Topic.READY, key="", value=after))
                found += [StateChange(topic=Topic.NOTICE, key="", value=text) for text in notices]
                # The first look also builds the schemas, which says nothing of what the next one will cost.
                rest_s, first = 0 if first else min((time.thread_time() - began) * REST_FACTOR, MAX_REST_S), False
                notices.clear()
                for change in found:
                    yield change
                if last:
                    return
                await was_set(self._stopping, rest_s)
                await changed.wait()

    def _agents(self) -> dict[str, AgentStatus]:
        root, panes = self._services.paths.root, self._services.fleet.panes()
        return {pane.name: AgentStatus.of(pane, root, self._pulls.of_agent(pane.record.spec)) for pane in panes}

    def _inbox(self) -> dict[str, ItemStatus]:
        return {item.id: ItemStatus.of(item) for item in self._services.inbox.items()}

    def _newest_loop(self) -> dict[str, LoopStatus]:
        loop = self._loop.view() or self._loop.finished
        return {loop.name: LoopStatus.of(loop, self._loop.root_agent, not self._loop.unchecked)} if loop else {}

    def _limits(self) -> dict[str, LimitStatus]:
        """An expired reading is left out, like one that was never taken."""
        windows = current(self._services.fleet.meter.limits.windows, time.time())
        return {f"{each.provider}/{each.group}/{each.kind}": LimitStatus(**window_json(each)) for each in windows}


def _differences(
    topic: Topic, before: Mapping[str, Value | GoalView], now: Mapping[str, Value | GoalView]
) -> Iterator[StateChange]:
    for key in before:
        if key not in now:
            yield StateChange(topic=topic, key=key, value=None)
    for key, value in now.items():
        if value != before.get(key):
            yield StateChange(
                topic=topic, key=key, value=GoalStatus.of(value) if isinstance(value, GoalView) else value
            )
