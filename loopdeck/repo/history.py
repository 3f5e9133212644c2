"""Reads which tasks have landed on a branch, and whether their work is still there."""

from __future__ import annotations

import re
from dataclasses import dataclass

from loopdeck.model.task import id_key
from loopdeck.repo.git import Git, literal
from loopdeck.repo.snapshot import private_index

# A squash indents the messages that it joins.
_TASK = re.compile(r"^\s*Task: (\S+)\s*$", re.M)
_TEXT = re.compile(r"^\s*Task-Text: (\w+)\s*$", re.M)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,})")


@dataclass(frozen=True, slots=True)
class TaskCommit:
    commit: str
    written_at: int
    """The author date, which a rebase keeps."""
    subject: str
    texts: tuple[str, ...]
    """Its `Task-Text` trailers. Commits of 0.1.0 have none."""
    is_squash: bool


class History:
    """One branch. Call `update` before asking: it reads only the commits that are new."""

    def __init__(self, git: Git, ref: str) -> None:
        self._git, self._ref = git, ref
        self.tip = ""
        self._by_task: dict[str, list[TaskCommit]] = {}
        self._reverts: dict[str, str] = {}
        """For each revert, the commit that it names."""
        self._changes: dict[str, dict[str, str]] = {}
        self._files: dict[str, str] = {}
        self._answers: dict[str, bool] = {}

    def update(self) -> None:
        tip = self._git.resolve(self._ref)
        if tip == self.tip:
            return
        if not (tip and self.tip and self._git.contains(tip, self.tip)):
            self.tip, self._by_task, self._reverts = "", {}, {}
        if tip:
            self._read(f"{self.tip}..{tip}" if self.tip else tip)
        self.tip, self._files, self._answers = tip, {}, {}

    def commits_of(self, task: str) -> list[TaskCommit]:
        """Oldest first."""
        return self._by_task.get(id_key(task), [])

    def successor(self, task: str, commit: str) -> TaskCommit | None:
        """Find a task's commit on the branch, also after a rebase or an amend gave it another hash."""
        commits = self.commits_of(task)
        if same := next((each for each in commits if each.commit.startswith(commit)), None):
            return same
        if not commits:
            return None
        written_at = self._git.run("log", "-1", "--no-show-signature", "--format=%at", commit, "--").text
        return next((each for each in commits if str(each.written_at) == written_at), None)

    def stands(self, commit: str) -> bool:
        """Whether a task's commit on the branch has been neither reverted nor undone by hand."""
        if commit not in self._answers:
            reverted = self._is_reverted(commit) and not self._has_change(commit)
            self._answers[commit] = not (reverted or self._is_undone(commit))
        return self._answers[commit]

    def has_work(self, task: str, commit: str) -> bool:
        """Whether the branch has the work that once landed as `commit`, in whatever commit."""
        if found := self.successor(task, commit):
            return self.stands(found.commit)
        if commit not in self._answers:
            self._answers[commit] = self._has_rewritten(task, commit)
        return self._answers[commit]

    def file_at(self, commit: str, path: str) -> bytes | None:
        shown = self._git.run("cat-file", "blob", f"{commit}:{path}")
        return None if shown.code else shown.stdout

    def _read(self, span: str) -> None:
        wanted = ("--grep=^[[:space:]]*Task: ", "--grep=This reverts commit", "--basic-regexp")
        listed = ("log", "-z", "--reverse", "--topo-order", "--no-show-signature", "--format=%H %at %B")
        for record in self._git.names(*listed, *wanted, span, "--"):
            commit, written_at, message = record.split(" ", 2)
            if reverted := _REVERTS.search(message):
                self._reverts[commit] = reverted[1]
                continue
            tasks = set(map(id_key, _TASK.findall(message)))
            is_squash = len(tasks) > 1 or "\nTask: " not in message
            subject, texts = message.partition("\n")[0], tuple(_TEXT.findall(message))
            found = TaskCommit(commit, int(written_at or 0), subject, texts, is_squash)
            for task in tasks:
                self._by_task.setdefault(task, []).append(found)

    def _is_reverted(self, commit: str) -> bool:
        reverts = (revert for revert, named in self._reverts.items() if commit.startswith(named))
        return any(not self._is_reverted(revert) for revert in reverts)

    def _is_undone(self, commit: str) -> bool:
        """Every file that it changed is as it was before, and not because a later task asked for that."""
        before = self._before(commit)
        if before and not self._files:
            entries = (entry.partition("\t") for entry in self._git.names("ls-tree", "-r", "-z", self.tip))
            self._files = {path: about for about, _, path in entries}
        if not before or any(self._files.get(path, "") != about for path, about in before.items()):
            return False
        last = self._git.out("rev-list", "-1", self.tip, "--", literal(next(iter(before))))
        return last == commit or all(each.commit != last for commits in self._by_task.values() for each in commits)

    def _before(self, commit: str) -> dict[str, str]:
        """Return each path that the commit changed, with the `ls-tree` entry that it had. A new file had none."""
        if commit not in self._changes:
            raw = self._git.names("diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", commit, "--")
            self._changes[commit] = {}
            for about, path in zip(raw[::2], raw[1::2], strict=True):
                mode, _, blob, _, status = about.removeprefix(":").split()
                kind = "commit" if mode == "160000" else "blob"
                self._changes[commit][path] = "" if status == "A" else f"{mode} {kind} {blob}"
        return self._changes[commit]

    def _has_rewritten(self, task: str, commit: str) -> bool:
        """Look for the work of a commit that is not on the branch, as after a squash."""
        standing = [each for each in self.commits_of(task) if self.stands(each.commit)]
        if not self._git.resolve(commit):
            # This clone never had the commit. A shallow one may lack the part of history that does.
            return bool(standing) or self._git.out("rev-parse", "--is-shallow-repository") == "true"
        # A commit from before this one is an earlier landing, or belongs to an earlier task with this id.
        return any(not self._git.contains(commit, each.commit) for each in standing) or self._has_change(commit)

    def _has_change(self, commit: str) -> bool:
        """Whether the commit's patch could be taken back out of the branch."""
        patch = self._git.run("diff-tree", "--patch", "--binary", "--full-index", "--no-commit-id", commit, "--").stdout
        with private_index(self._git) as private:
            private.out("read-tree", self.tip)
            check = ("apply", "--cached", "--reverse", "--check", "--whitespace=nowarn", "-C1")
            return private.run(*check, stdin=patch).code == 0
