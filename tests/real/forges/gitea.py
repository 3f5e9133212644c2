"""A real Gitea on loopback. One server is shared, and each test gets a repository of its own."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx2

from tests.real.forges.site import OWNER, PEOPLE, REQUIRED_CHECK, WRITER, Site
from tests.rig.with_agents import FORGES
from tests.support import git, wait_until

PASSWORD = "a-password-for-tests-1"
CONFIG = """\
RUN_USER = nobody
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class GiteaServer:
    def __init__(self):
        self.folder, self._names = Path(tempfile.mkdtemp(prefix="gitea")), itertools.count(1)
        # The port stays bound, without listening, so that nothing else takes it in the seconds before Gitea does.
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        self.url, self._client = f"http://127.0.0.1:{self.port}", httpx2.Client(timeout=60, trust_env=False)
        (self.folder / "app.ini").write_text(CONFIG.format(folder=self.folder, port=self.port))
        # Gitea does not run as root, which is what the rig's namespace makes of every user.
        gitea = [
            "unshare",
            "--map-user=65534",
            "--map-group=65534",
            FORGES / "env/bin/gitea",
            "-c",
            self.folder / "app.ini",
        ]
        how = {"env": {"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": "nobody"}, "cwd": self.folder}
        with (self.folder / "log").open("w") as log:
            how |= {"stdout": log, "stderr": log}
            admin = ["--username", "root", "--password", PASSWORD, "--email", "root@example.com", "--admin"]
            for step in (["migrate"], ["admin", "user", "create", *admin, "--must-change-password=false"]):
                assert subprocess.run([*gitea, *step], **how).returncode == 0, self.log()
            self._process = subprocess.Popen([*gitea, "web"], **how)
        try:
            wait_until(self._answers, self.log, timeout=120)
            self.tokens = {name: self._add_user(name) for name in PEOPLE}
        except BaseException:
            self.close()
            raise

    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        self._process.kill()
        self._process.wait()
        self._client.close()
        self._holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _add_user(self, name):
        user = {"username": name, "password": PASSWORD, "email": f"{name}@example.com", "must_change_password": False}
        self._client.post(f"{self.url}/api/v1/admin/users", json=user, auth=("root", PASSWORD)).raise_for_status()
        return self.new_token(name, "write:issue", "write:repository", "write:user", "write:organization")

    def new_token(self, name, *scopes):
        token = {"name": " ".join(scopes), "scopes": scopes}
        reply = self._client.post(f"{self.url}/api/v1/users/{name}/tokens", json=token, auth=(name, PASSWORD))
        return reply.json()["sha1"]

    def call(self, method, path, body=None, by=OWNER):
        login = {"Authorization": f"Bearer {self.tokens[by]}"}
        reply = self._client.request(method, f"{self.url}/api/v1{path}", json=body, headers=login)
        return reply.status_code, json.loads(reply.content) if reply.content.strip() else None

    def new_name(self):
        return f"shop{next(self._names)}"


class GiteaSite(Site):
    kind = "gitea"

    def __init__(self, server, repo, home):
        self.server, self.repo, self.call, name = server, repo, server.call, server.new_name()
        self.path, self.url = f"/repos/{OWNER}/{name}", f"{server.url}/{OWNER}/{name}.git"
        assert self.call("POST", "/user/repos", {"name": name, "default_branch": "main"})[0] == 201
        self.api("PUT", f"/collaborators/{WRITER}", {"permission": "write"})
        # Both git and loopdeck get the owner's token from git's credential store.
        (home / ".git-credentials").write_text(server.url.replace("//", f"//{OWNER}:{server.tokens[OWNER]}@") + "\n")
        git(repo, "config", "credential.helper", "store")
        git(repo, "remote", "add", "origin", self.url)

    def push(self):
        git(self.repo, "push", "-qu", "origin", "main")

    def protect(self):
        """Push main. From then on it moves only by a pull request that is up to date and has the required check."""
        self.push()
        rule = {"rule_name": "main", "enable_push": False, "block_on_outdated_branch": True}
        rule |= {"enable_status_check": True, "status_check_contexts": [REQUIRED_CHECK]}
        self.api("POST", "/branch_protections", rule | {"block_admin_merge_override": True})

    def label_id(self, name):
        return next(label["id"] for label in self.api("GET", "/labels") if label["name"] == name)

    def block(self, number, by_number):
        owner, name = self.path.split("/")[2:]
        self.api("POST", f"/issues/{number}/dependencies", {"owner": owner, "repo": name, "index": by_number})
