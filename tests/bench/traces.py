"""What a working Claude Code leaves on disk: its transcript, the events of its hooks and status line, and edits.

The replayer imports this, so it uses only the standard library.
"""

import json
import os
import re
import time

CALL_EVERY_S = 4.0
OUTPUT_TOKENS, CALL_USD, EDIT_LINES = 80, 0.01, 6
MODEL = "claude-sonnet-5-6"
COMMAND = "pytest tests/cart"
LAST_WORDS = "The total is now rounded once."
THOUGHT = "The cart total is summed from line items before tax is applied, so rounding belongs at checkout. "


def transcript_of(cwd, session):
    folder = re.sub(r"[^A-Za-z0-9]", "-", os.path.realpath(cwd))
    return os.path.join(os.environ["HOME"], ".claude/projects", folder, f"{session}.jsonl")


def listing(lines, first=0):
    return "".join(f"    total_{n} = round(price_{n} * quantity, 2)\n" for n in range(first, first + lines))


def append(path, *records):
    with open(path, "a") as file:
        file.write("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


class Traces:
    def __init__(self, name, cwd, session, events):
        self.cwd, self.session, self.events = cwd, session, events
        self.transcript, self.edited = transcript_of(cwd, session), os.path.join(cwd, f"{name}.py")
        self.calls, self.in_turn = 0, False
        self._parent = self._asked = None
        os.makedirs(os.path.dirname(self.transcript), exist_ok=True)

    def start(self):
        self._hook("SessionStart", source="startup", model=MODEL)

    def work(self):
        """Begin a turn, or go on with it after a dialog."""
        if not self.in_turn:
            self.in_turn = True
            self._hook("UserPromptSubmit", prompt="Round the total")
            self._record("user", {"role": "user", "content": "Round the total"}, origin={"kind": "human"})
        self._settle()

    def call_tool(self):
        """One reply of the model, with a thought, a sentence and a tool call, and then the tool's result."""
        if self.calls % 3 == 0:
            added = listing(EDIT_LINES, self.calls)
            with open(self.edited, "a") as file:
                file.write(added)
            tool, arguments = "Edit", {"file_path": self.edited, "old_string": listing(2), "new_string": added}
            result = f"The file {self.edited} has been updated successfully."
        elif self.calls % 3 == 1:
            tool, arguments, result = "Bash", {"command": COMMAND}, "tests/cart/test_totals.py PASSED\n" * 40
        else:
            tool, arguments, result = "Read", {"file_path": self.edited}, listing(150, self.calls)
        thought = {"type": "thinking", "thinking": THOUGHT * 4, "signature": "bW9jaw==" * 60}
        self._result(self._use(tool, arguments, thought, {"type": "text", "text": THOUGHT}), result)

    def ask(self, command):
        self.work()
        self._asked = self._use("Bash", {"command": command})
        self._hook("PermissionRequest", tool_name="Bash", tool_input={"command": command}, permission_suggestions=[])

    def rest(self):
        if self.in_turn:
            self.in_turn = False
            self._settle()
            self._reply("end_turn", {"type": "text", "text": LAST_WORDS})
            self._hook("Stop", stop_hook_active=False, last_assistant_message=LAST_WORDS, background_tasks=[])

    def _settle(self):
        if self._asked:
            self._result(self._asked, "(Bash completed with no output)")
        self._asked = None

    def _use(self, tool, arguments, *before):
        id = f"toolu_{os.urandom(12).hex()}"
        self._reply("tool_use", *before, {"type": "tool_use", "id": id, "name": tool, "input": arguments})
        return id

    def _result(self, id, text):
        content = [{"tool_use_id": id, "type": "tool_result", "content": text}]
        self._record("user", {"role": "user", "content": content}, toolUseResult={"stdout": text})

    def _reply(self, stop_reason, *blocks):
        self.calls += 1
        usage = {"input_tokens": 1200, "cache_creation_input_tokens": 300, "output_tokens": OUTPUT_TOKENS}
        usage["cache_read_input_tokens"] = 15_000 + self.calls % 100 * 1500
        message = {"id": f"msg_{os.urandom(12).hex()}", "type": "message", "role": "assistant", "model": MODEL}
        append(self.transcript, {"type": "api-request", "sessionId": self.session, "requestId": message["id"]})
        for block in blocks:
            self._record("assistant", message | {"content": [block], "stop_reason": stop_reason, "usage": usage})
        self._status_line(usage)

    def _record(self, kind, message, **more):
        now, id = time.time(), os.urandom(16).hex()
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"
        record = {"parentUuid": self._parent, "isSidechain": False, "type": kind, "message": message, "uuid": id}
        about = {"timestamp": stamp, "cwd": self.cwd, "sessionId": self.session, "version": "2.1.358"}
        append(self.transcript, record | about | more)
        self._parent = id

    def _about(self):
        return {"session_id": self.session, "transcript_path": self.transcript, "cwd": self.cwd}

    def _hook(self, event, **fields):
        append(self.events, self._about() | {"permission_mode": "default", "hook_event_name": event} | fields)

    def _status_line(self, usage):
        now = int(time.time())
        limit = {"used_percentage": now // 600 % 50, "resets_at": (now // 18_000 + 1) * 18_000}
        status = self._about() | {
            "model": {"id": MODEL, "display_name": "Sonnet 5.6"},
            "workspace": {"current_dir": self.cwd, "project_dir": self.cwd, "added_dirs": []},
            "cost": {"total_cost_usd": self.calls * CALL_USD, "total_api_duration_ms": self.calls * 3000},
            "context_window": {"context_window_size": 200_000, "current_usage": usage},
            "prompt_cache": {"warm": True, "ttl": "5m", "expires_at": now + 300},
            "rate_limits": {"five_hour": limit, "seven_day": limit},
        }
        append(self.events, {"at": now, "inherited": {}, "status": status})
