"""A real ntfy server on loopback, and a phone's part in talking to it."""

import json
import os
import socket
import subprocess

import httpx2

from tests.rig.with_agents import NTFY
from tests.support import wait_until


class NtfyServer:
    def __init__(self, folder):
        self._folder, self._process = folder, None
        (folder / "server.yml").touch()
        # The port stays bound, without listening, so that nothing else takes it while the server is down.
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self._place = f"127.0.0.1:{self._holder.getsockname()[1]}"
        self.url, self._client = f"http://{self._place}", httpx2.Client(timeout=60)

    def start(self, *options):
        command = [NTFY, "serve", "-c", "server.yml", "--listen-http", self._place, "--cache-file", "cache.db"]
        command += ["--visitor-request-limit-burst", "100000", *options]
        with (self._folder / "ntfy.log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        wait_until(self._is_up, (self._folder / "ntfy.log").read_text)

    def _is_up(self):
        try:
            return self._client.get(f"{self.url}/v1/health").is_success
        except httpx2.TransportError:
            return False

    def stop(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.stop()
        self._client.close()
        self._holder.close()

    def admin(self, *words):
        env = {**os.environ, "NTFY_AUTH_FILE": "auth.db", "NTFY_PASSWORD": "made-up"}
        done = subprocess.run([NTFY, *words], cwd=self._folder, env=env, check=True, capture_output=True, text=True)
        return done.stdout + done.stderr

    def events(self, topic_url):
        """All that a phone would be sent on subscribing."""
        return [json.loads(line) for line in self._client.get(f"{topic_url}/json?poll=1").text.split("\n") if line]

    def newest(self, topic_url, words):
        found = [each for each in self.events(topic_url) if words in f"{each.get('title')}\n{each.get('message')}"]
        return found[-1] if found else None

    def tap(self, message, label, body=None):
        """Send the request that the button describes, as the app does."""
        [button] = [each for each in message["actions"] if each["label"] == label]
        assert button["url"].startswith(f"{self.url}/")
        self._client.request(button["method"], button["url"], content=body or button["body"]).raise_for_status()
