"""The mock model: serves Claude Code and Codex on loopback, and keeps count of what each agent met."""

import contextlib
import json
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.bench.replay import dialects
from tests.bench.replay.agent import Agent, Result
from tests.bench.replay.board import MARKER


@dataclass
class Conversation:
    agent: Agent
    reviews: bool
    turns: object
    waiting: list | None = None
    """Each action of the last reply, with the ids of its calls. Empty once the turn has ended."""


class Model(ThreadingHTTPServer):
    def __init__(self, changes, gate, latency_s):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.changes, self.gate, self.latency_s = changes, gate, latency_s
        self.agents, self.denied = [], []
        self.first_turns = Counter()
        """By task: the replies to its first attempt."""
        self._conversations = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request, calls):
        due = time.monotonic() + self.latency_s
        reply = self._reply(self._conversation(request), request, calls)
        time.sleep(max(0, due - time.monotonic()))
        return reply

    def _reply(self, talk, request, calls):
        results = []
        for action, ids in talk.waiting or ():
            parts = [request.results.get(id, Result("")) for id in ids]
            results.append(next((part for part in parts if part.denied), parts[-1]))
            if results[-1].denied:
                self.denied.append(getattr(action, "command", None) or str(getattr(action, "path", action)))
        if talk.waiting == [] and not talk.reviews:
            talk.turns = talk.agent.follow_up(request.prompts[-1])
        step, reply, talk.waiting = talk.turns.send(results or None), {}, []
        if not (talk.reviews or talk.agent.repairs):
            self.first_turns[talk.agent.change.number] += 1
        if isinstance(step, str):
            return step
        for action in step:
            made = {dialects.new_id("toolu"): call for call in calls(action, request)}
            talk.waiting.append((action, list(made)))
            reply |= made
        return reply

    def _conversation(self, request):
        if request.fresh:
            brief = "\n".join(request.prompts)
            change = self.changes[int(re.search(rf"{MARKER} (\d+)", brief)[1]) - 1]
            agent = Agent(change, self.gate, request.cwd, bool(request.hand_in))
            reviews = "\nYou are the reviewer" in brief
            self.agents.append(agent)
            self._conversations[request.cwd] = Conversation(agent, reviews, agent.review() if reviews else agent.work())
        return self._conversations[request.cwd]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        dialect = {"/v1/messages": dialects.claude, "/v1/responses": dialects.codex}.get(self.path.partition("?")[0])
        if not dialect:
            return self.send_error(404)
        events = dialect(json.loads(body), self.server.answer)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        # An agent may be closed in the middle of its turn.
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(stream.encode())
