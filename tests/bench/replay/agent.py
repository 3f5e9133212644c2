"""What an ordinary agent does, turn by turn, whichever CLI it is in.

A behaviour is a generator. It yields a list of actions and is sent their results, or yields words, which end its turn.
It knows the real change and can see its worktree, but changes files only through the CLI's tools.
"""

import random
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.bench.replay.history import Blob, apply, git

CONFLICT = re.compile(r"^<{7} .*^>{7} ", re.M | re.S)


@dataclass(frozen=True)
class Run:
    command: str
    outside_sandbox: bool = False


@dataclass(frozen=True)
class Read:
    path: Path


@dataclass(frozen=True)
class Edit:
    path: Path
    old: str | None
    new: str


@dataclass(frozen=True)
class HandIn:
    summary: str


@dataclass(frozen=True)
class Result:
    text: str
    denied: bool = False
    sandboxed: bool = False


class Agent:
    def __init__(self, change, gate, cwd, has_hand_in):
        self.change, self.gate, self.cwd, self.has_hand_in = change, gate, cwd, has_hand_in
        self.dice = random.Random(change.title)
        self.subject = f"Work on change {change.number}"
        self.conflicts = self.repairs = 0

    def work(self):
        if self.conflicted():
            yield from self.repair()
            return
        there = shlex.join(path for path in list(self.change.files)[:3] if self.content(path)) or "/dev/null"
        yield from self.shell("git log --oneline -5", "ls")
        yield from self.shell(
            "git grep -n TODO | head", f'for f in {there}; do echo "== $f"; head -20 "$f" | cat -v; done'
        )
        yield from self.edit_and_test()
        yield from self.shell("git diff --stat", "git status --short")
        if self.dice.random() < 0.3:
            yield from self.shell(f"git add -A && git commit -qm {shlex.quote(self.subject)}")
        yield from self.hand_in()

    def follow_up(self, prompt):
        """A message that comes after the agent has ended its turn."""
        if self.conflicted() or not re.search(r"(?i)change nothing|has landed\W*$", prompt[:400]):
            yield from self.repair()
        else:
            yield "Done."

    def repair(self):
        self.conflicts, self.repairs = self.conflicts + self.conflicted(), self.repairs + 1
        yield from self.shell("git status --short")
        yield from self.edit_and_test()
        if unmerged := git(self.cwd, "diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]:
            yield from self.shell(f"git add {shlex.join(unmerged)}")
        yield from self.hand_in()

    def review(self):
        yield [Run("git log --oneline -3"), Run("git status --short")]
        if self.change.number % 4 == 0:
            yield [Run(self.gate)]
        while True:
            yield "I read the patch and the code around it. No findings.\n\nCriterion 1: met - it does.\nVERDICT: PASS"

    def shell(self, *commands):
        """Goes on after a denial. What the CLI's sandbox stopped it asks once to run outside, as Codex is told to."""
        results = yield [Run(command) for command in commands]
        if again := [command for command, result in zip(commands, results, strict=True) if result.sandboxed]:
            yield [Run(command, outside_sandbox=True) for command in again]

    def edit_and_test(self):
        """Makes the change afresh on the base, in each file that lacks it or has conflict markers."""
        base, edits, commands = self.base(), [], []
        for name, (before, after) in self.change.files.items():
            now = self.content(name)
            if after is None:
                commands.insert(0, f"git --literal-pathspecs rm -qf --ignore-unmatch -- {shlex.quote(name)}")
            elif isinstance(after, Blob):
                commands.append(after.command(name))
            elif now == (clean := self.committed(base, name)) or CONFLICT.search(now or ""):
                wanted, _ = apply(name, before, after, clean)
                edits += [Edit(self.cwd / name, now, wanted)] if wanted != now else []
        if commands:
            yield from self.shell(" && ".join(commands))
        if reads := [Read(edit.path) for edit in edits if edit.old is not None]:
            yield reads
        if edits:
            yield edits
        yield from self.shell(self.dice.choice([self.gate, f"{self.gate} 2>&1 | tail -20"]))

    def hand_in(self):
        if self.has_hand_in:
            (answer,) = yield [HandIn(self.change.title)]
            if self.conflicted() or re.match(r"\W*CONTINUE\b", answer.text):
                yield from self.repair()
                return
        yield "Done."

    def base(self):
        """The newest commit that is not this agent's."""
        log = git(self.cwd, "log", "-20", "--first-parent", "--format=%H %s").splitlines()
        return next(commit for commit, _, subject in (line.partition(" ") for line in log) if subject != self.subject)

    def content(self, name):
        path = self.cwd / name
        return path.read_bytes().decode(errors="replace") if path.is_file() else None

    def committed(self, commit, name):
        try:
            return git(self.cwd, "cat-file", "blob", f"{commit}:{name}")
        except subprocess.CalledProcessError:
            return None

    def conflicted(self):
        """Markers that the real file has, as a merge tool's tests do, are no conflict."""
        files = self.change.files.items()
        return any(CONFLICT.search(self.content(name) or "") and "<<<<<<< " not in str(real) for name, real in files)
