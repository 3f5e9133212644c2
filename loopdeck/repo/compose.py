"""Composes candidates on the target branch: a commit for each task, made with the repository's hooks."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopdeck.model.agent import AGENT_MARK
from loopdeck.repo.candidates import pick, unmerged
from loopdeck.repo.checkouts import Checkout, SetupFailed
from loopdeck.repo.conflicts import settle
from loopdeck.repo.git import NO_HOOKS, literal

TRAILER = "Task"
COMMIT_ADVICE = "If a hook wants another form of message, set `loop.commit_subject`. Signing has to work unattended."


@dataclass(frozen=True, slots=True)
class Entry:
    task: str
    subject: str
    candidate: str


@dataclass(frozen=True, slots=True)
class Regenerate:
    command: str = ""
    is_generated: Callable[[str], bool] = lambda path: False
    """A conflict in such a file is no conflict, because the command writes it again."""


@dataclass(slots=True)
class Composition:
    head: str
    commits: dict[str, str] = field(default_factory=dict)
    conflicts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """What a hook said against a task's commit."""
    uncommittable: dict[str, str] = field(default_factory=dict)
    """The same, where it is said without the task's changes too: the fault is in the message, or in signing."""
    failure: str = ""
    """Why the generated files could not be rebuilt. Then the batch as a whole is red."""


def subject_of(template: str, task: str, title: str) -> str:
    values = {"id": task, "title": title}
    return re.sub(r"\{(id|title)\}", lambda found: values[found[1]], template)


def message_of(task: str, subject: str) -> str:
    line = " ".join(subject.replace("\0", " ").split())
    return f"{line or task}\n\n{TRAILER}: {task}\n"


class Composer:
    def __init__(self, checkout: Checkout, log: Path, timeout_s: float) -> None:
        self.checkout = checkout
        # Hooks run the candidates' code, so they are as much an agent as a gate is.
        self.git = checkout.git.identified().using(**{AGENT_MARK: checkout.pool.mark})
        self.log = log
        self.timeout_s = timeout_s

    def merge(self, other: str, message: str) -> tuple[str, ...]:
        """Merge the remote's commits in before the batch, and return the files that conflict."""
        plain = ("-c", "rerere.enabled=false", "merge", "--quiet", "--no-ff", "--no-edit", "--no-autostash")
        result = self.git.write(*NO_HOOKS, *plain, "-m", message, other, timeout_s=self.timeout_s)
        if result.code and unmerged(self.git):
            if conflicts := settle(self.git):
                self._back_to("HEAD")
                return conflicts
            result = self.git.write(*NO_HOOKS, "commit", "--quiet", "-m", message, timeout_s=self.timeout_s)
        result.checked()
        return ()

    def compose(self, entries: Sequence[Entry], regenerate: Regenerate) -> Composition:
        """A task that conflicts or that a hook refuses is left out, and the others go on."""
        done = Composition(self.git.resolve("HEAD"))
        for entry in entries:
            conflicts = pick(self.git, entry.candidate)
            if real := tuple(path for path in conflicts if not (regenerate.command and regenerate.is_generated(path))):
                done.conflicts[entry.task] = real
            else:
                if conflicts:
                    self.git.write("reset", "--quiet", "HEAD", "--", *map(literal, conflicts)).checked()
                message = message_of(entry.task, entry.subject)
                if refusal := self.commit(message):
                    self._back_to(done.head)
                    (done.uncommittable if self.commit(message) == refusal else done.refused)[entry.task] = refusal
                else:
                    done.head = done.commits[entry.task] = self.git.resolve("HEAD")
            self._back_to(done.head)
        if regenerate.command and done.commits:
            done.failure = self._regenerate(regenerate.command, done.head)
            done.head = self.git.resolve("HEAD")
        return done

    def commit(self, message: str) -> str:
        """Commit the index. Returns what was said against it, or nothing."""
        try:
            # The hooks may need a tool that this very commit adds.
            self.checkout.set_up(self.log)
        except SetupFailed as failure:
            return str(failure)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as file:
            file.write(message)
            file.flush()
            commit = (
                *self._hooks(),
                "-c",
                "gc.auto=0",
                "commit",
                "--quiet",
                "--allow-empty",
                "--cleanup=whitespace",
                "-F",
                file.name,
            )
            result = self.git.write(*commit, timeout_s=self.timeout_s)
            # A formatting hook mends the files and then fails, so that the commit is tried again.
            if result.code and not self.git.ok("diff", "--quiet", "--ignore-submodules"):
                self.git.write("add", "--update").checked()
                result = self.git.write(*commit, timeout_s=self.timeout_s)
        return result.reason if result.code else ""

    def _hooks(self) -> tuple[str, ...]:
        """A hooks folder that git ignores, as husky's is, may exist only in the owner's checkout."""
        folder = self.git.run("config", "--type=path", "--get", "core.hooksPath").text
        missing = folder and not (self.checkout.path / folder).exists()
        return ("-c", f"core.hooksPath={self.checkout.pool.git.cwd / folder}") if missing else ()

    def _regenerate(self, command: str, head: str) -> str:
        self.checkout.switch(head, self.log)
        before = set(self._untracked())
        outcome = self.checkout.run(command, log=self.log.with_name("regenerate.log"), timeout_s=self.timeout_s)
        if not outcome.ok:
            return f"`{command}` failed:\n{outcome.tail}"
        self.git.write("add", "--update").checked()
        if new := [literal(name) for name in self._untracked() if name not in before]:
            self.git.write("add", "--", *new).checked()
        if self.git.ok("diff", "--cached", "--quiet"):
            return ""
        return self.commit("Rebuild generated files\n")

    def _untracked(self) -> list[str]:
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def _back_to(self, commit: str) -> None:
        self.git.write("-c", "submodule.recurse=false", "reset", "--quiet", "--hard", commit, "--").checked()
