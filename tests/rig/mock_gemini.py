"""A scripted mock of the Gemini API, on loopback. It knows mock_openai.py's `say`, `wait`, `run` and `http`."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.mock_openai import next_steps


class MockGemini(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts, self.prompts = {}, []
        """A prompt that holds a key of `scripts` plays its value."""
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *_):
        """An agent that is ended hangs up in the middle of its request."""


def _last_prompt(contents):
    """The newest user text, and how many tool results follow it."""
    results = 0
    for content in reversed(contents):
        if any("functionResponse" in part for part in content["parts"]):
            results += 1
        elif content["role"] == "user":
            return "".join(part.get("text", "") for part in content["parts"]), results
    return "", results


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if ":streamGenerateContent" not in self.path:
            # A side request, such as for counting tokens or choosing a model.
            return self.reply(200, "application/json", json.dumps(_answer([{"text": "{}"}]) | {"totalTokens": 10}))
        prompt, results = _last_prompt(body["contents"])
        self.server.prompts.append(prompt)
        script = next((value for key, value in self.server.scripts.items() if key in prompt), prompt)
        parts = []
        for name, argument in next_steps(script, results):
            if name == "http":
                status, _, message = argument.partition(" ")
                error = {"error": {"code": int(status), "message": message}}
                if status == "429":
                    spent = {"@type": "type.googleapis.com/google.rpc.QuotaFailure"}
                    error["error"]["details"] = [spent | {"violations": [{"quotaId": "RequestsPerDay"}]}]
                return self.reply(int(status), "application/json", json.dumps(error))
            if name == "wait":
                time.sleep(float(argument))
            elif name == "run":
                parts.append({"functionCall": {"name": "run_shell_command", "args": {"command": argument}}})
            else:
                parts.append({"text": argument.replace("\\n", "\n")})
        self.reply(200, "text/event-stream", f"data: {json.dumps(_answer(parts))}\n\n")

    def reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


def _answer(parts):
    usage = {"promptTokenCount": 1200, "candidatesTokenCount": 80, "totalTokenCount": 1280}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }
