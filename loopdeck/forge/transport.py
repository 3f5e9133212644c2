"""Two ways to send one request: the owner's own `gh` for GitHub, and HTTP with a token for Gitea."""

from __future__ import annotations

import base64
import re
import subprocess
from collections.abc import Mapping
from typing import Protocol

import httpx2

from loopdeck.forge.address import ForgeAddress
from loopdeck.forge.errors import ForgeLoginNeeded, ForgeOffline
from loopdeck.model.frozen import frozen
from loopdeck.model.text import gist
from loopdeck.repo.git import Git

TIMEOUT_S = 60
_GH_NOT_LOGGED_IN = 4


@frozen
class ForgeReply:
    status: int
    headers: Mapping[str, str]
    """With lower-case names."""
    body: bytes


class Transport(Protocol):
    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> ForgeReply:
        """`path` starts with a slash, below the API's root. Raises `ForgeOffline` or `ForgeLoginNeeded`."""

    def login_advice(self) -> str:
        """What the owner does to log in."""


class GhTransport:
    """`gh` adds the login itself, so loopdeck never sees the token."""

    def __init__(self, address: ForgeAddress, env: Mapping[str, str]) -> None:
        self._host = address.host
        # These would put colours or a trace into the output.
        self._env = {name: env[name] for name in env if name not in ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG")}
        self._env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"}

    def login_advice(self) -> str:
        return f"Run `gh auth login --hostname {self._host}`."

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> ForgeReply:
        command = ["gh", "api", "--include", "--hostname", self._host, "--method", method, path.removeprefix("/")]
        command += [f"--header={name}: {value}" for name, value in headers.items()]
        command += [] if body is None else ["--input", "-"]
        try:
            done = subprocess.run(
                command, input=body or b"", env=self._env, cwd="/", capture_output=True, timeout=TIMEOUT_S
            )
        except OSError as error:
            raise ForgeLoginNeeded(
                f"loopdeck reaches GitHub through `gh`, which does not start: {error.strerror}. "
                f"Install the GitHub CLI. {self.login_advice()}"
            ) from None
        except subprocess.TimeoutExpired:
            raise ForgeOffline(f"{self._host} did not answer within {TIMEOUT_S} s.") from None
        if done.returncode == _GH_NOT_LOGGED_IN:
            raise ForgeLoginNeeded(f"`gh` is not logged in to {self._host}. {self.login_advice()}")
        # The exit status is 1 for a 304 and for a dead network alike, so go by the status line.
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        first, *lines = head.decode(errors="replace").splitlines() or [""]
        status = re.match(r"HTTP/\S+ (\d{3})", first)
        if not status or (done.returncode and int(status[1]) < 300):
            raise ForgeOffline(f"{self._host} cannot be reached: {gist(done.stderr.decode(errors='replace'))}")
        fields = (line.partition(":") for line in lines)
        return ForgeReply(int(status[1]), {name.lower(): value.strip() for name, _, value in fields}, content)


class GiteaTransport:
    """The token stays in memory, and is sent to the remote's own site only."""

    def __init__(self, address: ForgeAddress, git: Git) -> None:
        self._address, self._git = address, git
        self._authorization = ""
        self.secret = ""
        # The client drops the token when a redirect leaves the site.
        self._client = httpx2.Client(timeout=TIMEOUT_S)

    def login_advice(self) -> str:
        return (
            f"Make a token at {self._address.site}/user/settings/applications that may write issues and repositories "
            "and read the user. Put it in GITEA_TOKEN, or in git's credential helper."
        )

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> ForgeReply:
        self._authorization = self._authorization or self._log_in()
        try:
            response = self._client.request(
                method,
                f"{self._address.site}/api/v1{path}",
                headers={**headers, "Authorization": self._authorization},
                content=body,
                # A redirected POST would arrive as a GET, and look like a success.
                follow_redirects=method == "GET",
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ForgeOffline(f"{self._address.site} cannot be reached: {error or type(error).__name__}.") from None
        if response.status_code == 401:
            self._authorization = ""
        return ForgeReply(response.status_code, dict(response.headers), response.content)

    def _log_in(self) -> str:
        env = self._git.environment
        only_for = env.get("GITEA_URL", "").strip().rstrip("/").lower()
        if only_for in ("", self._address.site.lower()) and (token := env.get("GITEA_TOKEN", "").strip()):
            if not re.fullmatch(r"[!-~]+", token):
                raise ForgeLoginNeeded(f"GITEA_TOKEN holds more than a token. {self.login_advice()}")
            self.secret = token
            return f"Bearer {token}"
        # Asked with the remote's own URL, git also knows a user name or a token that is written in it.
        url = self._git.run("remote", "get-url", "--", self._address.remote).text
        url = url if re.sub(r"//[^/]*@", "//", url).startswith(f"{self._address.site}/") else self._address.url
        said = self._git.run("credential", "fill", stdin=f"url={url}\n\n".encode()).text
        found = dict(line.partition("=")[::2] for line in said.splitlines())
        if not found.get("password"):
            unused = f" GITEA_TOKEN is only for GITEA_URL, which is {only_for}." if env.get("GITEA_TOKEN") else ""
            raise ForgeLoginNeeded(f"There is no login for {self._address.site}.{unused} {self.login_advice()}")
        self.secret = found["password"]
        return "Basic " + base64.b64encode(f"{found.get('username', '')}:{self.secret}".encode()).decode()
