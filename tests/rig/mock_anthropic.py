#!/usr/bin/env python3
"""Scripted mock of the Anthropic Messages API. Stdlib only; binds 127.0.0.1 only.

    python mock_anthropic.py --port 8765 [--scripts extra.json] [--log requests.jsonl]
    ANTHROPIC_BASE_URL=http://127.0.0.1:8765 ANTHROPIC_API_KEY=dummy claude

The newest user message that holds a directive picks the script:

    run the tests #bash            a named script (SCRIPTS below, or --scripts, re-read per request)
    @@[{"text": "hi"}]             an inline JSON script

A script is a list of turns. Turn N answers the request that has N assistant messages after the
directive, so tool results and blocked Stop hooks advance it. Past its end the reply is "Done.".
A turn is an object whose keys are all optional:

    wait     seconds before the response starts
    think    text of a thinking block
    text     text of a text block
    delay    seconds between streamed words (default 0)
    tools    [[name, input], ...]; more than one makes parallel tool calls
    error    HTTP status to fail with (400, 401, 429, 500, 529); "message" sets its text
    times    fail only the first N attempts, then play the rest of the turn
    headers  extra response headers; a value like "+3600" becomes that many seconds from now
    usage    overrides for the token counts

"$PLAN_FILE" anywhere in a turn becomes the plan file that the CLI names in plan mode.
Requests with no tools (session titles and other side calls) and compaction get canned replies.
POST /hook is a sink for http hooks: it logs the body and answers {}. With --log, every request
is appended as one JSON line (bodies only, never headers).
"""

from __future__ import annotations

import argparse
import json
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
PLAN = "# Fix rounding\n\n1. Round the total\n2. Add a test\n3. Update the notes\n"
PROSE = "The cart total is summed from line items before tax is applied.\n\n" * 30


def bash(command: str, description: str = "Run a command", **extra: Any) -> list[Any]:
    return ["Bash", {"command": command, "description": description, **extra}]


def question(text: str, header: str, labels: list[str], multi: bool = False) -> Json:
    options = [{"label": label, "description": f"Go with {label}"} for label in labels]
    return {"question": text, "header": header, "options": options, "multiSelect": multi}


def ask(*questions: Json) -> list[Json]:
    return [{"tools": [["AskUserQuestion", {"questions": list(questions)}]]}]


def quota(status: str, five_hour: float, seven_day: float) -> dict[str, str]:
    """The subscription usage headers; utilisation is a fraction of 1."""
    fields = {
        "status": status,
        "reset": "+7200",
        "representative-claim": "five_hour",
        "5h-utilization": str(five_hour),
        "5h-reset": "+7200",
        "7d-utilization": str(seven_day),
        "7d-reset": "+300000",
    }
    return {f"anthropic-ratelimit-unified-{key}": value for key, value in fields.items()}


DATABASE = question("Which database should we use?", "Database", ["Postgres", "SQLite", "MySQL"])
CHECKS = question("Which checks should run?", "Checks", ["Lint", "Types", "Tests"], multi=True)

SCRIPTS: dict[str, list[Json]] = {
    "hello": [{"text": "Hello! The shop has a cart module and a small test suite."}],
    "wait": [{"wait": 30, "text": "Sorry for the wait."}],
    "stream": [{"text": PROSE, "delay": 0.08}],
    "think": [{"think": PROSE, "text": "Thought it through.", "delay": 0.08}],
    "sleep": [{"tools": [bash("python3 -c 'import time; time.sleep(40)'", "Run the slow job")]}],
    "background": [
        {"tools": [bash("sleep 45", "Start the dev server", run_in_background=True)]},
        {"text": "The server is running in the background."},
    ],
    "subagent": [{"tools": [["Agent", {"description": "Survey the cart code", "prompt": "Survey #stream"}]]}],
    "bash": [{"text": "I'll create the marker.", "tools": [bash("touch built.txt", "Make marker")]}],
    "parallel": [{"tools": [bash("touch one.txt", "First"), bash("touch two.txt", "Second")]}],
    "write": [{"tools": [["Write", {"file_path": "notes.md", "content": "# Notes\n\nShip it.\n"}]]}],
    "ask": ask(DATABASE),
    "askmulti": ask(CHECKS),
    "asktwo": ask(DATABASE, CHECKS),
    "plan": [
        {"tools": [["Write", {"file_path": "$PLAN_FILE", "content": PLAN}]]},
        {"text": "Here is the plan.", "tools": [["ExitPlanMode", {}]]},
    ],
    "fakemenu": [{"text": "It prints:\n\nDo you want to proceed?\n❯ 1. Yes\n  2. No"}],
    "fakebusy": [{"text": "The status line reads:\n\n✻ Thinking… (12s · esc to interrupt)"}],
    "e400": [{"error": 400, "message": "The request was malformed"}],
    "e401": [{"error": 401, "message": "invalid x-api-key"}],
    "e429": [{"error": 429, "message": "Rate limit exceeded", "headers": {"retry-after": "20"}}],
    "e529": [{"error": 529, "message": "Overloaded"}],
    "flaky": [{"error": 500, "times": 2, "text": "Recovered."}],
    "quota": [{"text": "Still within quota.", "headers": quota("allowed", 0.42, 0.17)}],
    "limit": [{"error": 429, "message": "Usage limit", "headers": quota("rejected", 1.0, 0.6)}],
}


