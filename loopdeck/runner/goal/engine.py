"""Runs one goal: each event goes through the rules into the store, and only then do its effects begin."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from pydantic import TypeAdapter

from loopdeck.agents.background import Listeners, Tasks, was_set
from loopdeck.agents.fleet import Fleet
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import cards
from loopdeck.loop.goal.rules import step
from loopdeck.loop.goal.state import Goal, TokensRead
from loopdeck.model.agent import AgentEvent
from loopdeck.model.errors import Refusal
from loopdeck.runner.cards import Cards
from loopdeck.runner.engine import SLICE_S
from loopdeck.runner.goal.hands import Hands
from loopdeck.runner.goal.site import Site
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import Lanes
from loopdeck.runner.sightings import Sightings
from loopdeck.store.database import Database, StorageError

log = logging.getLogger(__name__)

KIND = "goal"
"""Of its document in the store, and the source of its inbox items."""
STORED = TypeAdapter(Goal)


class GoalRunner:
    def __init__(self, goal: Goal, site: Site, db: Database, fleet: Fleet, notify: Callable[[str], None]) -> None:
        self.goal, self.site = goal, site
        self.trouble = ""
        """Why it stands still: it does nothing that it cannot write down first."""
        self.changed: Listeners[[]] = Listeners()
        self.lanes = Lanes(site, fleet)
        self._db, self._fleet, self._notify = db, fleet, notify
        self._hands = Hands(site, Journal(db), self.lanes)
        self._sightings = Sightings(self.lanes, self.feed)
        self._waiting: deque[ev.Event] = deque()
        self._stops: dict[str, threading.Event] = {}
        self._tasks = Tasks()
        self.cards = Cards(site, fleet.inbox, self._tasks, f"{KIND}:{goal.name}")
        self._stepped, self._live = asyncio.Event(), asyncio.Event()
        later = asyncio.get_running_loop().call_soon
        self._unsubscribe = [
            fleet.subscribe(self._hear),
            fleet.meter.ledger.changed.add(self._count_tokens),
            fleet.inbox.subscribe(lambda: later(self._sightings.look_at_dialogs)),
        ]

    def begin(self) -> None:
        """For a new goal. Raises `StorageError` if it cannot be stored."""
        self._step(ev.Tick(time.time()))
        self._go_live()

    def recover(self) -> None:
        """Call it once the fleet has been recovered. What the agents announce before that is kept until now."""
        self._tasks.start(self._recover())

    async def _recover(self) -> None:
        site, loop = self.site, self.goal.loop
        try:
            if self.goal.place.branch:
                await site.off_loop(site.git.settle)
                await site.off_loop(site.checkouts(threading.Event()).end_orphans)
        except (Refusal, OSError) as error:
            self._notify(f"{site.name} cannot look over the repository: {error}")
        self._waiting.appendleft(ev.Restarted(time.time()))
        unstarted = {job.effect.lane for job in loop.jobs.values() if isinstance(job.effect, fx.StartLane)}
        self._sightings.roll_call(set(loop.lanes) - unstarted)
        self._count_tokens()
        self._go_live()

    def _go_live(self) -> None:
        self._live.set()
        self._drain()
        self._tasks.start(self._keep_time())

    async def stop(self) -> None:
        """End commands, and wait for git. What is unanswered stays in the store, and is done after a restart."""
        self._live.clear()
        for unsubscribe in self._unsubscribe:
            unsubscribe()
        for stop in self._stops.values():
            stop.set()
        await self._tasks.cancel()
        await asyncio.to_thread(self.site.threads.shutdown, cancel_futures=True)

    def _hear(self, event: AgentEvent) -> None:
        if event.name.startswith(self.goal.agent("")):
            self._sightings.hear(event)

    def _count_tokens(self) -> None:
        used = self._fleet.meter.ledger.totals(owner=self.site.record.id)
        if (total := used.tokens - used.cache_read_tokens) != self.goal.counts.tokens:
            self.feed(TokensRead(time.time(), total))

    def feed(self, event: ev.Event) -> None:
        self._waiting.append(event)
        if not self.trouble:
            self._drain()

    async def command(self, event: ev.Event) -> None:
        """Follow the owner's command or an agent's call, or refuse it."""
        if not await was_set(self._live, SLICE_S / 2):
            raise Refusal(f"{self.goal.name} is waiting for a git command of the last deck. Try again shortly.")
        self._drain()
        if self.trouble:
            raise Refusal(self.trouble)
        self._step(event)

    def _drain(self) -> None:
        while self._live.is_set() and self._waiting:
            event = self._waiting.popleft()
            try:
                self._step(event)
            except StorageError as error:
                self._waiting.appendleft(event)
                if not self.trouble:
                    self.trouble = f"{self.goal.name} stands still until it can be stored. {error}"
                    self._notify(self.trouble)
                    self.changed()
                break
            except Exception as error:
                log.exception("the rules failed on %r", event)
                self._notify(f"loopdeck has a bug in its goals ({error!r}). The details are in {self.site.paths.log}.")

    def _step(self, event: ev.Event) -> None:
        goal, effects = step(self.goal, event)
        self._db.put(KIND, goal.name, STORED.dump_json(goal).decode())
        self.goal, self.trouble = goal, ""
        for effect in effects:
            self._stops[effect.id] = threading.Event()
            self._tasks.start(self._carry_out(effect, goal, self._stops[effect.id]))
        for id, stop in list(self._stops.items()):
            job = goal.loop.jobs.get(id)
            # A lane that is starting may be in the middle of a long `setup`.
            if job is None or (goal.end and isinstance(job.effect, fx.StartLane)):
                stop.set()
                del self._stops[id]
        self.cards.want(cards.cards(goal), cards.diffs(goal))
        self._stepped.set()
        self._stepped = asyncio.Event()
        self.changed()

    async def _carry_out(self, effect: fx.Effect, goal: Goal, stop: threading.Event) -> None:
        try:
            result = await self._hands.perform(effect, goal, stop)
        except (Refusal, OSError) as error:
            result = ev.Failed(time.time(), effect.id, str(error))
        except Exception as error:
            log.exception("cannot carry out %r", effect)
            reason = f"loopdeck has a bug here ({error!r}). The details are in {self.site.paths.log}."
            result = ev.Failed(time.time(), effect.id, reason)
        self.feed(result)

    async def _keep_time(self) -> None:
        while True:
            due = None if self.trouble else self.goal.loop.wake_at
            left_s = SLICE_S if due is None else due - time.time()
            if await was_set(self._stepped, min(max(left_s, 0.05), SLICE_S)):
                continue
            if self.trouble:
                self._drain()
            elif due is not None and time.time() >= due:
                self.feed(ev.Tick(time.time()))
