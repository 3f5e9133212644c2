"""A server before one of the mock APIs that fails chosen requests, as a real API does whatever the prompt scripts."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Front(ThreadingHTTPServer):
    def __init__(self, mock_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mock_port, self.rules, self.refused = mock_port, [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def refuse(self, words, status, error, headers=None):
        """Fail every request whose body holds `words`."""
        self.rules.append((words, status, error, headers or {}))

    def handle_error(self, *_):
        """An agent that is ended hangs up in the middle of its request."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        for words, status, error, headers in self.server.rules:
            if words.encode() in body:
                self.server.refused.append(json.loads(body))
                answer = json.dumps({"type": "error", "error": error}).encode()
                return self.reply(status, {"content-type": "application/json"} | headers, answer)
        mock = http.client.HTTPConnection("127.0.0.1", self.server.mock_port)
        mock.request("POST", self.path, body)
        answer = mock.getresponse()
        self.reply(answer.status, dict(answer.getheaders()), answer.read())

    def reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
