"""Turns changes into a board of prose tasks. A task needs another only if its diff or the gate does."""

import json
import subprocess
import sys
import time
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

from tests.bench.replay.history import BOARD, Blob, apply, git

CONFIG = 'project_name: "replay"\ndefault_status: "To Do"\nstatuses: ["To Do", "In Progress", "Done"]\n'
MARKER = "Replayed change"
"""With the change's number, it tells the mock model which task a brief is for."""
TASK = """\
---
id: TASK-{number}
title: {title}
status: To Do
dependencies: [{needs}]
---

## Description

{description}

{marker} {number}.
"""


@dataclass
class Checkout:
    """A clone in which the gate is run on any tree."""

    path: Path
    setup: str
    gate: str
    output: str = ""
    seconds: list = field(default_factory=list)

    def is_green(self, commit, files=()):
        git(self.path, "checkout", "-qf", "--detach", commit)
        git(self.path, "clean", "-qffdx")
        for name, version in sorted(dict(files).items(), key=lambda file: file[1] is not None):
            if isinstance(version, Blob):
                self._passes(version.command(name))
            elif version is None:
                git(self.path, "--literal-pathspecs", "rm", "-qf", "--ignore-unmatch", "--", name)
            else:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(version.encode())
        if not self._passes(self.setup):
            return False
        began, passed = time.monotonic(), self._passes(self.gate)
        if passed:
            self.seconds.append(time.monotonic() - began)
        return passed

    def _passes(self, command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, shell=True, cwd=self.path, check=False, **streams)
        self.output = f"$ {command}\n{done.stdout.decode(errors='replace')[-2000:]}"
        return done.returncode == 0


def dependencies(changes, start, checkout):
    """For each change, all the earlier ones that it needs, directly or not."""
    if not checkout.is_green(start):
        sys.exit(f"The setup and the gate must pass on {start[:10]}, with no network.\n{checkout.output}")
    needs = {}

    def files(numbers):
        """The files that these changes leave; None if one of them does not fit."""
        found = {}
        for change in changes:
            for path, (before, after) in change.files.items():
                found.setdefault(path, before)
                if change.number in numbers:
                    found[path], fits = apply(path, before, after, found[path])
                    if not fits:
                        return None
        return {path: found[path] for number in numbers for path in changes[number - 1].files}

    def is_green(numbers):
        return (found := files(numbers)) is not None and checkout.is_green(start, found)

    for change in changes:
        kept = {*needs, change.number}
        for number in reversed(needs):
            if not any(number in needs.get(other, ()) for other in kept) and files(kept - {number}) is not None:
                kept.remove(number)
        while not is_green(kept):
            rest = sorted(needs.keys() - kept)
            first = bisect_left([kept | set(rest[: n + 1]) for n in range(len(rest))], True, key=is_green)
            if first == len(rest):
                sys.exit(f'The gate fails on the real "{change.title}". Choose other commits.\n{checkout.output}')
            kept |= {rest[first], *needs[rest[first]]}
        needs[change.number] = kept - {change.number}
    return needs


def commit_board(repo, changes, needs):
    git(repo, "rm", "-rqf", "--ignore-unmatch", "--", *BOARD)
    (repo / "backlog/tasks").mkdir(parents=True)
    (repo / "backlog/config.yml").write_text(CONFIG)
    for change in changes:
        direct = needs[change.number].difference(*(needs[other] for other in needs[change.number]))
        text = TASK.format(
            number=change.number,
            title=json.dumps(change.title, ensure_ascii=False),
            needs=", ".join(f"TASK-{number}" for number in sorted(direct)),
            # On one line, so that no heading or `Done when:` of a commit's message becomes the task's.
            description=" ".join(f"Make this change: {change.body or change.title}".split()),
            marker=MARKER,
        )
        (repo / f"backlog/tasks/task-{change.number} - Change.md").write_text(text)
    git(repo, "add", "-f", "backlog")
    git(repo, "commit", "-qm", "Add the board")
