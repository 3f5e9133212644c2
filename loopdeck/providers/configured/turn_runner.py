"""Gives a CLI that can only do one turn at a time an input box and a conversation.

It runs in the lane's pane and sandbox, so a turn outlives the app. It is started by its path, and imports only the
standard library. No shell is involved: a message reaches the CLI as one argument, as a file or on its standard input.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import tty
import zlib
from pathlib import Path
from typing import NamedTuple

PASTE_START, PASTE_END, INTERRUPT = b"\x1b[200~", b"\x1b[201~", b"\x03"
HEADING = re.compile(r"── (idle|working|error|limited|signin) ──")

_LONGEST_ARGUMENT_BYTES = 100_000
_KEPT_OUTPUT_BYTES = 200_000
_RECALLED_REPLY = 4000
_RECALLED_TURNS = 6
_FAILURE_LINES = 12
_KEY = re.compile(rb"\x1b\[200~(.*?)\x1b\[201~|\x1b\[(?!200~)[0-?]*[ -/]*[@-~]|\x1b[^\[]|[^\x1b]", re.DOTALL)
_NOT_TEXT = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class TurnPlan(NamedTuple):
    argv: list[str]
    """With `{prompt}` or `{prompt_file}` still to be filled in."""
    failures: dict[str, str]
    events: str
    memory: str
    prompt_file: str
    prompt: str


def checksum(text: str) -> str:
    """Stands at the end of the input box, which shows only the end of its text."""
    return f"#{zlib.crc32(text.encode(errors='replace')):08x}"


def _plain(data: bytes) -> str:
    return _NOT_TEXT.sub("", data.decode(errors="replace")).strip()


class RunnerScreen:
    """Lines that scroll, above a footer with the state and the input box."""

    def __init__(self) -> None:
        self.state, self.message, self.draft = "idle", "", ""
        self._footer_rows = 0

    def draw(self, *lines: str) -> None:
        width = max(shutil.get_terminal_size().columns - 4, 16)
        footer = [f"── {self.state} ──", *(f"  {row}" for row in textwrap.wrap(self.message, width, max_lines=8))]
        if self.state != "working":
            shown = " ".join(self.draft.split("\n"))[-(width - 10) // (1 if self.draft.isascii() else 2) :]
            footer.append(f"> {shown} \x1b[2m{checksum(self.draft)}\x1b[m" if self.draft else "> ")
        erase = "\x1b[A" * max(self._footer_rows - 1, 0) + "\r\x1b[J"
        self._footer_rows = len(footer)
        body = "\r\n".join([*(_NOT_TEXT.sub("", each) for each in lines), *footer])
        sys.stdout.buffer.write(f"\x1b[?2026h{erase}{body}\x1b[?2026l".encode(errors="replace"))
        sys.stdout.buffer.flush()


class TurnRunner:
    def __init__(self, plan: TurnPlan) -> None:
        self._plan, self._screen = plan, RunnerScreen()
        self._keys = b""
        self._typed = codecs.getincrementaldecoder("utf-8")("replace")
        self._earlier: list[list[str]] = []
        """The message and the reply of each turn so far."""
        with contextlib.suppress(OSError, ValueError):
            self._earlier = json.loads(Path(plan.memory).read_bytes())
        # A resize wakes `select` through this pipe. The deck asks for a repaint that way after its restart.
        self._resized, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGWINCH, lambda *_: None)

    def run(self) -> None:
        if self._plan.prompt:
            self._turn(self._plan.prompt)
        self._screen.draw()
        while True:
            self._wait([], None)
            while found := _KEY.match(self._keys):
                self._keys = self._keys[found.end() :]
                self._press(found[0], found[1])
            self._screen.draw()

    def _wait(self, outputs: list[int], timeout_s: float | None) -> list[int]:
        """Collects keys, and returns the outputs that can be read."""
        ready = select.select([0, self._resized, *outputs], [], [], timeout_s)[0]
        if self._resized in ready:
            os.read(self._resized, 1024)
            self._screen.draw()
        if 0 in ready:
            self._keys += os.read(0, 65536) or sys.exit()
        return [each for each in outputs if each in ready]

    def _press(self, key: bytes, pasted: bytes | None) -> None:
        screen = self._screen
        if pasted is not None:
            screen.draft += _plain(pasted.replace(b"\r", b"\n"))
        elif key == b"\r" and screen.draft.strip():
            self._turn(screen.draft)
        elif key == b"\x7f":
            screen.draft = screen.draft[:-1]
        elif key in (INTERRUPT, b"\x15"):
            screen.draft = ""
        elif key[0] >= ord(" "):
            screen.draft += self._typed.decode(key)

    def _turn(self, message: str) -> None:
        screen = self._screen
        screen.state, screen.message, screen.draft = "working", "", ""
        self._record("user", message)
        screen.draw("", f"» {textwrap.shorten(message[:2000], 300)}", "")
        prompt = self._with_earlier_turns(message)
        # Remembered first, so that the brief is not lost if this process is ended in the middle of the turn.
        self._earlier.append([message, ""])
        self._remember()
        try:
            status, reply, output = self._run_cli(prompt)
        except OSError as error:
            status, reply, output = 127, "", f"{self._plan.argv[0]} cannot start: {error}"
        self._keys = b""
        screen.state, screen.message = ("idle", "") if status is None else self._outcome(status, output)
        if status is None or screen.message:
            self._record("notice", screen.message or "Interrupted.")
        else:
            self._earlier[-1][1] = reply[-_RECALLED_REPLY:]
            self._remember()
            self._record("assistant", reply)

    def _with_earlier_turns(self, message: str) -> str:
        """Each run of the CLI starts from nothing, so it is told the first turn and the latest ones."""
        recalled = self._earlier[:1] + self._earlier[1:][-_RECALLED_TURNS:]
        if not recalled:
            return message
        parts = ["You are going on with a conversation. What you did in its earlier turns is in this folder."]
        for asked, reply in recalled:
            parts += [f"## An earlier message\n\n{asked}", f"## Your reply\n\n{reply or 'That turn was cut short.'}"]
        return "\n\n".join([*parts, f"## The new message, which you answer now\n\n{message}"])

    def _run_cli(self, prompt: str) -> tuple[int | None, str, str]:
        """The exit status or None if it was interrupted, its standard output, and all of its output."""
        plan = self._plan
        Path(plan.prompt_file).write_text(prompt, encoding="utf-8")
        if len(prompt.encode()) > _LONGEST_ARGUMENT_BYTES:
            prompt = f"Read the file {plan.prompt_file}, and do what it says."
        values = {"{prompt}": prompt, "{prompt_file}": plan.prompt_file}
        argv = [re.sub(r"(?<!\$)\{prompt(?:_file)?\}", lambda found: values[found[0]], word) for word in plan.argv]
        with open(plan.prompt_file if argv == plan.argv else os.devnull, "rb") as given:
            # In a session of its own it has no terminal to ask on, and can be ended with all that it has started.
            pipe = subprocess.PIPE
            cli = subprocess.Popen(argv, stdin=given, stdout=pipe, stderr=pipe, start_new_session=True)
        with cli:
            try:
                return self._follow(cli)
            finally:
                with contextlib.suppress(OSError):
                    os.killpg(cli.pid, signal.SIGKILL)

    def _follow(self, cli: subprocess.Popen[bytes]) -> tuple[int | None, str, str]:
        assert cli.stdout
        assert cli.stderr
        stdout, reply, output = cli.stdout.fileno(), b"", b""
        unshown = {stdout: b"", cli.stderr.fileno(): b""}
        # A program that the CLI leaves running may keep the pipes open, so they are read only briefly after its end.
        read_until = float("inf")
        while (unshown or cli.poll() is None) and time.monotonic() < read_until:
            if cli.poll() is not None:
                read_until = min(read_until, time.monotonic() + 1.0)
            for pipe in self._wait(list(unshown), 0.2):
                data = os.read(pipe, 65536)
                reply = (reply + data)[-_KEPT_OUTPUT_BYTES:] if pipe == stdout else reply
                output = (output + data)[-_KEPT_OUTPUT_BYTES:]
                *lines, unshown[pipe] = (unshown[pipe][-_KEPT_OUTPUT_BYTES:] + data).split(b"\n")
                if not data:
                    lines += filter(None, [unshown.pop(pipe)])
                self._screen.draw(*(f"│ {each.decode(errors='replace')}" for each in lines))
            if INTERRUPT in self._keys:
                return None, "", ""
        return cli.wait(), _plain(reply), _plain(output)

    def _outcome(self, status: int, output: str) -> tuple[str, str]:
        """The state and its message. Patterns count whatever the status, since some CLIs always exit with 0."""
        last = [each for each in output.split("\n") if each.strip()][-_FAILURE_LINES:]
        tail = "\n".join(last)
        for state, pattern in self._plan.failures.items():
            if found := re.search(pattern, tail, re.MULTILINE):
                return state, " ".join(tail[tail.rfind("\n", 0, found.start()) + 1 :].split())[:400] or state
        if status:
            return "error", " ".join([*" ".join(last[-3:])[-360:].split(), f"(the command's exit code: {status})"])
        return "idle", ""

    def _record(self, kind: str, text: str) -> None:
        with open(self._plan.events, "a", encoding="utf-8") as events:
            events.write(json.dumps({"kind": kind, "text": text, "at": time.time()}) + "\n")

    def _remember(self) -> None:
        draft = Path(f"{self._plan.memory}.new")
        draft.write_text(json.dumps(self._earlier), encoding="utf-8")
        draft.replace(self._plan.memory)


def main(plan_file: str) -> None:
    for number in (signal.SIGHUP, signal.SIGTERM):
        # Leave by an exception, so that a running CLI is ended too.
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    tty.setraw(0)
    sys.stdout.buffer.write(b"\x1b[?2004h")
    TurnRunner(TurnPlan(**json.loads(Path(plan_file).read_bytes()))).run()


if __name__ == "__main__":
    main(sys.argv[1])
