"""What the interface can ask of the owner's terminal besides drawing."""

from __future__ import annotations

import asyncio
import base64
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from textual.app import App

from loopdeck.terminal.emulator.text import without_unsafe
from loopdeck.ui.pane.driver import APPLE_TERMINAL, raw_driver

_TIMEOUT_S = 5
_APPLE_SCRIPT = b"on run argv\ndisplay notification (item 1 of argv)\nend run\n"


def attach_changed(app: App[Any], attached: bool) -> None:
    if driver := raw_driver(app):
        driver.attached = attached
        if attached:
            driver.reattach()


def set_title(app: App[Any], title: str) -> None:
    if driver := raw_driver(app):
        driver.set_title(without_unsafe(title))


async def notify_desktop(app: App[Any], text: str) -> None:
    driver = raw_driver(app)
    if driver is None or not driver.attached:
        return
    if os.environ.get("TMUX"):
        await asyncio.to_thread(_notify_past_tmux, text)
    elif os.environ.get("TERM_PROGRAM") == APPLE_TERMINAL:
        # It has no sequence for this. The text goes in as an argument, so it is never read as a script.
        await asyncio.to_thread(_pipe, _APPLE_SCRIPT, "osascript", "-", f"loopdeck: {without_unsafe(text)}")
    else:
        driver.send(_notification(text, os.environ.get("TERM", "")))


def _notification(text: str, term: str) -> str:
    if term.startswith(("foot", "rxvt")):
        return f"\x1b]777;notify;loopdeck;{without_unsafe(text)}\x07"
    # The name in front also keeps text such as "4;1" from being read as another OSC 9 command.
    return f"\x1b]9;loopdeck: {without_unsafe(text)}\x07"


def _notify_past_tmux(text: str) -> None:
    """tmux drops the sequence, and by default its passthrough too, so it goes straight to the clients of tmux."""
    session = ("-t", os.environ["TMUX_PANE"]) if os.environ.get("TMUX_PANE") else ()
    command = ("tmux", "list-clients", *session, "-F", "#{client_tty} #{client_termname}")
    with suppress(OSError, subprocess.TimeoutExpired):
        for client in subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT_S).stdout.splitlines():
            tty, _, term = client.partition(" ")
            with suppress(OSError), open(os.open(tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb", 0) as terminal:
                terminal.write(_notification(text, term).encode(errors="replace"))


async def copy(app: App[Any], text: str) -> str:
    """Try every way to the clipboard, and return a message that says whether the text is known to be there."""
    data = text.encode(errors="replace")
    if driver := raw_driver(app):
        driver.send(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
    amount = "1 character" if len(text) == 1 else f"{len(text):,} characters"
    in_tmux = bool(os.environ.get("TMUX")) and await asyncio.to_thread(_load_tmux_buffer, data)
    if await asyncio.to_thread(lambda: any(_pipe(data, *command) for command in _clipboard_commands())):
        return f"Copied {amount} to the clipboard."
    if in_tmux:
        return f"Copied {amount} to tmux's buffer (prefix ] pastes). The clipboard may not have them."
    return f"Sent {amount} to your terminal. They may not have reached the clipboard: it has to allow OSC 52."


def _load_tmux_buffer(data: bytes) -> bool:
    # A default tmux ignores OSC 52 from a pane. With -w, new in 3.2, it passes the text on to its own terminal.
    return _pipe(data, "tmux", "load-buffer", "-w", "-") or _pipe(data, "tmux", "load-buffer", "-")


def _clipboard_commands() -> Iterator[tuple[str, ...]]:
    if os.environ.get("SSH_CONNECTION"):
        return  # Over ssh, this machine's clipboard is not the owner's.
    yield ("pbcopy",)
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ("wl-copy",)
    if os.environ.get("DISPLAY"):
        yield "xclip", "-selection", "clipboard"
        yield "xsel", "--clipboard", "--input"


def _pipe(data: bytes, *command: str) -> bool:
    if not shutil.which(command[0]):
        return False
    try:
        quiet = subprocess.DEVNULL
        return subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=_TIMEOUT_S).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
