"""The least app that a keeper can run. It starts in a fraction of the real one's time, and does as it is told."""

import asyncio
import json
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.keeper.host import run_kept

MODES = "\x1b[?1049h\x1b[?1003h\x1b[?2004h\x1b[?25l"


class App:
    def __init__(self, host):
        self.host, self.paints, self.keys, self.exits = host, 0, b"", {}

    def paint(self, wanted=True):
        if wanted:
            self.paints += 1
            cols, rows = os.get_terminal_size(1)
            os.write(1, f"{MODES}\x1b[H\x1b[2Japp {os.getpid()} at {cols}x{rows} paint {self.paints}.".encode())

    def read_keys(self):
        try:
            keys = os.read(0, 65536)
        except OSError:
            keys = b""
        if not keys:
            asyncio.get_running_loop().remove_reader(0)
        self.keys += keys
        if keys == b"q":
            self.host.detach()

    async def state(self):
        children = {child.key: asdict(child) for child in await self.host.children()}
        return {
            "app": os.getpid(),
            "keeper": self.host.keeper_pid,
            "attached": self.host.attached,
            "paints": self.paints,
            "keys": self.keys.decode(),
            "children": children,
            "exits": self.exits,
            "env": dict(self.host.environment()),
        }

    async def spawn(self, key, argv, env=()):
        env = {**self.host.environment(), **dict(env)}
        return asdict(await self.host.spawn(key, argv, cwd=os.getcwd(), env=env, cols=100, rows=30))

    async def end(self, key):
        await self.host.end(key)

    async def read(self, key):
        (child,) = [child for child in await self.host.children() if child.key == key]
        output = b""
        try:
            while data := os.read(child.fd, 65536):
                output += data
        except OSError:
            pass
        return output.decode()

    async def flood(self, megabytes, fd=1):
        with open(fd, "wb", closefd=False) as output:
            output.write((b"\x1b[H" + b"x" * 1020 + b"\n") * 1024 * megabytes)

    async def stop(self):
        self.host.stop()

    async def answer(self, reader, writer):
        if line := await reader.readline():
            method, params = json.loads(line)
            try:
                result = await getattr(self, method)(**params)
            except Refusal as refusal:
                result = {"refused": str(refusal)}
            writer.write(json.dumps(result).encode())
        writer.close()


async def main(host):
    if Path("crash").exists():
        raise RuntimeError(Path("crash").read_text())
    while Path("loading").exists():
        await asyncio.sleep(0.01)
    if Path("refuse").exists():
        raise Refusal(Path("refuse").read_text())
    app, loop = App(host), asyncio.get_running_loop()
    host.on_attach(app.paint)
    host.on_exit(app.exits.__setitem__)
    loop.add_signal_handler(signal.SIGWINCH, app.paint)
    loop.add_reader(0, app.read_keys)
    app.paint()
    server = await asyncio.start_unix_server(app.answer, DeckPaths.find(Path.cwd()).control_socket)
    host.ready()
    print(f"quitting: {await host.wait_quit()}", file=sys.stderr, flush=True)
    while Path("busy").exists():
        await asyncio.sleep(0.01)
    server.close()
    await host.close()


if __name__ == "__main__":
    run_kept(main)
