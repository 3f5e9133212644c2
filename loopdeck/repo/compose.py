"""Composes candidates on the target branch: a commit for each task, made with the repository's hooks."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Sandbox, Sandboxed
from loopdeck.repo import private_git
from loopdeck.repo.candidates import pick, unmerged
from loopdeck.repo.checkouts import Checkout, SetupFailed
from loopdeck.repo.conflicts import settle
from loopdeck.repo.git import NO_HOOKS, literal
from loopdeck.repo.leftovers import delete_tree
from loopdeck.repo.target import no_push_settings
from loopdeck.repo.unedited import set_aside, stage_edits

TRAILER = "Task"
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
"""Not `post-commit`: it has no say in the commit, and would announce or push one that may never land."""
COMMIT_ADVICE = "If a hook wants another form of message, set `loop.commit_subject`. Signing has to work unattended."


@frozen
class Entry:
    task: str
    subject: str
    candidate: str
    text_digest: str = ""
    """Says which text the work was measured against, since an id may be used again and a task may be edited."""
    message: str = ""
    """The whole message, for a commit that is not the work of a task."""


@frozen
class Regenerate:
    command: str = ""
    is_generated: Callable[[str], bool] = lambda path: False
    """A conflict in such a file is no conflict, because the command writes it again."""


@dataclass(slots=True)
class ComposeResult:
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


def message_of(task: str, subject: str, text_digest: str = "") -> str:
    line = " ".join(subject.replace("\0", " ").split())
    text = f"{TRAILER}-Text: {text_digest}\n" if text_digest else ""
    return f"{line or task}\n\n{text}{TRAILER}: {task}\n"


class Composer:
    def __init__(self, checkout: Checkout, log: Path, timeout_s: float) -> None:
        self.checkout = checkout
        # Hooks run the candidates' code, so they are as much an agent as a gate is.
        self.git = checkout.git.identified().using(**{AGENT_MARK: checkout.pool.mark})
        self.log = log
        self.timeout_s = timeout_s
        self._has_hooks = False
        """Whether the last commit may have had hooks."""

    def merge(self, other: str, message: str) -> tuple[str, ...]:
        """Merge the remote's commits in before the batch, and return the files that conflict."""
        plain = ("-c", "rerere.enabled=false", "merge", "--quiet", "--no-ff", "--no-edit", "--no-autostash")
        with set_aside(self.git, "HEAD", other):
            result = self.git.write(*NO_HOOKS, *plain, "-m", message, other, timeout_s=self.timeout_s)
        if result.code and unmerged(self.git):
            if conflicts := settle(self.git):
                self._back_to("HEAD")
                return conflicts
            result = self.git.write(*NO_HOOKS, "commit", "--quiet", "-m", message, timeout_s=self.timeout_s)
        result.checked()
        return ()

    def compose(self, entries: Sequence[Entry], regenerate: Regenerate) -> ComposeResult:
        """A task that conflicts or that a hook refuses is left out, and the others go on."""
        done = ComposeResult(self.git.resolve("HEAD"))
        for entry in entries:
            conflicts = pick(self.git, entry.candidate)
            if real := tuple(path for path in conflicts if not (regenerate.command and regenerate.is_generated(path))):
                done.conflicts[entry.task] = real
            else:
                if conflicts:
                    self.git.write("reset", "--quiet", "HEAD", "--", *map(literal, conflicts)).checked()
                message = entry.message or message_of(entry.task, entry.subject, entry.text_digest)
                if refusal := self.commit(message):
                    self._back_to(done.head)
                    (done.uncommittable if self.commit(message) == refusal else done.refused)[entry.task] = refusal
                else:
                    done.head = done.commits[entry.task] = self.git.resolve("HEAD")
                    if not (conflicts or self._has_hooks):
                        # Only a conflict or a hook leaves anything that is not in the commit.
                        continue
            self._back_to(done.head)
        if regenerate.command and done.commits:
            done.failure = self._regenerate(regenerate.command, done.head)
            done.head = self.git.resolve("HEAD")
        return done

    def commit(self, message: str) -> str:
        """Commit the index. Returns what was said against it, or nothing."""
        self._has_hooks = self._may_have_hooks()
        try:
            if self._has_hooks:
                # The hooks may need a tool that this very commit adds.
                self.checkout.set_up_for_commit()
        except SetupFailed as failure:
            return str(failure)
        said = self._commit_once(message)
        # A formatting hook mends the files and then fails, so that the commit is tried again.
        return self._commit_once(message) if said and stage_edits(self.git) else said

    def _commit_once(self, message: str) -> str:
        found = self._hooks() if self._has_hooks else []
        hooks = self._only(found) if found else NO_HOOKS
        no_upkeep = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
        commit = (*no_upkeep, "commit", "--quiet", "--allow-empty", "--cleanup=whitespace")
        if found and (sandbox := self.checkout.sandbox(Sandboxed.HOOKS)):
            return self._commit_in(sandbox, (*hooks, *commit), message)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as file:
            file.write(message)
            file.flush()
            result = self.git.write(*hooks, *commit, "-F", file.name, timeout_s=self.timeout_s)
        return result.reason if result.code else ""

    def _commit_in(self, sandbox: Sandbox, commit: Sequence[str], message: str) -> str:
        """The hooks run on a trial commit in the sandbox. The real one is made outside, where the signing key is."""
        parents = [each for each in map(self.git.resolve, ("HEAD", "MERGE_HEAD")) if each]
        text = message.encode(errors="replace").decode()
        trial = f"printf %s {shlex.quote(text)} | git {shlex.join(commit)} --no-gpg-sign -F -"
        script = f"{trial} && tips=$(git rev-parse HEAD) && {private_git.exporting(sandbox, parents[0])}"
        log = self.log.with_name("hooks.log")
        outcome = self.checkout.run(script, log=log, timeout_s=self.timeout_s, what=Sandboxed.HOOKS, env=self.git.extra)
        if not outcome.ok:
            return outcome.tail or f"exit {outcome.exit}"
        made = next(iter(private_git.take_exported(sandbox, self.git)), parents[0])
        words = self.git.run("cat-file", "commit", made).checked().stdout.partition(b"\n\n")[2]
        signs = self.git.run("config", "--type=bool", "commit.gpgsign").text == "true"
        flags = [*(["-S"] if signs else []), *(flag for parent in parents for flag in ("-p", parent))]
        with tempfile.NamedTemporaryFile() as file:
            file.write(words)
            file.flush()
            result = self.git.write(
                "commit-tree", *flags, "-F", file.name, f"{made}^{{tree}}", timeout_s=self.timeout_s
            )
        if result.code:
            return result.reason
        self.git.write("reset", "--quiet", result.text, "--").checked()
        return ""

    def _may_have_hooks(self) -> bool:
        """`setup` may be what fills the folder that `core.hooksPath` names."""
        usual = (self.git.common_dir / "hooks" / name for name in COMMIT_HOOKS)
        return any(os.access(hook, os.X_OK) for hook in usual) or self.git.ok("config", "--get", "core.hooksPath")

    def _hooks(self) -> list[Path]:
        """A hooks folder that git ignores, as husky's is, may exist only in the owner's checkout."""
        named = self.git.out("rev-parse", "--git-path", "hooks")
        folder = self.checkout.path / named
        folder = folder if folder.exists() else self.checkout.pool.git.cwd / named
        return [folder / name for name in COMMIT_HOOKS if os.access(folder / name, os.X_OK)]

    def _only(self, hooks: Sequence[Path]) -> tuple[str, ...]:
        """Git's options to run these hooks and no other. They cannot push, since nothing here is gated yet."""
        folder = self.git.own_dir / "loopdeck-hooks"
        delete_tree(folder)
        folder.mkdir()
        no_push = shlex.quote(no_push_settings(self.git))
        for hook in hooks:
            # Not a link: many hooks find their other files by their own path.
            script = f'#!/bin/sh\nGIT_CONFIG_PARAMETERS={no_push} exec {shlex.quote(str(hook))} "$@"\n'
            (folder / hook.name).write_bytes(os.fsencode(script))
            (folder / hook.name).chmod(0o755)
        return "-c", f"core.hooksPath={folder}"

    def _regenerate(self, command: str, head: str) -> str:
        self.checkout.switch(head, self.log)
        try:
            self.checkout.set_up_for_commit()
        except SetupFailed as failure:
            return str(failure)
        before, log = set(self._untracked()), self.log.with_name("regenerate.log")
        outcome = self.checkout.run(command, log=log, timeout_s=self.timeout_s, what=Sandboxed.HOOKS)
        if not outcome.ok:
            return f"`{command}` failed:\n{outcome.tail}"
        stage_edits(self.git)
        if new := [literal(name) for name in self._untracked() if name not in before]:
            self.git.write("add", "--", *new).checked()
        if self.git.ok("diff", "--cached", "--quiet"):
            return ""
        return self.commit("Rebuild generated files\n")

    def _untracked(self) -> list[str]:
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def _back_to(self, commit: str) -> None:
        self.git.write("-c", "submodule.recurse=false", "reset", "--quiet", "--hard", commit, "--").checked()
