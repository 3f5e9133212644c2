#!/usr/bin/env python3
"""Scripted mock of the OpenAI Responses and Chat Completions APIs (SSE, stdlib only).

Usage: mock_openai.py [--port 8765] [--script prompts.json] [--log requests.jsonl]

Listens on 127.0.0.1 only and accepts any key. Base URL: http://127.0.0.1:PORT/v1

The newest user message is the script: a run of ``[[directive argument]]``. With
``--script`` (a JSON object, re-read on every request) a prompt that contains one of
its keys plays that key's value instead, so recordings can show natural prompts.
A prompt with no directive gets a short stock reply.

  [[say TEXT]]        assistant text (a literal backslash-n is a line break)
  [[think TEXT]]      reasoning summary
  [[slow SECONDS]]    pause per streamed word from here on
  [[wait SECONDS]]    silence
  [[run CMD]]         shell call (Codex exec_command; bash elsewhere)
  [[escalate CMD]]    shell call that asks to leave Codex's sandbox (approval menu)
  [[patch PATH TEXT]] create a file (Codex apply_patch, pi and OpenCode write, Copilot create)
  [[ask QUESTION|A|B]] Codex request_user_input (plan mode), OpenCode question, Copilot
                      ask_user; ";;" separates questions
  [[askmulti Q|A|B]]  the same as a multi-select (OpenCode and Copilot)
  [[askasync Q|A|B]]  Codex request_user_input_async (the turn goes on meanwhile)
  [[mcp SERVER TOOL JSON]] MCP tool call
  [[tool NAME ARGS]]  any tool; NAME may be NAMESPACE/NAME; ARGS is JSON, or free text
                      for a custom tool (inside ARGS write "] ]", never "]]")
  [[and]]             between two calls: send both in one response
  [[http CODE [N]]]   fail with that status (only the first N tries when N is given)
  [[limit]]           429 usage_limit_reached;  [[quota]]  429 insufficient_quota
  [[drop]]            close the stream before it completes
  [[used P5H PWEEK]]  percentages for the x-codex-* rate-limit headers

Codex models in "code mode" offer one ``exec`` tool that runs JavaScript; the mock sees
that in the request and wraps run/escalate/patch/mcp calls to suit.
OpenCode and Copilot CLI are told from pi by the tools that they offer, so one script
drives them all; [[escalate]] is [[run]] there. OpenCode's title request gets "Shop task".
A tool call ends a response; the script goes on when the call's result comes back.
Example: ``[[say Checking.]] [[escalate npm test]] [[say All green.]]``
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
Step = tuple[str, str]
DIRECTIVE = re.compile(r"\[\[(\w+)\s*(.*?)\]\](?!\])", re.S)
CALLS = {"run", "escalate", "patch", "ask", "askmulti", "askasync", "mcp", "tool"}
RESULTS = {"function_call_output", "custom_tool_call_output"}
INJECTED = ("<environment_context", "<turn_aborted", "# AGENTS.md")
TITLE_REQUEST = "You are a title generator."  # OpenCode's


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def last_prompt(items: list[Json]) -> tuple[str, int]:
    """Return the newest user text and how many tool results follow it."""
    results = 0
    for item in reversed(items):
        if item.get("type") in RESULTS or item.get("role") == "tool":
            results += 1
        elif item.get("role") == "user":
            content = item.get("content") or ""
            text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
            if not text.lstrip().startswith(INJECTED):
                return text, results
    return "", results


def next_steps(script: str, results: int) -> list[Step]:
    """Return the steps of the response that follows `results` finished calls."""
    steps: list[Step] = DIRECTIVE.findall(script)
    if not steps:
        return [("say", "Hello from the mock model.")]
    out: list[Step] = []
    for index, (name, arg) in enumerate(steps):
        if results:
            results -= name in CALLS
        elif name != "and":
            out.append((name, arg.strip()))
            if name in CALLS and steps[index + 1 : index + 2] != [("and", "")]:
                break
    return out or [("say", "Done.")]


def tool_call(name: str, arg: str, codex: bool) -> tuple[str, Json | str]:
    """Map a call directive to (tool name, JSON arguments or custom-tool text)."""
    head, _, rest = arg.partition(" ")
    if name == "tool":
        return head, json.loads(rest) if rest.startswith("{") else rest
    if name == "patch":
        lines = rest.split("\\n")
        if not codex:
            return "write", {"path": head, "content": "\n".join(lines) + "\n"}
        added = "".join(f"+{line}\n" for line in lines)
        return "apply_patch", f"*** Begin Patch\n*** Add File: {head}\n{added}*** End Patch\n"
    if name == "mcp":
        tool, _, payload = rest.partition(" ")
        return f"mcp__{head}{'/' if codex else '__'}{tool}", json.loads(payload or "{}")
    if name == "askasync":
        specs = [[part.strip() for part in spec.split("|")] for spec in arg.split(";;")]
        asked = [{"title": title} | ({"options": labels} if labels else {}) for title, *labels in specs]
        return "request_user_input_async", {"questions": asked}
    if name in ("ask", "askmulti"):
        questions = []
        for n, spec in enumerate(arg.split(";;"), 1):
            question, *labels = (part.strip() for part in spec.split("|"))
            options = [{"label": x, "description": f"Go with {x}."} for x in labels]
            questions.append({"id": f"q{n}", "header": f"Choice {n}", "question": question, "options": options})
        return "request_user_input", {"questions": questions}
    command = arg.replace("\\n", "\n")
    if not codex:
        return "bash", {"command": command}
    args: Json = {"cmd": command, "yield_time_ms": 30000}
    if name == "escalate":
        args |= {"sandbox_permissions": "require_escalated", "justification": "May I run this outside the sandbox?"}
    return "exec_command", args


def questions_of(arg: str) -> list[list[str]]:
    return [[part.strip() for part in spec.split("|")] for spec in arg.split(";;")]


def opencode_call(name: str, arg: str) -> tuple[str, Json | str]:
    if name in ("ask", "askmulti"):
        questions = []
        for n, (question, *labels) in enumerate(questions_of(arg), 1):
            options = [{"label": x, "description": f"Go with {x}."} for x in labels]
            questions.append(
                {"header": f"Choice {n}", "question": question, "options": options, "multiple": name != "ask"}
            )
        return "question", {"questions": questions}
    tool, args = tool_call(name, arg, codex=False)
    if name == "patch" and isinstance(args, dict):
        return tool, {"filePath": args["path"], "content": args["content"]}
    return tool.removeprefix("mcp__").replace("__", "_", 1) if name == "mcp" else tool, args


def copilot_call(name: str, arg: str) -> tuple[str, Json | str]:
    if name in ("ask", "askmulti"):
        questions, fields = questions_of(arg), {}
        for n, (question, *labels) in enumerate(questions, 1):
            field: Json = {"type": "string"} | ({"enum": labels} if labels else {})
            field = field if name == "ask" else {"type": "array", "items": field}
            fields[f"q{n}"] = field | {"title": f"Choice {n}", "description": question}
        return "ask_user", {"message": "I need a decision.", "requestedSchema": {"properties": fields}}
    tool, args = tool_call(name, arg, codex=False)
    if name == "patch" and isinstance(args, dict):
        return "create", {"path": args["path"], "file_text": args["content"]}
    if name in ("run", "escalate") and isinstance(args, dict):
        return tool, args | {"description": "Run a command"}
    return tool.removeprefix("mcp__").replace("__", "-", 1) if name == "mcp" else tool, args


def chat_call(name: str, arg: str, body: Json) -> tuple[str, Json | str]:
    """Map a call directive to a tool of the CLI that sent this Chat Completions request."""
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or [] if "function" in tool}
    if "filePath" in tools.get("read", {}).get("parameters", {}).get("properties", {}):
        return opencode_call(name, arg)
    if {"view", "glob"} <= tools.keys():
        return copilot_call(name, arg)
    return tool_call(name, arg, codex=False)


class Handler(BaseHTTPRequestHandler):
    script: Path | None = None
    log: Path | None = None
    tries: ClassVar[Counter[tuple[str, int]]] = Counter()
    pace = 0.0

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.fail(404, {"message": "not found"})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            body = json.loads(raw)
        except ValueError:
            return self.fail(400, {"message": "body is not plain JSON"})
        if self.log:
            with self.log.open("a") as log:
                log.write(json.dumps({"t": time.time(), "path": self.path, "body": body}) + "\n")
        chat = self.path.endswith("/chat/completions")
        if not chat and not self.path.endswith("/responses"):
            return self.fail(404, {"message": "not found"})
        prompt, results = last_prompt(body.get("messages" if chat else "input", []))
        canned = json.loads(self.script.read_text()) if self.script else {}
        steps = next_steps(next((v for k, v in canned.items() if k in prompt), prompt), results)
        if (body.get("text") or {}).get("format"):  # Codex's side request that names the thread
            steps = [("say", json.dumps({"title": "Shop task"}))]
        if chat and any(str(m.get("content")).startswith(TITLE_REQUEST) for m in body.get("messages", [])[:1]):
            steps = [("say", "Shop task")]
        named = dict(steps)
        used = named.get("used", "100 64" if "limit" in named else "12 34").split()
        if "limit" in named:
            error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus"}
            return self.fail(429, error | {"resets_at": int(time.time()) + 7200}, used)
        if "quota" in named:
            kind = "insufficient_quota"
            return self.fail(429, {"type": kind, "code": kind, "message": "You exceeded your current quota."})
        if "http" in named:
            code, *times = map(int, named["http"].split())
            self.tries[prompt, results] += 1
            if not times or self.tries[prompt, results] <= times[0]:
                return self.fail(code, {"type": "mock_error", "message": self.responses[code][0]})
            del self.tries[prompt, results]
        self.start(200, "text/event-stream", used)
        codex = not any(t.get("function", t).get("name") == "bash" for t in body.get("tools") or [])
        code_mode = "Run JavaScript code to orchestrate" in raw.decode()
        try:
            for event in self.chat(steps, body) if chat else self.response(steps, codex, code_mode):
                head = "" if chat else f"event: {event['type']}\n"
                self.wfile.write(f"{head}data: {json.dumps(event)}\n\n".encode())
            if chat and "drop" not in named:
                self.wfile.write(b"data: [DONE]\n\n")
        except ConnectionError:
            pass  # the user interrupted the turn

    def start(self, code: int, content_type: str, used: list[str] | None) -> None:
        self.send_response(code)
        self.send_header("content-type", content_type)
        for window, minutes, percent in zip(("primary", "secondary"), (300, 10080), used or [], strict=False):
            self.send_header(f"x-codex-{window}-used-percent", percent)
            self.send_header(f"x-codex-{window}-window-minutes", str(minutes))
            self.send_header(f"x-codex-{window}-reset-at", str(int(time.time()) + minutes * 24))
        self.end_headers()

    def fail(self, code: int, error: Json, used: list[str] | None = None) -> None:
        self.start(code, "application/json", used)
        self.wfile.write(json.dumps({"error": error}).encode())

    def words(self, text: str) -> Iterator[str]:
        for word in re.findall(r"\s*\S+\s*", text):
            time.sleep(self.pace)
            yield word

    def paced(self, steps: list[Step]) -> Iterator[Step]:
        for name, arg in steps:
            if name == "slow":
                self.pace = float(arg)
            elif name == "wait":
                time.sleep(float(arg))
            else:
                yield name, arg.replace("\\n", "\n") if name in ("say", "think") else arg

    def response(self, steps: list[Step], codex: bool, code_mode: bool) -> Iterator[Json]:
        response: Json = {"id": new_id("resp"), "status": "in_progress", "output": []}
        yield {"type": "response.created", "response": response}
        for name, arg in self.paced(steps):
            at: Json = {"output_index": len(response["output"]), "item_id": new_id("item")}
            added = {"type": "response.output_item.added", **at}
            item: Json = {"id": at["item_id"]}
            if name == "drop":
                return
            if name == "say":
                item |= {"type": "message", "role": "assistant", "content": []}
                yield added | {"item": item}
                part = {"type": "output_text", "text": "", "annotations": []}
                yield {"type": "response.content_part.added", "content_index": 0, "part": part, **at}
                for word in self.words(arg):
                    yield {"type": "response.output_text.delta", "content_index": 0, "delta": word, **at}
                item["content"] = [part | {"text": arg}]
            elif name == "think":
                item |= {"type": "reasoning", "summary": []}
                yield added | {"item": item}
                part = {"type": "summary_text", "text": ""}
                yield {"type": "response.reasoning_summary_part.added", "summary_index": 0, "part": part, **at}
                for word in self.words(arg):
                    yield {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": word, **at}
                item["summary"] = [part | {"text": arg}]
                yield {"type": "response.reasoning_summary_text.done", "summary_index": 0, "text": arg, **at}
            elif name in CALLS:
                tool, args = tool_call(name, arg, codex)
                if code_mode and name in ("run", "escalate", "patch", "mcp"):
                    tool, args = "exec", f"text(await tools.{tool.replace('/', '__')}({json.dumps(args)}))"
                namespace, _, tool = tool.rpartition("/")
                item |= {"call_id": new_id("call"), "name": tool} | ({"namespace": namespace} if namespace else {})
                if isinstance(args, str):
                    item |= {"type": "custom_tool_call", "input": args}
                else:
                    item |= {"type": "function_call", "arguments": json.dumps(args)}
                yield added | {"item": item}
            else:
                continue
            response["output"].append(item)
            yield {"type": "response.output_item.done", "item": item, **at}
        usage = {
            "input_tokens": 1200,
            "input_tokens_details": {"cached_tokens": 200},
            "output_tokens": 80,
            "output_tokens_details": {"reasoning_tokens": 16},
            "total_tokens": 1280,
        }
        yield {"type": "response.completed", "response": response | {"status": "completed", "usage": usage}}

    def chat(self, steps: list[Step], body: Json) -> Iterator[Json]:
        base = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk"}

        def chunk(delta: Json, finish: str | None = None) -> Json:
            return base | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        calls = 0
        yield chunk({"role": "assistant"})
        for name, arg in self.paced(steps):
            if name == "drop":
                return
            if name in ("say", "think"):
                for word in self.words(arg):
                    yield chunk({"content" if name == "say" else "reasoning_content": word})
            elif name in CALLS:
                tool, args = chat_call(name, arg, body)
                function = {"name": tool, "arguments": json.dumps(args)}
                yield chunk(
                    {"tool_calls": [{"index": calls, "id": new_id("call"), "type": "function", "function": function}]}
                )
                calls += 1
        usage = {"prompt_tokens": 1200, "completion_tokens": 80, "prompt_tokens_details": {"cached_tokens": 200}}
        yield chunk({}, "tool_calls" if calls else "stop") | {"usage": usage}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=8765, help="0 picks a free port")
    parser.add_argument("--script", type=Path)
    parser.add_argument("--log", type=Path)
    args = parser.parse_args()
    Handler.script, Handler.log = args.script, args.log
    server = ThreadingHTTPServer(("127.0.0.1", args.port), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
