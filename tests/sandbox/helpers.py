"""Commands in a real sandbox, and servers on this machine's loopback for them to reach."""

import contextlib
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from loopdeck.model.sandbox import Sandbox, SandboxTool, read_opening
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.git import Git
from loopdeck.sandbox.availability import probe
from tests.harness import paths_at

HERE = probe(os.environ)
needs_bubblewrap = pytest.mark.skipif(HERE.tool is not SandboxTool.BUBBLEWRAP, reason=HERE.reason or "not Linux")
ELSEWHERE = "127.0.0.2"
"""A sandbox reaches only 127.0.0.1 directly, so this address stands for another machine."""


def python(code):
    return f"{shlex.quote(sys.executable)} -c {shlex.quote(code)}"


def fetch(url):
    return python(f"import urllib.request as web; print(web.urlopen({url!r}).read().decode())")


def running(word):
    """The processes that have this argument."""
    return [each for each in psutil.process_iter(["cmdline"]) if word in (each.info["cmdline"] or ())]


@contextlib.contextmanager
def web_server(address="127.0.0.1", words="hello"):
    class Greeter(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.asked.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("Content-Length", str(len(words)))
            self.end_headers()
            self.wfile.write(words.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Greeter) as server:
        server.asked, server.place = [], f"{address}:{server.server_port}"
        server.url = f"http://{server.place}/"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def pool(repo, *openings, **options):
    paths = paths_at(repo)
    opened, log = tuple(map(read_opening, openings)), str(paths.state / "refused.jsonl")
    sandbox = Sandbox(SandboxTool.BUBBLEWRAP, str(repo), str(paths.state), opened, log)
    return Checkouts(Git(repo), paths.state / "checkouts", mark="test:gate", sandbox=sandbox, **options)


def gate(repo, command, *openings, **options):
    log = repo.parent / f"gate-{threading.get_ident()}.log"
    with pool(repo, *openings, **options).lease("main", log) as checkout:
        return checkout.check(command, log=log, timeout_s=120)
