"""Reads what a worktree holds now through a private index, so that an agent's own staging is never disturbed."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopdeck.model.agent import Changes
from loopdeck.repo import letter_case
from loopdeck.repo.git import FALLBACK_IDENTITY, Git, listing, literal
from loopdeck.repo.unedited import unedited


@contextmanager
def private_index(git: Git) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="loopdeck-index-") as folder:
        index = Path(folder) / "index"
        private = git.using(GIT_INDEX_FILE=str(index))
        try:
            # A copy keeps the cached file times, without which git would read every file again.
            shutil.copy2(git.own_dir / "index", index)
        except FileNotFoundError:
            private.out("read-tree", git.resolve("HEAD") or "--empty")
        yield private


def working_tree(git: Git, base: str = "HEAD", leave_out: Sequence[str] = (), unread: Sequence[str] = ()) -> str:
    """The tree of every file that is not ignored. Paths in `leave_out` are as they are in `base`.

    So are those in `unread`, which git does not even read or store.
    """
    with private_index(git) as private:
        assumed = [entry[2:] for entry in private.names("ls-files", "-z", "-v") if entry[0].islower()]
        if assumed:
            private.out("update-index", "--no-assume-unchanged", "-z", "--stdin", stdin=listing(assumed))
        if letter_case.is_ignored_in(git.cwd):
            letter_case.respell(private, letter_case.on_disk(private))
        sparse = ["--sparse"] if (git.own_dir / "info" / "sparse-checkout").exists() else []
        if unread:
            _add_all_but(private, unread, sparse)
        else:
            private.out("-c", "core.safecrlf=false", "add", "--all", *sparse)
        reset_paths(private, base, [*leave_out, *unread, *_only_converted(private, base)])
        return private.out("write-tree")


def _add_all_but(private: Git, paths: Sequence[str], flags: Sequence[str]) -> None:
    """In two steps, because `add --all` fails when it is told to exclude a path that is ignored."""
    others = listing([f":(top,literal,exclude){path}" for path in paths])
    from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
    private.out("-c", "core.safecrlf=false", "add", "--update", *flags, *from_input, stdin=others)
    folders = tuple(f"{path}/" for path in paths)
    untracked = private.names("ls-files", "-z", "--others", "--exclude-standard")
    new = (name.rstrip("/") for name in untracked if not f"{name}/".startswith(folders))
    add_by_force(private, list(new))


def add_by_force(private: Git, paths: Sequence[str]) -> None:
    """Put files into a private index, ignored or not."""
    adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    private.out("-c", "core.safecrlf=false", *adding, stdin=listing(paths))


def _only_converted(private: Git, base: str) -> list[str]:
    """The files that `add` has rewritten and nobody has edited. With new attributes, that rewriting is the work."""
    found = private.run("diff-index", "-z", "--cached", "--name-only", "--no-renames", base, "--").stdout
    changed = [os.fsdecode(name) for name in found.split(b"\0") if name]
    return [] if any(name.endswith(".gitattributes") for name in changed) else unedited(private, base, changed)


def reset_paths(private: Git, commit: str, paths: Sequence[str]) -> None:
    """Make these paths of a private index what they are in `commit`."""
    if paths:
        listed = listing([literal(path) for path in paths])
        private.out("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", commit, stdin=listed)


def commit_tree(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """A commit for loopdeck's own refs. It runs no hook and needs no identity or signing key."""
    flags = [flag for parent in dict.fromkeys(parents) for flag in ("-p", parent)]
    return git.using(**FALLBACK_IDENTITY).out("commit-tree", "--no-gpg-sign", *flags, tree, stdin=os.fsencode(message))


def changes(cwd: Path, base: str) -> Changes:
    """Files and lines changed since `base`: commits, edits and untracked files."""
    with private_index(Git(cwd)) as private:
        # Only the intent, because this is asked often and must not fill the object store.
        private.run("add", "--all", "--intent-to-add", "--ignore-errors")
        rows = private.out("diff", "--numstat", "--find-renames", "--end-of-options", base, "--").splitlines()
    counts = [[int(count) if count.isdigit() else 0 for count in row.split("\t")[:2]] for row in rows]
    return Changes(len(counts), sum(added for added, _ in counts), sum(removed for _, removed in counts))