def text_of(message: Json) -> str:
    content = message.get("content", "")
    if isinstance(content, str):
        return content
    texts = (block.get("text", "") for block in content if block.get("type") == "text")
    return "\n".join(text for text in texts if not text.startswith("<system-reminder>"))


def pick_turn(body: Json, scripts: dict[str, list[Json]]) -> Json:
    messages: list[Json] = body.get("messages", [])
    if not body.get("tools"):
        wants_title = "title" in json.dumps(body.get("output_config", {}))
        return {"text": '{"title": "Tidy the cart"}' if wants_title else "OK"}
    prompts = [text_of(message) for message in messages if message["role"] == "user"]
    if prompts and "create a detailed summary" in prompts[-1]:
        return {"text": f"<summary>{PROSE[:640]}</summary>", "delay": 0.05}
    if prompts and "[SUGGESTION MODE" in prompts[-1]:
        return {"text": "run the tests"}
    step = 0
    for message in reversed(messages):
        step += message["role"] == "assistant"
        if message["role"] != "user":
            continue
        script: list[Json] | None = None
        text = text_of(message)
        # An interrupted prompt is merged with the next one, so the last directive wins.
        for match in re.finditer(r"@@(?=\[)|#(\w+)", text):
            if match[1]:
                script = scripts.get(match[1], script)
                continue
            try:
                script = json.JSONDecoder().raw_decode(text, match.end())[0]
                break
            except ValueError as error:
                script = [{"text": f"mock: bad inline script: {error}"}]
        if script is not None:
            return script[step] if step < len(script) else {"text": "Done."}
    return {"text": "Done."}


def blocks_of(turn: Json) -> list[Json]:
    blocks: list[Json] = []
    if "think" in turn:
        blocks.append({"type": "thinking", "thinking": turn["think"], "signature": "bW9jaw=="})
    if "text" in turn:
        blocks.append({"type": "text", "text": turn["text"]})
    for name, args in turn.get("tools", []):
        tool_id = f"toolu_{uuid.uuid4().hex[:24]}"
        blocks.append({"type": "tool_use", "id": tool_id, "name": name, "input": args})
    return blocks


def events_of(message: Json, delay: float) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        deltas: list[Json]
        if kind == "tool_use":
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {**block, kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: w} for w in re.findall(r"\s*\S+", block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            time.sleep(delay)
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    scripts_path: Path | None = None
    log_path: Path | None = None
    attempts: ClassVar[Counter[str]] = Counter()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def start(self, status: int, content_type: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("request-id", f"req_{uuid.uuid4().hex[:24]}")
        for name, value in headers.items():
            relative = value.startswith("+")
            self.send_header(name, str(int(time.time()) + int(value)) if relative else value)
        self.end_headers()

    def reply(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        self.start(status, "application/json", headers or {})
        self.wfile.write(json.dumps(body).encode())

    def do_HEAD(self) -> None:
        self.start(200, "application/json", {})

    def do_GET(self) -> None:
        self.record({})
        self.reply(404, {"type": "error", "error": {"type": "not_found_error", "message": "mock"}})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.record(body)
        path = self.path.partition("?")[0]
        try:
            if path == "/v1/messages":
                self.messages(body)
            else:
                self.reply(200, {"input_tokens": 1000} if path.endswith("count_tokens") else {})
        except ConnectionError:
            pass  # The client interrupted the turn.

    def record(self, body: Json) -> None:
        if self.log_path:
            with self.log_path.open("a") as log:
                log.write(json.dumps({"t": time.time(), "path": self.path, "body": body}) + "\n")

    def messages(self, body: Json) -> None:
        extra = json.loads(self.scripts_path.read_text()) if self.scripts_path else {}
        turn = pick_turn(body, {**SCRIPTS, **extra})
        if plans := re.findall(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(body["messages"])):
            turn = json.loads(json.dumps(turn).replace("$PLAN_FILE", plans[-1]))
        headers = turn.get("headers", {})
        time.sleep(turn.get("wait", 0))
        if "error" in turn:
            key = json.dumps([body.get("metadata"), len(body["messages"]), turn])
            self.attempts[key] += 1
            if self.attempts[key] <= turn.get("times", float("inf")):
                kind = ERROR_TYPES.get(turn["error"], "api_error")
                error = {"type": kind, "message": turn.get("message", "Internal server error")}
                return self.reply(turn["error"], {"type": "error", "error": error}, headers)
        usage = {"input_tokens": 1200, "output_tokens": 80}
        usage |= {"cache_creation_input_tokens": 300, "cache_read_input_tokens": 15000}
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": blocks_of(turn),
            "stop_reason": "tool_use" if turn.get("tools") else "end_turn",
            "stop_sequence": None,
            "usage": usage | turn.get("usage", {}),
        }
        if not body.get("stream"):
            return self.reply(200, message, headers)
        self.start(200, "text/event-stream", headers)
        for event in events_of(message, turn.get("delay", 0)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description="Scripted mock of the Anthropic Messages API.")
    parser.add_argument("--port", type=int, default=8765, help="0 picks a free port")
    parser.add_argument("--scripts", type=Path, help="JSON file of {name: script}")
    parser.add_argument("--log", type=Path, help="append each request here as a JSON line")
    args = parser.parse_args()
    Handler.scripts_path, Handler.log_path = args.scripts, args.log
    server = ThreadingHTTPServer(("127.0.0.1", args.port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
