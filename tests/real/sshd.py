"""A second machine: a real sshd on loopback, whose logins get a HOME of their own."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support import wait_until

SSHD = "/usr/sbin/sshd"


class Sshd:
    """`ssh -F config box` reaches it. It listens between `start` and `stop`, each time on the same port."""

    def __init__(self, folder, home):
        folder.mkdir()
        self.folder, self.config, self._server = folder, folder / "config", None
        for key in ("host", "id"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        # Bound and not listening, this socket keeps the port from others, and connections to it are refused.
        self._port = socket.socket()
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))
        port = self._port.getsockname()[1]
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/id.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"PermitUserRC no\nSetEnv HOME={home} LOOPDECK_STANDIN=1 LANG=C.UTF-8\n"
        )
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        (folder / "no_hosts").touch()
        self.config.write_text(
            f"Host stranger\nUserKnownHostsFile {folder}/no_hosts\n"
            f"Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/id\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        )
        # As pipx installs it: on the PATH of no command that ssh runs.
        program = home / ".local/bin/loopdeck"
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\nexec {sys.executable} -P -m loopdeck "$@"\n')
        program.chmod(0o755)
        (home / ".profile").write_text(f"printf 'Welcome'\nexport PYTHONPATH={Path(__file__).parents[2]}\n")

    def settings(self, *hosts):
        return f"[hub]\nssh = 'ssh -F {self.config}'\nhosts = {json.dumps(hosts)}\n"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._port.close()

    def start(self):
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        log = self.folder / "log"
        with log.open("w") as errors:
            self._server = subprocess.Popen([SSHD, "-D", "-e", "-f", self.folder / "sshd_config"], stderr=errors)
        wait_until(lambda: "Server listening" in log.read_text(), log.read_text)

    def connections(self):
        """The processes of sshd that carry the open connections."""
        found = []
        for process in psutil.Process(self._server.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] if process.name().startswith("sshd") else []
        return found

    def stop(self):
        """Cut every connection too."""
        if self._server.poll() is None:
            psutil.Process(self._server.pid).suspend()
            for process in self.connections():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._server.kill()
            self._server.wait()
