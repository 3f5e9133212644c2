"""Reads which tasks have landed on a branch, and whether their work is still there."""

from __future__ import annotations

import os
import re
from itertools import takewhile

from loopdeck.model.frozen import frozen
from loopdeck.model.task import id_key
from loopdeck.repo.git import Git, literal
from loopdeck.repo.snapshot import private_index
from loopdeck.repo.trees import Listing, listing_of

# A squash indents the messages that it joins.
_TASK = re.compile(r"^\s*Task: (\S+)\s*$", re.M)
_TEXT = re.compile(r"^\s*Task-Text: (\w+)\s*$", re.M)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,})")
_HAS_TASK = ("--grep=^[[:space:]]*Task: ", "--basic-regexp")
_MAX_COMPARED = 1000
"""How many of the owner's newest commits are searched for a revert whose message does not say that it is one."""


@frozen
class TaskCommit:
    commit: str
    written_at: int
    """The author date, which a rebase keeps."""
    subject: str
    texts: tuple[str, ...]
    """Its `Task-Text` trailers. Commits of 0.1.0 have none."""
    is_squash: bool


class TargetHistory:
    """One branch. Call `update` before asking: it reads only the commits that are new."""

    def __init__(self, git: Git, ref: str) -> None:
        self._git, self._ref = git, ref
        self.tip = ""
        self._by_task: dict[str, list[TaskCommit]] = {}
        self._reverts: dict[str, str] = {}
        """For each revert, the commit that it names."""
        self._patches: dict[str, list[str]] = {}
        """The owner's commits by their patch ids."""
        self._opposites: dict[str, str] = {}
        """For each task's commit, the id of the patch that would undo it."""
        self._before: dict[str, dict[str, str]] = {}
        """For each task's commit, the mode and object that each changed path had before it. A new file had none."""
        self._author_dates: dict[str, str] = {}
        self._versions: dict[tuple[str, str], list[bytes]] = {}
        self._files: Listing = {}
        self._answers: dict[str, bool] = {}

    def update(self) -> None:
        tip = self._git.resolve(self._ref)
        if tip == self.tip:
            return
        if not (tip and self.tip and self._git.contains(tip, self.tip)):
            self.tip, self._by_task, self._reverts, self._patches = "", {}, {}, {}
        if tip:
            self._read(tip)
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
        if commit not in self._author_dates:
            shown = self._git.run("log", "-1", "--no-show-signature", "--format=%at", commit, "--")
            self._author_dates[commit] = shown.text
        return next((each for each in commits if str(each.written_at) == self._author_dates[commit]), None)

    def stands(self, commit: str) -> bool:
        """Whether a task's commit on the branch has been neither reverted nor undone by hand."""
        if commit not in self._answers:
            has_opposite = self._is_reverted(commit) or self._is_followed_by_its_opposite(commit)
            reverted = has_opposite and not self._has_change(commit)
            self._answers[commit] = not (reverted or self._is_undone(commit))
        return self._answers[commit]

    def has_work(self, task: str, commit: str) -> bool:
        """Whether the branch has the work that once landed as `commit`, in whatever commit."""
        found = self.successor(task, commit)
        # An amend can take all of the work out of a commit, and keep its message.
        if found and (found.commit.startswith(commit) or self._before[found.commit]):
            return self.stands(found.commit)
        if commit not in self._answers:
            self._answers[commit] = self._has_rewritten(task, commit)
        return self._answers[commit]

    def versions(self, commit: str, path: str) -> list[bytes]:
        """Return what a file has held up to a commit, newest first. The list ends where the file did not exist."""
        if (commit, path) not in self._versions:
            changes = self._git.run("rev-list", commit, "--", literal(path)).text.split()
            shown = (self._git.run("cat-file", "blob", f"{each}:{path}") for each in changes)
            self._versions[commit, path] = [each.stdout for each in takewhile(lambda each: not each.code, shown)]
        return self._versions[commit, path]

    def _read(self, tip: str) -> None:
        span = [tip, f"^{self.tip}"] if self.tip else [tip]
        landings = self._read_messages(span)
        unread = [commit for commit in landings if commit not in self._before]
        self._read_changes(unread)
        self._opposites |= self._patch_ids(unread, "-R")
        if self._by_task:
            since = [] if self.tip else [f"^{landings[0]}"]
            others = ("rev-list", "--no-merges", f"-{_MAX_COMPARED}", "--invert-grep", *_HAS_TASK, *span, *since, "--")
            for commit, patch in self._patch_ids(self._git.out(*others).split()).items():
                self._patches.setdefault(patch, []).append(commit)

    def _read_messages(self, span: list[str]) -> list[str]:
        """Note the reverts and the tasks' commits. Returns the latter, oldest first."""
        listed = ("log", "-z", "--reverse", "--topo-order", "--no-show-signature", "--format=%H %at %B")
        landings = []
        for record in self._git.names(*listed, *_HAS_TASK, "--grep=This reverts commit", *span, "--"):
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
            landings.append(commit)
        return landings

    def _read_changes(self, commits: list[str]) -> None:
        self._before |= {commit: {} for commit in commits}
        fields = map(os.fsdecode, self._diffs(commits, "-z").split(b"\0")[:-1])
        commit = ""
        for field in fields:
            if not field.startswith(":"):
                commit = field
                continue
            mode, _, blob, _, status = field.removeprefix(":").split()
            self._before[commit][next(fields)] = "" if status == "A" else f"{mode} {blob}"

    def _patch_ids(self, commits: list[str], *options: str) -> dict[str, str]:
        """Without context and prefixes, a revert has the same id as the reversed patch, wherever in a file it is."""
        patches = self._diffs(commits, "--patch", "--unified=0", "--no-prefix", "--full-index", *options)
        rows = self._git.out("patch-id", "--stable", stdin=patches).splitlines() if patches else []
        return {commit: patch for patch, commit in map(str.split, rows)}

    def _diffs(self, commits: list[str], *options: str) -> bytes:
        if not commits:
            return b""
        names = "".join(f"{commit}\n" for commit in commits).encode()
        return self._git.run("diff-tree", "--stdin", "-r", "--no-renames", *options, stdin=names).checked().stdout

    def _is_followed_by_its_opposite(self, commit: str) -> bool:
        return any(self._git.contains(each, commit) for each in self._patches.get(self._opposites.get(commit, ""), ()))

    def _is_reverted(self, commit: str) -> bool:
        reverts = (revert for revert, named in self._reverts.items() if commit.startswith(named))
        return any(not self._is_reverted(revert) for revert in reverts)

    def _is_undone(self, commit: str) -> bool:
        """Every file that it changed is as it was before, and not because a later task or a rename made it so."""
        before = self._before[commit]
        if before and not self._files:
            self._files = listing_of(self._git, self.tip)
        if not before or any(self._files.get(path, "") != about for path, about in before.items()):
            return False
        path = next(iter(before))
        last = self._git.out("rev-list", "-1", self.tip, "--", literal(path))
        if last != commit and any(each.commit == last for commits in self._by_task.values() for each in commits):
            return False
        renames = ("diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status", last, "--")
        return path not in self._git.names(*renames)

    def _has_rewritten(self, task: str, commit: str) -> bool:
        """Look for the work of a commit that is not on the branch, as after a squash."""
        standing = [each for each in self.commits_of(task) if self._before[each.commit] and self.stands(each.commit)]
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
