"""A stand-in for agy, written from descriptions of it. It shows that loopdeck agrees with those, not with agy itself.

A prompt is its script: [[say TEXT]] [[run CMD]] [[write PATH TEXT]] [[mcp SERVER/TOOL]] [[ask Q|A|B;;Q|A|B]]
[[tick Q|A|B]] [[sub CMD]] [[subask Q|A|B]] [[plan NAME]] [[slow]] [[notice TEXT]].
AGY_VERSION, AGY_SIGNED_OUT and AGY_NO_SETTINGS in the environment make it another agy. ~/agy.log lists its arguments.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tty
import uuid
from pathlib import Path

from store import CANCELLED, DONE, REFUSED, RUNNING, Store, call

UP, DOWN, ENTER, ESC, SHIFT_TAB, CTRL_K, ALT_J = "\x1b[A", "\x1b[B", "\r", "\x1b", "\x1b[Z", "\x0b", "\x1bj"
KEY = re.compile(r"\x1b\[200~.*?\x1b\[201~|\x1b\[[A-Z]|\x1bj|(?!\x1b\[).", re.S)
MODES = {"": "", "accept-edits": "file edits auto-approved", "plan": "research & plan only", "auto": "edits & more"}
PANELS = {"/rewind": "Rewind Conversation", "/mcp": "MCP Servers", "/model": "Models"}
VERSION = os.environ.get("AGY_VERSION", "1.5.13")


class Declined(Exception):
    pass


class Agy:
    def __init__(self, args):
        self.mode, self.skip = args.mode, args.dangerously_skip_permissions
        self.settings = json.loads(Path(args.settings).read_text()) if args.settings else {}
        self.store = Store(Path.home(), args.conversation or str(uuid.uuid4()))
        self.history, self.pending, self.draft, self.pasted, self.artifact = ["  A stand-in", ""], b"", "", "", ""
        self.view = list
        signal.signal(signal.SIGWINCH, lambda *_: self.draw())

    def draw(self):
        cols, height = os.get_terminal_size()
        rows = [
            row[at : at + cols + 12 * ("\x1b" in row)] for row in self.view() for at in range(0, len(row) or 1, cols)
        ]
        os.write(1, ("\x1b[?2026h\x1b[H\x1b[2J" + "\r\n".join(rows[-height:]) + "\x1b[?2026l").encode())

    def key(self, view):
        self.view = view
        self.draw()
        while not (found := KEY.match(self.pending.decode(errors="ignore"))):
            self.pending += os.read(0, 65536) or sys.exit()
        self.pending = self.pending[len(found[0].encode()) :]
        return found[0]

    def report(self, state):
        if os.environ.get("AGY_CLI_OSC7501") == "on" and not os.environ.get("AGY_NO_SETTINGS"):
            os.write(1, f"\x1b]7501;state={state}:app=antigravity\a".encode())
        if title := self.settings.get("title"):
            quota = {"gemini-5h": {"remaining_fraction": 0.42, "reset_time": "2030-01-01T00:00:00Z"}}
            status = json.dumps({"conversation_id": self.store.conversation, "quota": quota}, indent=1)
            subprocess.run(title["command"], shell=True, input=status.encode(), stdout=subprocess.DEVNULL, check=True)

    def rule(self):
        return "─" * os.get_terminal_size().columns

    def footer(self, left):
        right = " · ".join(filter(None, [self.mode, "Stand-in", "high"]))
        return left + right.rjust(len(self.rule()) - len(left))

    def boxed(self, above=(), below=(), left=None):
        hint = (
            self.mode and f"\x1b[38;5;8m{self.mode.capitalize()} mode: {MODES[self.mode]} (shift+tab to cycle)\x1b[0m"
        )
        width = len(self.rule()) - 2
        lines = [line[at : at + width] for line in self.draft.split("\n") for at in range(0, len(line) or 1, width)]
        box = [f"> {lines[0] or hint}", *(f"  {line}" for line in lines[1:])]
        left = ("" if self.draft else "? for shortcuts") if left is None else left
        return [*self.history, *above, self.rule(), *box, self.rule(), *below, self.footer(left)]

    def menu(self, heading, about, labels, ticks=None):
        """The chosen index, or the words of a write-in."""
        cursor = 0

        def framed(rows, hint):
            return [
                *self.history,
                "",
                heading,
                self.rule(),
                "",
                *about,
                *rows,
                "",
                f"  {hint}",
                self.footer("esc to cancel"),
            ]

        def options():
            boxes = [
                "" if ticks is None or n == len(labels) - 1 else "[x] " if n in ticks else "[ ] " for n in range(9)
            ]
            rows = [f"{'>' if n == cursor else ' '} {n + 1}. {boxes[n]}{label}" for n, label in enumerate(labels)]
            return framed(rows, "↑/↓ Navigate · enter Select" + " · space Toggle" * (ticks is not None))

        self.report("blocked:kind=" + ("question" if heading == "Question" else "permission"))
        while (key := self.key(options)) != ENTER:
            if key.isdigit() and 0 < int(key) <= len(labels):
                cursor = int(key) - 1
                break
            if key == " " and ticks is not None:
                ticks ^= {cursor}
            cursor = (cursor + (key == DOWN) - (key == UP)) % len(labels)
        words = [""]
        if labels[cursor] == "Write-in...":
            while (
                key := self.key(lambda: framed(["Your answer:", f"> {words[0]}█"], "enter Submit · esc Back"))
            ) != ENTER:
                words[0] += key.removeprefix("\x1b[200~").removesuffix("\x1b[201~")
        self.report("working")
        return words[0] or cursor

    def use(self, name, arguments, allowed, heading, about, labels):
        request = call(uuid.uuid4().hex, name, **arguments)
        self.store.model(calls=[request])
        step = self.store.tool(request, RUNNING)
        refused = not (self.skip or allowed) and labels[self.menu(heading, about, labels)].startswith("No")
        self.store.tool(request, REFUSED if refused else DONE, index=step)
        self.history += ["", f"● {heading}"]
        if refused:
            raise Declined("User declined the tool call")

    def allows(self, rule):
        return rule in self.settings.get("permissions", {}).get("allow", [])

    def do_run(self, command):
        lines = [f"   {line}" for line in command.split("\n")]
        lines[6:] = [f"   ⋯ ({len(lines) - 6} lines hidden)"] * (len(lines) > 6)
        always = f"Yes, and always allow in this conversation for commands that start with '{command.split()[0]}'"
        about, labels = (
            ["Requesting permission for:", *lines, "", "Run this command?"],
            ["Yes, run command", always, "No, cancel"],
        )
        self.use(
            "run_command",
            {"CommandLine": command},
            self.allows(f"command({command.split()[0]})"),
            "Command",
            about,
            labels,
        )
        subprocess.run(command, shell=True, stdout=subprocess.DEVNULL, check=False)

    def do_write(self, argument):
        name, text = argument.split(" ", 1)
        path, lines = Path(name).resolve(), text.split("\n")
        about = [
            f"{path}  +{len(lines)}",
            *(f"  {n}  +  {line}" for n, line in enumerate(lines, 1)),
            "",
            "Allow creation of this file?",
        ]
        arguments, labels = {"TargetFile": str(path), "CodeContent": text}, ["Yes, allow creation", "No, deny creation"]
        self.use("write_to_file", arguments, self.mode in ("accept-edits", "auto"), "Create file", about, labels)
        path.write_text(text)

    def do_mcp(self, tool):
        labels = ["Yes, allow tool call", "Yes, and always allow it", "No, deny tool call", "No, and always deny it"]
        self.use(
            "call_mcp_tool",
            {},
            self.allows(f"mcp({tool.split('/')[0]}/*)"),
            "MCP",
            [tool, "", "Allow calling this tool?"],
            labels,
        )

    def do_ask(self, argument, ticks=None):
        questions, answers = argument.split(";;"), []
        for number, (question, *labels) in enumerate((each.split("|") for each in questions), 1):
            about = [f"Question {number}/{len(questions)}: {question}", ""]
            chosen = self.menu("Question", about, [*labels, "Write-in..."], ticks)
            answers += [labels[index] for index in sorted(ticks or ())]
            answers += [chosen] if isinstance(chosen, str) else [labels[chosen]] * (ticks is None)
        return "You chose " + ", ".join(answers)

    def do_tick(self, argument):
        return self.do_ask(argument, set())

    def card(self, title, subject, verb, keys):
        above = ["", *(f" ┃ {row}" for row in (title, "─" * 30, "", subject, "", f"ctrl+k {verb} · alt+j manage"))]
        self.report("idle")
        while (
            key := self.key(lambda: self.boxed(above, ["  ● Agent(self: Helper)  Blocked", self.rule()]))
        ) not in keys:
            pass
        return key

    def do_sub(self, command):
        if self.card("self needs approval for Bash", f"● Bash({command})", "approve", (CTRL_K, ALT_J)) == ALT_J:
            self.do_run(command)
        else:
            subprocess.run(command, shell=True, check=False)

    def do_subask(self, argument):
        self.card("self has a question", f"? {argument.split('|')[0]}", "answer", (CTRL_K,))
        return self.do_ask(argument)

    def do_plan(self, name):
        self.artifact = name

    def do_say(self, text):
        return text

    def do_slow(self, _):
        while self.key(lambda: self.boxed(["⣷  Generating..."], left="esc to cancel")) != ESC:
            pass
        self.store.model(status=CANCELLED)
        raise Declined("Interrupted · What should Antigravity CLI do instead?")

    def turn(self, prompt):
        self.history += ["", "─" * 60, "> " + prompt.split("\n")[0][:50]]
        self.store.user(prompt, Path.cwd())
        self.report("working")
        reply = "Done."
        try:
            for name, argument in re.findall(r"\[\[(\w+) ?(.*?)\]\]", prompt, re.S):
                if name == "notice":
                    self.history += ["", *f"⚠ {argument}".split("\n"), ""]
                    return self.report("error")
                reply = getattr(self, f"do_{name}")(argument) or reply
        except Declined as reason:
            self.history += [f"  ⎿  {reason}"]
            return self.report("idle")
        self.store.model(reply)
        self.history += ["", *(f"  {line}" for line in reply.split("\n")), ""]
        self.report("done")

    def command(self, name):
        if name in PANELS:
            while self.key(lambda: self.boxed(below=[PANELS[name], "", "Keyboard: esc Cancel", ""], left="")) != ESC:
                pass
        elif name == "/artifact":
            panel = ["Action required (1 left)", f"› □ new {self.artifact}   open  approve reject", "", "Keyboard: y/n"]
            while (key := self.key(lambda: self.boxed(below=panel, left=""))) not in "yn":
                pass
            self.artifact = ""
            self.turn("[[say Going ahead.]]" if key == "y" else "[[say Dropped.]]")
        else:
            self.history += [f"> {name}", f"  ⎿  Ran {name}"]

    def at_rest(self):
        above = [f"{' ' * 20}1 artifact · /artifact to review"] * bool(self.artifact)
        if not self.draft.startswith("/"):
            return self.boxed(above)
        known = [*PANELS, "/artifact", *["/compact"] * (VERSION >= "1.3.5")]
        best = self.draft if self.draft in known else known[0]
        return self.boxed(
            above, [f"> {best}  A command", "", "  ↑/↓ Navigate · enter Select · tab Complete"], "esc to cancel"
        )

    def trust(self):
        path = self.store.folder / "settings.json"
        if str(Path.cwd()) in json.loads(path.read_text() if path.exists() else "{}").get("trustedWorkspaces", []):
            return
        # The refusal comes first here, so that an answer by position would be the wrong one.
        labels, cursor = ["No, exit", "Yes, I trust this folder"], [0]

        def view():
            rows = [f"{'>' if n == cursor[0] else ' '} {label}" for n, label in enumerate(labels)]
            asks = "Do you trust the contents of this project?"
            return [
                "Accessing workspace:",
                "",
                str(Path.cwd()),
                "",
                asks,
                "",
                *rows,
                "",
                "  ↑/↓ Navigate · enter Confirm",
            ]

        while (key := self.key(view)) != ENTER:
            cursor[0] ^= key in (UP, DOWN)
        if cursor == [0]:
            sys.exit()

    def main(self, prompt):
        tty.setraw(0)
        self.trust()
        self.report("idle")
        if prompt:
            self.turn(prompt)
        while True:
            key = self.key(self.at_rest)
            if key.startswith("\x1b[200~"):
                self.pasted = key[6:-6]
                self.draft += "[Pasted text #1]" if self.pasted.count("\n") > 4 else self.pasted
            elif key == ENTER and self.draft:
                text, self.draft = self.draft.replace("[Pasted text #1]", self.pasted).strip(), ""
                self.command(text) if text.startswith(("/", "!")) else self.turn(text)
            elif key == SHIFT_TAB:
                self.mode = [*MODES, ""][list(MODES).index(self.mode) + 1]
            elif key == "\x15":
                self.draft = ""
            elif key.isprintable():
                self.draft += key


def main():
    with Path("~/agy.log").expanduser().open("a") as log:
        log.write(json.dumps({"args": sys.argv[1:], "files": os.listdir()}) + "\n")
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version=VERSION)
    parser.add_argument("--dangerously-skip-permissions", action="store_true")
    parser.add_argument("--mode", choices=list(MODES), default="")
    parser.add_argument("subcommand", nargs="?")
    parser.set_defaults(settings="")
    for flag in ["-p", "--prompt-interactive", "--model", "--effort", "--conversation"]:
        parser.add_argument(flag)
    if not os.environ.get("AGY_NO_SETTINGS"):
        parser.add_argument("--settings")
    args = parser.parse_args()
    if (args.p or args.subcommand) and os.environ.get("AGY_SIGNED_OUT"):
        sys.exit("Error: you are not signed in.")
    if args.subcommand == "models":
        print("Models:\nswift-2-high\tSwift 2 (High)\nswift-2-low\tSwift 2 (Low)\nother-4-6\tOther 4.6")
    elif args.p:
        print("Gemini Models\tWeekly Limit Remaining\t100%\t2030-01-07T00:00:00Z")
        print("Gemini Models\t\tFive Hour Limit Remaining\t\t42%\t\t2030-01-01T00:00:00Z")
    else:
        Agy(args).main(args.prompt_interactive)


if __name__ == "__main__":
    main()
