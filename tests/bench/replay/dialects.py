"""Each CLI's requests as plain facts, and the agent's actions as that CLI's tool calls, in its API's events."""

import json
import re
import shlex
import uuid
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from tests.bench.replay.agent import Edit, HandIn, Read, Result, Run
from tests.rig.mock_anthropic import events_of

TITLE = '{"title": "Work on a task"}'
"""Both CLIs ask for one on the side."""
USAGE = {"input_tokens": 1200, "output_tokens": 80, "total_tokens": 1280}
_HAND_IN = re.compile(r"mcp__\w+__check_done")
_RAN = re.compile(r"Exit code|<tool_use_error>|File (?:content|does not)|CONTINUE|WAIT|STOP|ESCALATE")
"""How Claude Code's errors begin when a tool was let run. Any other error is a denial."""


@dataclass
class Request:
    cwd: Path
    prompts: list
    results: dict
    fresh: bool
    """The model has said nothing yet in this conversation."""

    @property
    def hand_in(self):
        """The name of `check_done`, if the brief gives one."""
        return next(iter(_HAND_IN.findall("\n".join(self.prompts))), "")


def claude(body, answer):
    """`answer` takes the request and the maker of calls, and gives words or tool calls by their ids."""
    prompts, results = [], {}
    for message in (each for each in body["messages"] if each["role"] == "user"):
        prompts += [text for text in _texts(message["content"]) if not text.startswith(("<system-rem", "[Request int"))]
        for block in message["content"] if isinstance(message["content"], list) else []:
            if block["type"] == "tool_result":
                text = "\n".join(_texts(block.get("content")))
                results[block["tool_use_id"]] = Result(text, bool(block.get("is_error")) and not _RAN.match(text))
    if not body.get("tools") or "[SUGGESTION MODE" in "".join(prompts[-1:]):
        reply = TITLE
    else:
        said = [*_texts(body.get("system")), *(text for each in body["messages"] for text in _texts(each["content"]))]
        cwd = re.search(r"(?i)working directory: (/\S+)", "\n".join(said))[1]
        fresh = all(message["role"] != "assistant" for message in body["messages"])
        reply = answer(Request(Path(cwd), prompts, results, fresh), _claude_calls)
    if isinstance(reply, str):
        content, stop = [{"type": "text", "text": reply}], "end_turn"
    else:
        content = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, (name, args) in reply.items()]
        stop = "tool_use"
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"], "usage": USAGE}
    return events_of(message | {"content": content, "stop_reason": stop}, 0)


def _claude_calls(action, request):
    match action:
        case Run(command):
            return [("Bash", {"command": command, "description": "Run a command"})]
        case Read(path):
            part = {"offset": 1, "limit": 400} if path.stat().st_size > 40_000 else {}
            return [("Read", {"file_path": str(path), **part})]
        case HandIn(summary):
            return [(request.hand_in, {"summary": summary})]
        case Edit(path, None, new):
            return [("Write", {"file_path": str(path), "content": new})]
        case Edit(path, old, new):
            sides = ({"old_string": _side(hunk, "-"), "new_string": _side(hunk, "+")} for hunk in _hunks(old, new))
            return [("Edit", {"file_path": str(path), **each}) for each in sides]


def codex(body, answer):
    prompts, results = [], {}
    for item in body["input"]:
        if item.get("role") == "user":
            prompts += [text for text in _texts(item["content"]) if not text.lstrip().startswith(("<", "# AGENTS.md"))]
        elif item.get("type", "").endswith("call_output"):
            results[item["call_id"]] = _codex_result("\n".join(_texts(item["output"])))
    if (body.get("text") or {}).get("format"):
        reply = TITLE
    else:
        cwd = re.findall(r"<cwd>(.*?)</cwd>", json.dumps(body["input"]))[-1]
        fresh = not results and all(item.get("role") != "assistant" for item in body["input"])
        reply = answer(Request(Path(cwd), prompts, results, fresh), _codex_calls)
    if isinstance(reply, str):
        items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}]
    else:
        items = [{"type": "custom_tool_call", "call_id": id, "name": "exec", "input": js} for id, js in reply.items()]
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item | {"id": new_id("item")}}
    yield {"type": "response.completed", "response": response | {"usage": USAGE}}


def _codex_result(text):
    if ran := re.search(r'exit_code"?: ?(\d+)', text):
        stopped = ran[1] != "0" and re.search("Read-only file system|Operation not permitted", text)
        return Result(text, sandboxed=bool(stopped))
    said = re.search(r'"text": ?"(.*)', text)
    return Result(said[1] if said else text, bool(re.search(r"(?i)\b(?:rejected|denied|aborted)\b", text[:400])))


def _codex_calls(action, request):
    """Codex's models call every tool from a line of JavaScript."""
    match action:
        case Run(command, outside_sandbox):
            tool, args = "exec_command", {"cmd": command, "yield_time_ms": 30000}
            if outside_sandbox:
                args |= {"sandbox_permissions": "require_escalated", "justification": "The sandbox stopped this."}
        case Read(path):
            return _codex_calls(Run(f"sed -n '1,200p' {shlex.quote(str(path))}"), request)
        case HandIn(summary):
            tool, args = request.hand_in, {"summary": summary}
        case Edit(path, old, new):
            if old is None:
                verb, lines = "Add", [("+", line) for line in _lines(new)]
            else:
                verb, lines = "Update", [line for hunk in _hunks(old, new) for line in [("@@", "\n"), *hunk]]
            head = f"*** Begin Patch\n*** {verb} File: {path.relative_to(request.cwd)}\n"
            tool, args = "apply_patch", head + "".join(map("".join, lines)) + "*** End Patch\n"
    return [f'// @exec: {{"yield_time_ms": 60000}}\ntext(await tools.{tool}({json.dumps(args)}))']


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _hunks(old, new):
    """Lists of marked lines, with as much context as makes each one unique."""
    a, b, context = _lines(old), _lines(new), 3
    while True:
        found = []
        for group in SequenceMatcher(None, a, b).get_grouped_opcodes(context):
            found.append([])
            for tag, i, j, k, m in group:
                found[-1] += [(" " if tag == "equal" else "-", line) for line in a[i:j]]
                found[-1] += [("+", line) for line in b[k:m] if tag != "equal"]
        if context > len(a) or all(old.count(_side(each, "-")) == 1 >= new.count(_side(each, "+")) for each in found):
            return found
        context *= 2


def _lines(text):
    return re.findall(r".*\n", text)


def _side(hunk, sign):
    return "".join(line for mark, line in hunk if mark in (" ", sign))


def _texts(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content or [] if "text" in part]
