"""One test's own mock APIs, and a HOME whose CLIs use them and trust the test's repository."""

import contextlib
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import psutil

from tests.real.front import Front
from tests.rig import with_agents

SCRIPT_FLAGS = {"anthropic": "--scripts", "openai": "--script"}


class Rig:
    def __init__(self, home, repo, scratch):
        self.home, self.repo = home, repo
        self.mocks, self.fronts, ports = [], [], {}
        self._ports = ports
        scratch.mkdir()
        for api, flag in SCRIPT_FLAGS.items():
            self.script(api, {})
            command = [sys.executable, "-B", with_agents.RIG / f"mock_{api}.py", "--port", "0"]
            command += ["--log", home / f"{api}.jsonl", flag, home / f"{api}-scripts.json"]
            self.mocks.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
            ports[api] = urlsplit(self.mocks[-1].stdout.readline().strip()).port
        with_agents.write_home(home, str(repo), ports)
        self.env = with_agents.environment(home, scratch, ports)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for front in self.fronts:
            front.shutdown()
            front.server_close()
        for mock in self.mocks:
            mock.terminate()
            mock.communicate()
        left = self._end_leftovers()
        assert not [command for command in left if "--managed-daemon" in command], "Codex ran without --no-daemon"

    def _end_leftovers(self):
        """End what still runs with this test's HOME, which nothing else has. Returns the commands."""
        left = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get("HOME") == str(self.home):
                    left.append(process.cmdline())
                    process.kill()
        return left

    def script(self, api, scripts):
        """Set the named scripts of one mock; see its docstring for their form."""
        draft = self.home / f"{api}-scripts.new"
        draft.write_text(json.dumps(scripts))
        draft.replace(self.home / f"{api}-scripts.json")

    def front(self, api, monkeypatch):
        """Put a `Front` before one mock, for the agents that start from now on."""
        self.fronts.append(front := Front(self._ports[api]))
        ports = self._ports | {api: front.server_port}
        with_agents.write_home(self.home, str(self.repo), ports)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{ports['anthropic']}")
        return front

    def requests(self, api):
        """The body of every request that a mock has had."""
        log = self.home / f"{api}.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line)["body"] for line in lines]
