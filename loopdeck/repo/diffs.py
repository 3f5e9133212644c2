"""Reads a difference file by file, so that a huge one costs only what is looked at."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from loopdeck.model.diff import DiffLine, FileChange, numbered
from loopdeck.model.errors import Refusal
from loopdeck.repo.admission import secrets
from loopdeck.repo.git import Git, literal
from loopdeck.repo.ignored import included
from loopdeck.repo.snapshot import working_tree

MAX_FILE_BYTES = 16 * 1024 * 1024
SUBMODULE = "160000"


def in_worktree(git: Git, path: Path, base: str, target: str) -> tuple[str, str]:
    """The base commit and current tree of the work in a checkout, not counting what was merged in from `target`."""
    if not (path / ".git").exists():
        raise Refusal(f"{path} is gone or is not a git checkout, so there is no diff.")
    inside = git.at(path)
    head = inside.resolve("HEAD")
    # With no commit yet, compare with the empty tree.
    base = newest_base(git, path, base, target) or head or git.out("hash-object", "-t", "tree", "--stdin")
    return base, working_tree(inside, head, included(git.cwd) if head else ())


def newest_base(git: Git, path: Path, base: str, target: str) -> str:
    """`base`, or the later commit that the checkout at `path` has come to share with `target`."""
    fork = git.at(path).run("merge-base", "HEAD", target).text
    return fork if fork and (not base or git.contains(fork, base)) else base


def changed_files(git: Git, base: str, tree: str, only: Sequence[str] = ()) -> tuple[FileChange, ...]:
    fields = iter(git.names(*_diff_tree(), "-z", "--raw", "--numstat", base, tree, "--", *map(literal, only)))
    entries, counts = [], []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, before, after, status = field[1:].split(" ")
            old_path = next(fields) if status[0] == "R" else ""
            blobs = (before if before.strip("0") else "", after if after.strip("0") else "")
            entries.append((next(fields), status[0], old_path, (old_mode, new_mode), blobs))
        else:
            added, removed, path = field.split("\t", 2)
            counts.append((0, 0, True) if added == "-" else (int(added), int(removed), False))
            if not path:
                next(fields), next(fields)
    return tuple(
        FileChange(path, status, *count, old_path, modes, blobs)
        for (path, status, old_path, modes, blobs), count in zip(entries, counts, strict=True)
    )


def lines_of(git: Git, file: FileChange) -> tuple[DiffLine, ...]:
    if file.lines is not None:
        return file.lines
    before, after = file.blobs
    if SUBMODULE in file.modes:
        return (DiffLine("!", f"Submodule: {before[:12] or 'none'} → {after[:12] or 'none'}"),)
    remarks = [f"Renamed from {file.old_path!r}{', unchanged' if before == after else ''}."] if file.old_path else []
    if before and after and len(set(file.modes)) > 1:
        remarks.append(f"Mode {file.modes[0]} → {file.modes[1]}.")
    lines: tuple[DiffLine, ...] = ()
    if before != after and file.binary:
        sizes = [int(git.out("cat-file", "-s", blob)) for blob in file.blobs if blob]
        what = "Too large to show" if max(sizes) > MAX_FILE_BYTES else "Binary file"
        remarks.append(f"{what}: {' → '.join(f'{size:,}' for size in sizes)} bytes.")
    elif before != after:
        lines = numbered(secrets.hidden_in_hunks(file.path, hunks(git, before, after)))
    return (*(DiffLine("!", remark) for remark in remarks), *lines) or (DiffLine("!", "An empty file."),)


def hunks(git: Git, before: str, after: str) -> str:
    """Compare blobs and not paths, since a path may be a file on one side and a folder on the other."""
    empty = "" if before and after else git.out("hash-object", "-w", "--stdin")
    plain = ("-c", "diff.suppressBlankEmpty=false", "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--text")
    patch = git.run(*plain, "-U3", before or empty, after or empty, "--").checked().stdout
    start = patch.find(b"\n@@ ")
    return patch[start + 1 :].decode(errors="replace") if start >= 0 else ""


def whole_patch(git: Git, base: str, tree: str) -> str:
    return os.fsdecode(secrets.hidden_in_patch(git.run(*_diff_tree(), "--patch", base, tree, "--").checked().stdout))


def _diff_tree() -> tuple[str, ...]:
    # Git treats a file above this size as binary, without reading it.
    return "-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "diff-tree", "-r", "--find-renames"
