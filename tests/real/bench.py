"""One real agent under the real fleet and inbox, driven as the owner drives it."""

import contextlib
import json
import os
import signal

from loopdeck.agents.inbox import choose
from loopdeck.model.agent import AgentSpec, DeliveryFailed
from loopdeck.model.states import Autonomy, State
from tests.harness import card, fleet_at, turn_ended
from tests.support import eventually


class Bench:
    def __init__(self, fleet, rig, provider):
        self.fleet, self.rig, self.provider, self.repo = fleet, rig, provider, rig.repo
        self.agent = None
        self.signals = []
        self._turn = 0

    async def start(self, name="a", *, size=None, resume="", fork=False, cwd=None, **spec):
        """Start an agent, which the other methods then drive. `spec` is more of its `AgentSpec`."""
        spec = AgentSpec(name, self.provider, str(cwd or self.repo), **{"autonomy": Autonomy.ASK, **spec})
        self._follow(await self.fleet.start(spec, resume=resume, fork=fork))
        if size:
            self.agent.resize(*size)
        return self.agent

    async def restart(self):
        """End the agent's process, and resume it."""
        os.kill(self.agent.child.pid, signal.SIGTERM)
        await self.until(lambda: self.agent.state is State.EXITED)
        self._follow(await self.fleet.resume(self.agent.name))

    def _follow(self, agent):
        self.agent, self._turn = agent, agent.record.turn.number
        agent.feed.heard.add(self.signals.append)

    def send(self, text):
        self._turn = self.agent.record.turn.number
        self.fleet.send(self.agent.name, text)

    async def turn(self, text=None):
        """Send a text, if one is given. Returns the reply that ends the turn."""
        if text is not None:
            self.send(text)
        ended = await turn_ended(self.fleet, self.agent.name, self._turn + 1)
        assert not [event for event in self.fleet.events if isinstance(event, DeliveryFailed)]
        return ended.reply

    async def item(self):
        return await card(self.fleet, self.agent.name)

    async def answer(self, option, text=""):
        """Wait for the dialog's card and answer it, as `loopdeck answer` does. Returns the card."""
        item = await self.item()
        try:
            await self.fleet.inbox.answer(item.id, choose(item.card, option, text))
        except Exception as error:
            error.add_note(self.describe())
            raise
        return item.card

    async def until(self, condition):
        return await eventually(condition, self.describe)

    async def idle(self):
        await self.until(lambda: self.agent.is_in(State.IDLE))

    async def see(self, text):
        await self.until(lambda: text in self.agent.capture())

    def type(self, keys):
        self.agent.terminal.type(keys.encode())

    async def close_overlay(self):
        """Press Esc once the page has stood still: a CLI draws a page a moment before it takes keys for it."""
        await self.until(lambda: self.agent.state is State.OVERLAY and self.agent.watcher.quiet_s > 0.5)
        self.type("\x1b")
        await self.idle()

    def sent(self, api):
        """Everything that the model was sent in its last request with tools, as one text."""
        # Codex in code mode sends its tools among the input, and its side request for a title asks for a format.
        codex = [body for body in self.rig.requests(api) if "input" in body and "format" not in body.get("text", {})]
        bodies = codex or [body for body in self.rig.requests(api) if body.get("tools")]
        return json.dumps(bodies[-1:], ensure_ascii=False)

    def describe(self):
        agent = self.agent
        return f"{agent.reading}\n{agent.record.turn}\n{self.fleet.inbox.items()}\n{agent.capture()}"


@contextlib.asynccontextmanager
async def bench_for(rig, provider, settings=None):
    async with fleet_at(rig.repo, settings) as fleet:
        yield Bench(fleet, rig, provider)
