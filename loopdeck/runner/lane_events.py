"""Turns what happens to the loop's agents into the loop's events."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable

from loopdeck.agents.agent import Agent
from loopdeck.background import Tasks
from loopdeck.formats.returns import parse_findings, parse_question, parse_verdict
from loopdeck.loop import events as ev
from loopdeck.loop.wording import gist
from loopdeck.model import agent
from loopdeck.model.limits import end_of_limit
from loopdeck.model.reading import Role
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.repo.admission import secrets
from loopdeck.runner.lanes import LaneAgents

TRANSCRIPT_LAG_S = 0.4
"""A CLI can show a permission this long before its transcript has the model's response that asked for it."""
_OTHERS_KEYS = ("", "mail")
"""Of the owner's messages and of other agents'. The loop's prompt is typed whatever becomes of those."""


class LaneEventSource:
    def __init__(
        self, lanes: LaneAgents, feed: Callable[[ev.Event], None], tasks: Tasks, is_overnight: Callable[[], bool]
    ) -> None:
        self._lanes, self._fleet, self._feed = lanes, lanes.fleet, feed
        self._tasks, self._is_overnight = tasks, is_overnight
        self._dialogs: dict[str, tuple[agent.StateChanged, str]] = {}
        """Each agent that shows a dialog, and the inbox item that the loop was last told of."""
        self._caught_up: dict[str, str] = {}
        """For each agent, the last inbox item for which its transcript has been waited for."""

    def hear(self, event: agent.AgentEvent) -> None:
        lane = self._lanes.lane(event.name)
        if isinstance(event, agent.Closed):
            self._dialogs.pop(event.name, None)
            self._caught_up.pop(event.name, None)
            if self._lanes.agent(lane) is None:
                self._feed(ev.LaneClosed(time.time(), lane))
        elif self._lanes.agent(lane) != event.name:
            return
        elif isinstance(event, agent.StateChanged):
            self._seen(event)
        elif isinstance(event, agent.DeliveryFailed) and event.key.partition(":")[0] not in _OTHERS_KEYS:
            self._feed(ev.Undelivered(time.time(), lane, event.reason))
        elif isinstance(event, agent.AgentTurnEnded):
            reply = secrets.hidden(event.reply)
            for title in parse_findings(reply):
                self._feed(ev.Found(time.time(), lane, title))
            question, recommendation = parse_question(reply) or ("", "")
            self._feed(
                ev.TurnEnded(time.time(), lane, event.turn, reply, question, recommendation, parse_verdict(reply))
            )

    def look_at_dialogs(self) -> None:
        """One dialog can follow another with no change of state between them."""
        for event, told in list(self._dialogs.values()):
            item = self._fleet.inbox.find(f"dialog:{event.name}")
            if (item.id if item else "") != told:
                self._seen(event)

    def report_missing(self, started: Iterable[str]) -> None:
        """After a restart: the agents that live announce themselves, and this tells of the others."""
        for lane in started:
            name = self._lanes.agent(lane)
            if name is None:
                self._feed(ev.LaneClosed(time.time(), lane))
            elif (view := self._fleet.view(name)) and view.state is State.EXITED:
                self._seen(agent.StateChanged(name, view.state, message=view.message))

    def _seen(self, event: agent.StateChanged) -> None:
        state, message = event.state, event.message
        options: tuple[str, ...] = ()
        self._dialogs.pop(event.name, None)
        if event.start_up:
            message = event.start_up.title
        elif state in DIALOG_STATES:
            item = self._fleet.inbox.find(f"dialog:{event.name}")
            self._dialogs[event.name] = (event, item.id if item else "")
            will_be_denied = state is State.PERMISSION and self._is_overnight()
            if item and will_be_denied and item.id != self._caught_up.get(event.name):
                self._tasks.start(self._see_after_transcript(event.name, item.id))
                state = State.WORKING
            elif item:
                message = item.card.text
                options = tuple(option.label for option in item.card.options if option.role is Role.CHOICE)
            else:
                # Until the dialog has been read whole there is nothing that could be recorded or denied.
                state = State.WORKING
        resets_at = self._resets_at(event.name, message) if state is State.LIMITED else None
        pane = self._fleet.pane(event.name)
        if state is State.EXITED:
            message = ": ".join(filter(None, (message, gist(pane.last_output()))))
        responses = pane.feed.response_count if isinstance(pane, Agent) else 0
        details = event.background, message, options, event.resumes_itself, resets_at, pane.record.turn.number
        self._feed(ev.LaneSeen(time.time(), self._lanes.lane(event.name), state, *details, responses, event.start_up))

    async def _see_after_transcript(self, name: str, item_id: str) -> None:
        """The denials of one response count as one, so the loop has to know which response has asked."""
        await asyncio.sleep(TRANSCRIPT_LAG_S)
        if name in self._dialogs:
            await self._fleet.get(name).feed.refresh()
        event, shown = self._dialogs.get(name, (None, ""))
        if event and shown == item_id != self._caught_up.get(name):
            self._caught_up[name] = item_id
            self._seen(event)

    def _resets_at(self, name: str, notice: str) -> float | None:
        limited, now = self._fleet.get(name), time.time()
        last = limited.feed.entries[-1] if limited.feed.entries else None
        # It may have been said while the app was down, and "resets 3am" would then read as tomorrow.
        said_at = last.at if last and last.kind == "notice" and last.at else now
        return end_of_limit(limited.provider.limits.reset_time(notice, said_at), limited.feed.windows.values(), now)
