"""The stand-in's process. It uses only the standard library, and is run by its path so that it starts at once.

A prompt is played as a script of `[[directive argument]]`, in which `\\n` is a newline:

    say TEXT            reply                          write PATH TEXT   write a file
    run COMMAND         run it without asking          permit COMMAND    ask first, unless autonomy or a grant allows it
    ask QUESTION|A|B    ask, with a free-text option   wait SECONDS      work for a while
    until PATH          work until the file exists     background PATH   keep a background task until the file exists
    fail TEXT           end the turn in an error       limit TEXT        end the turn at a usage limit
    use IN OUT [USD]    report a model call            window KIND % S   report a limit's rest, and its reset in S
    exit STATUS         die                            next              end the turn; a prompt with no script goes on
    tool NAME JSON      call one of the deck's tools

`--scripts` names a JSON object of regular expressions and scripts; the first that a prompt matches stands in for it.
The script of the key `(start)` is a menu that every launch shows first: `QUESTION|A|B`. Its last option exits.
"""

from __future__ import annotations

import argparse
import base64
import codecs
import difflib
import json
import os
import re
import select
import signal
import subprocess
import sys
import textwrap
import time
import tty
from collections.abc import Callable
from pathlib import Path

DIRECTIVE = re.compile(r"\[\[(\w+) ?(.*?)\]\](?!\])", re.S)
KEY = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|\x1b\[(?!200~)[0-9;<?]*[ -/]*[@-~]|\x1b(?!\[)|[^\x1b]", re.S)
DIM, BOLD, CYAN, GREEN, RED, YELLOW = "2", "1", "36", "32", "31", "33"
START = "(start)"
Row = tuple[str, str]


class TurnOver(Exception):
    pass


class Display:
    """The transcript above an input box or a dialog. What is too tall is cut at the top, as in the real CLIs."""

    def __init__(self) -> None:
        self.lines: list[Row] = [(BOLD, "Stand-in agent"), (DIM, "Scripted: no model is involved."), ("", "")]
        self.draft, self.footer = "", "ready"
        self.dialog: list[Row] = []

    def draw(self) -> None:
        cols, rows = os.get_terminal_size(1)
        rule = (DIM, "─" * cols)
        box = [rule, *_wrapped([("", f"❯ {self.draft}")], cols, "  "), rule, (DIM, f"  stand-in · {self.footer}")]
        below = [rule, *_wrapped(self.dialog, cols, "│ ")] if self.dialog else box
        shown = [*_wrapped(self.lines[-rows:], cols, "  "), ("", ""), *below][-rows:]
        body = "".join(f"\x1b[{y};1H\x1b[2K\x1b[{style}m{text}\x1b[m" for y, (style, text) in enumerate(shown, 1))
        clear = f"\x1b[{len(shown) + 1};1H\x1b[J" if len(shown) < rows else ""
        sys.stdout.write(f"\x1b[?2026h{body}{clear}\x1b[?2026l")
        sys.stdout.flush()


def _wrapped(lines: list[Row], cols: int, indent: str) -> list[Row]:
    wrapper = textwrap.TextWrapper(max(cols, 8), subsequent_indent=indent, break_on_hyphens=False)
    return [
        (style, row)
        for style, text in lines
        for number, line in enumerate(text.split("\n"))
        for row in wrapper.wrap((indent if number else "") + line) or [""]
    ]


class Standin:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.display = options, Display()
        self.memory = Path(options.memory)
        self.rest: list[list[str]] = json.loads(self.memory.read_text()) if options.resume else []
        self.background: Path | None = None
        self.reply = self.unread = ""
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.resized, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGWINCH, lambda *_: None)

    def record(self, event: str, **fields: object) -> None:
        with open(self.options.events, "a") as events:
            events.write(json.dumps({"event": event, "at": time.time(), **fields}) + "\n")

    def show(self, footer: str, state: str, message: str = "") -> None:
        self.display.footer = f"{self.options.autonomy} · {footer}"
        self.display.draw()
        sys.stdout.write(f"\x1b]7501;state={state}:app=standin:msg={base64.b64encode(message.encode()).decode()}\a")
        sys.stdout.flush()

    def key(self, timeout_s: float | None) -> str:
        """Read one key, or a whole paste prefixed with NUL; empty on a timeout."""
        while not (found := KEY.match(self.unread)):
            ready = select.select([0, self.resized], [], [], timeout_s)[0]
            if not ready:
                return ""
            if self.resized in ready:
                os.read(self.resized, 64)
                self.display.draw()
            if 0 in ready:
                self.unread += self.decoder.decode(os.read(0, 65536) or sys.exit(0))
        self.unread = self.unread[found.end() :]
        return found[0] if found[1] is None else "\0" + found[1].replace("\r", "\n")

    def edit(self, text: str, key: str) -> str:
        if key == "\x7f":
            return text[:-1]
        return "" if key == "\x15" else text + key[1:] if key[:1] == "\0" else text + (key if key.isprintable() else "")

    def work(self, done: Callable[[], bool]) -> None:
        while not done():
            key = self.key(0.03)
            if key in ("\x1b", "\x03"):
                self.display.lines.append((YELLOW, "  Interrupted"))
                raise TurnOver
            if key:
                self.display.draft = self.edit(self.display.draft, key)
                self.display.draw()

    def choose(self, kind: str, title: str, subject: str, labels: list[str]) -> tuple[int, str]:
        """The number chosen and, for the last option, the words that were typed."""
        head: list[Row] = [(BOLD, f" {title}"), ("", f"│ {subject}")]
        menu = [(CYAN, f"  {number}. {label}") for number, label in enumerate(labels, 1)]
        self.display.dialog = [*head, *menu, (DIM, " press a number")]
        self.show("waiting", f"blocked:kind={kind}")
        while (key := self.key(None)) not in [str(number) for number in range(1, len(labels) + 1)]:
            pass
        number, words = int(key), ""
        while kind == "question" and number == len(labels) and key != "\r":
            self.display.dialog = [*head, *menu, ("", f" answer: {words}")]
            self.display.draw()
            words = self.edit(words, key := self.key(None))
        self.display.dialog = []
        self.show("working", "working")
        return number, words

    def run(self, command: str) -> None:
        self.display.lines.append((CYAN, f"● Run {command}"))
        self.display.draw()
        self.record("tool", tool="run", text=command)
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        output = (done.stdout + done.stderr).strip()
        self.record("result", text=output, failed=bool(done.returncode))
        self.display.lines += [(DIM, f"  {line}") for line in output.splitlines()[-4:]]

    def tool(self, name: str, arguments: str) -> None:
        # Imported late, because it would double the time that every stand-in takes to start.
        from urllib.request import ProxyHandler, Request, build_opener

        self.display.lines.append((CYAN, f"● loopdeck.{name}"))
        self.display.draw()
        self.record("tool", tool="mcp", text=f"{name} {arguments}")
        params = {"name": name, "arguments": json.loads(arguments or "{}")}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        headers = {"Authorization": f"Bearer {os.environ['LOOPDECK_TOKEN']}", "Content-Type": "application/json"}
        request = Request(os.environ["LOOPDECK_TOOLS"], body, headers | {"Accept": "application/json"})
        try:
            result = json.load(build_opener(ProxyHandler({})).open(request))["result"]
            text, failed = result["content"][0]["text"], result["isError"]
        except OSError as error:
            text, failed = str(error), True
        self.record("result", text=text, failed=failed)
        self.display.lines.append((DIM, "  " + text.partition("\n")[0]))

    def permit(self, command: str) -> None:
        allowed = self.options.autonomy == "full" or command.startswith(tuple(self.options.allow))
        if not allowed:
            labels = ["Yes", "Yes, and always allow this command", "No"]
            number, _ = self.choose("permission", "Run a command", command, labels)
            self.options.allow += [command] if number == 2 else []
            if number == 3:
                self.display.lines.append((RED, f"● Not allowed: {command}"))
                return
        self.run(command)

    def write(self, name: str, text: str) -> None:
        path = Path(name)
        old = path.read_text() if path.exists() else ""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if text.endswith("\n") else text + "\n")
        diff = list(difflib.unified_diff(old.splitlines(), text.splitlines(), name, name, n=1, lineterm=""))
        self.record("tool", tool="write", text=name, diff="\n".join(diff))
        self.display.lines.append((CYAN, f"● Write {name}"))
        self.display.lines += [({"+": GREEN, "-": RED}.get(line[:1], DIM), f"  {line}") for line in diff[3:15]]

    def step(self, directive: str, argument: str) -> None:
        if directive == "say":
            self.reply = argument
            self.display.lines.append(("", f"● {argument}"))
            self.record("said", text=argument)
        elif directive == "write":
            self.write(*argument.partition(" ")[::2])
        elif directive in ("run", "permit"):
            (self.run if directive == "run" else self.permit)(argument)
        elif directive == "tool":
            self.tool(*argument.partition(" ")[::2])
        elif directive == "ask":
            question, *labels = argument.split("|")
            number, words = self.choose("question", "Question", question, [*labels, "Type something else"])
            answer = words or labels[number - 1]
            self.record("result", text=answer, failed=False)
            self.display.lines.append(("", f"● {question} → {answer}"))
        elif directive == "wait":
            end = time.monotonic() + float(argument)
            self.work(lambda: time.monotonic() >= end)
        elif directive == "until":
            self.work(Path(argument).exists)
        elif directive == "background":
            self.background = Path(argument)
        elif directive in ("use", "window"):
            self.record(directive, text=argument)
        elif directive == "exit":
            sys.exit(int(argument))
        elif directive == "next":
            raise TurnOver

    def scripts(self) -> dict[str, str]:
        return json.loads(Path(self.options.scripts).read_text()) if self.options.scripts else {}

    def ask_at_start(self) -> None:
        if menu := self.scripts().get(START):
            question, *labels = menu.split("|")
            if self.choose("start", "Before we start", f"{os.getcwd()}\n{question}", labels)[0] == len(labels):
                sys.exit(1)

    def turn(self, prompt: str) -> None:
        self.record("prompt", text=prompt)
        shown = DIRECTIVE.sub("", prompt).strip().split("\n")
        self.display.lines += [(DIM, "> " + "\n".join(shown[:6])), ("", "")]
        scripts = {pattern: script for pattern, script in self.scripts().items() if pattern != START}
        script = next((script for pattern, script in scripts.items() if re.search(pattern, prompt)), prompt)
        self.rest = [list(step) for step in DIRECTIVE.findall(script)] or self.rest or [["say", "Nothing to do."]]
        self.reply = ""
        self.show("working", "working")
        try:
            while self.rest:
                directive, argument = self.rest.pop(0)
                self.memory.write_text(json.dumps(self.rest))
                if directive in ("fail", "limit"):
                    self.show(f"{'error' if directive == 'fail' else 'limit'}: {argument}", "error", argument)
                    return
                self.step(directive, argument.replace("\\n", "\n"))
                self.display.draw()
        except TurnOver:
            pass
        self.display.lines.append(("", ""))
        self.record("replied", text=self.reply)
        self.show("background task" if self.background else "ready", "done")

    def main(self) -> None:
        self.memory.parent.mkdir(parents=True, exist_ok=True)
        self.memory.write_text(json.dumps(self.rest))
        tty.setraw(0)
        sys.stdout.write("\x1b[?1049h\x1b[?2004h\x1b[?25l")
        self.ask_at_start()
        self.show("ready", "idle")
        if self.options.prompt:
            self.turn(self.options.prompt)
        while True:
            key = self.key(0.05 if self.background else None)
            if self.background and self.background.exists():
                self.background = None
                self.show("ready", "done")
            if key == "\x04":
                return
            if key == "\r" and self.display.draft.strip():
                prompt, self.display.draft = self.display.draft, ""
                self.turn(prompt)
            elif key:
                self.display.draft = self.edit(self.display.draft, key)
                self.display.draw()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for flag in ("--events", "--memory", "--autonomy", "--scripts", "--prompt"):
        parser.add_argument(flag, default="")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--allow", action="append", default=[])
    return parser.parse_args()


if __name__ == "__main__":
    Standin(arguments()).main()
