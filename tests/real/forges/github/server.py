"""A mock of GitHub's REST API for the real `gh`, on a Unix socket, with a real bare repository behind it."""

import hashlib
import json
import shutil
import tempfile
import threading
import traceback
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from importlib import import_module
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.real.forges.github import description
from tests.real.forges.github.routing import ROUTES, Call, Missing
from tests.real.forges.site import OWNER, PEOPLE, WRITER, Site, token_of
from tests.support import git

for _file in sorted(Path(__file__).parent.glob("*_routes.py")):
    import_module(f"tests.real.forges.github.{_file.stem}")

TOKENS = {name: f"token-of-{name}-on-the-mock" for name in PEOPLE}
DROP = "drop"
"""A fault: the connection is closed with no reply."""
PROTECTION = """\
#!/bin/sh
grep -q ' refs/heads/main$' || exit 0
echo 'GH006: Protected branch update failed for refs/heads/main.' >&2
exit 1
"""


class MockGitHub(Site):
    """`gh` is sent to the socket by its own configuration, and git to the bare repository by `insteadOf`."""

    kind, path = "github", f"/repos/{OWNER}/shop"

    def __init__(self, repo, home, host="github.com"):
        self.repo, self.host, self._folder = repo, host, Path(tempfile.mkdtemp(prefix="gh"))
        self.bare, self.url = self._folder / "shop.git", f"https://{host}/{OWNER}/shop.git"
        self.permissions = {OWNER: "admin", WRITER: "write"}
        self.protected = False
        self.tables = defaultdict(dict)
        """What the routes keep, such as `tables["issues"][7]`."""
        self.calls = []
        """Those that came through `gh`."""
        self.before = self.after = lambda call: None
        """May return a fault to answer with, before or after the route runs: DROP, or a status, value and headers."""
        self.violations, self.page_limit, self.lock = [], 100, threading.RLock()
        self._time, self._ids = datetime.now(UTC), 1000
        git(self._folder, "init", "-q", "--bare", "-b", "main", self.bare)
        git(repo, "remote", "add", "origin", self.url)
        git(repo, "config", f"url.{self.bare}.insteadOf", self.url)
        self._server = ThreadingUnixStreamServer(str(self._folder / "gh.sock"), _Handler)
        self._server.hub, self._server.daemon_threads = self, True
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self._config = home / ".config/gh"
        self._config.mkdir(parents=True)
        (self._config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {self._folder}/gh.sock\n')
        self.log_in(TOKENS[OWNER])

    def log_in(self, token):
        """With no token, log `gh` out."""
        login = {self.host: {"user": OWNER, "oauth_token": token, "users": {OWNER: {"oauth_token": token}}}}
        (self._config / "hosts.yml").write_text(json.dumps(login if token else {}))

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self._folder, ignore_errors=True)
        assert not self.violations, "\n".join(self.violations)

    def push(self):
        git(self.repo, "push", "-qu", "origin", "main")

    def protect(self):
        """Push main, then refuse every push to it. A route moves it with `git update-ref` in `bare`."""
        self.push()
        self.protected = True
        (self.bare / "hooks/pre-receive").write_text(PROTECTION)
        (self.bare / "hooks/pre-receive").chmod(0o755)

    def label_id(self, name):
        return name

    def block(self, number, by_number):
        self.api("POST", f"/issues/{number}/dependencies/blocked_by", {"issue_id": self.read(by_number)["id"]})

    def now(self):
        """GitHub's times are in whole seconds, so each one here is a second later than the last."""
        self._time += timedelta(seconds=1)
        return f"{self._time:%Y-%m-%dT%H:%M:%SZ}"

    def new_id(self):
        self._ids += 1
        return self._ids

    def call(self, method, path, body=None, by=OWNER):
        parts = urlsplit(path)
        return self.answer(Call(method, parts.path, dict(parse_qsl(parts.query)), body, by))

    def answer(self, call):
        if call.user is None:
            return 401, {"message": "Bad credentials"}
        with self.lock:
            for method, template, pattern, function in ROUTES:
                if method == call.method and (found := pattern.fullmatch(call.path)):
                    return self._checked(call, description.operation(method, template), function, found.groupdict())
            return self._violated(call, ["the mock has no such route"])

    def _checked(self, call, described, function, names):
        if faults := description.request_faults(described, call.query, call.body):
            return self._violated(call, faults)
        if (names.pop("owner", OWNER), names.pop("repo", "shop")) != (OWNER, "shop"):
            return 404, {"message": "Not Found"}
        try:
            status, value = function(
                self, call, *(int(one) if one.isdecimal() else unquote(one) for one in names.values())
            )
        except Missing:
            return 404, {"message": "Not Found"}
        except Exception:
            return self._violated(call, [traceback.format_exc()])
        if str(status) not in described["responses"]:
            return self._violated(call, [f"the description has no reply {status}"])
        if isinstance(value, list) and call.method == "GET":
            value = self._page(call, value)
        if schema := description.reply_schema(described, status):
            value = description.completed(schema, value)
            if faults := description.faults(schema, value):
                return self._violated(call, faults)
        return status, value

    def _violated(self, call, faults):
        self.violations += [f"{call.method} {call.path}: {fault}" for fault in faults]
        return 400, {"message": "; ".join(faults)}

    def _page(self, call, items):
        size, page = min(int(call.query.get("per_page", 30)), self.page_limit), int(call.query.get("page", 1))
        if len(items) > page * size:
            following = urlencode(call.query | {"page": page + 1})
            call.reply_headers["Link"] = f'<https://api.{self.host}/repositories/1/x?{following}>; rel="next"'
        return items[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def _serve(self):
        hub, parts, sent = self.server.hub, urlsplit(self.path), self._body()
        path = parts.path if hub.host == "github.com" else parts.path.partition("/api/v3")[2]
        user = token_of(TOKENS, self.headers.get("Authorization", ""))
        call = Call(self.command, path, dict(parse_qsl(parts.query)), json.loads(sent) if sent else None, user)
        hub.calls.append(call)
        if parts.path.startswith("/stored/"):
            # A job's log is not served by the API, which only redirects to it.
            reply = 200, hub.tables["logs"][int(parts.path.rpartition("/")[2])].encode(), {}
        elif not (reply := hub.before(call)):
            reply = (*hub.answer(call), call.reply_headers)
            reply = hub.after(call) or reply
        self.close_connection = True
        if reply == DROP:
            return
        call.status, value, headers = reply
        data = value if isinstance(value, bytes) else b"" if value is None else json.dumps(value).encode()
        if call.method == "GET" and call.status == 200:
            headers = headers | {"ETag": f'W/"{hashlib.sha256(data).hexdigest()}"'}
            if self.headers.get("If-None-Match") == headers["ETag"]:
                call.status, data = 304, b""
        self.send_response(call.status)
        kind = "text/plain" if isinstance(value, bytes) else "application/json; charset=utf-8"
        for name, text in ({"Content-Type": kind, "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(text))
        # The client may have been killed, or have given up.
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve
