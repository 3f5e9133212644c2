"""Settles the conflicts of a merge that need no decision, and tells whether a rebase has left a change as it was."""

from __future__ import annotations

import os
import re
import tempfile
from collections import Counter
from pathlib import Path

from loopdeck.repo.git import Git
from loopdeck.repo.lists import ListConflict, NeedsDecision, may_hold_a_list

_MARKER_SIZE = 41
"""Longer than git's own markers and than any underline that is likely in a document."""
_CONFLICT = re.compile(
    rf"^<{{{_MARKER_SIZE}}} ours\r?\n(.*?)^\|{{{_MARKER_SIZE}}} base\r?\n(.*?)"
    rf"^={{{_MARKER_SIZE}}}\r?\n(.*?)^>{{{_MARKER_SIZE}}} theirs\r?\n",
    re.MULTILINE | re.DOTALL,
)
_BASE, _OURS, _THEIRS = "1", "2", "3"


def settle(git: Git) -> tuple[str, ...]:
    """Merge the unmerged lists and encrypted files of a checkout, and return the files that still conflict."""
    stages: dict[str, dict[str, tuple[str, str]]] = {}
    for entry in git.names("ls-files", "-z", "--unmerged"):
        head, _, path = entry.partition("\t")
        mode, blob, stage = head.split()
        stages.setdefault(path, {})[stage] = (mode, blob)
    return tuple(path for path, sides in stages.items() if not _settle(git, path, sides))


def _settle(git: Git, path: str, sides: dict[str, tuple[str, str]]) -> bool:
    modes = {mode for mode, _ in sides.values()}
    if not {_OURS, _THEIRS} <= sides.keys() or modes not in ({"100644"}, {"100755"}):
        return False
    driver, conversion = git.out("check-attr", "-z", "merge", "filter", "--", path).split("\0")[2::3]
    # Git cannot merge what it stores encrypted, however far apart the two edits are.
    is_encrypted = conversion.startswith("git-crypt")
    # With a driver, the repository has its own rule for merging this file.
    if driver not in ("unspecified", "set", "text") or not (is_encrypted or may_hold_a_list(path)):
        return False
    reading = ("--filters", f"--path={path}") if is_encrypted else ("blob",)
    base, ours, theirs = (
        git.run("cat-file", *reading, sides[stage][1]).checked().stdout if stage in sides else b""
        for stage in (_BASE, _OURS, _THEIRS)
    )
    try:
        merged = merge_lists(git, path, base, ours, theirs)
    except NeedsDecision:
        return False
    blob = git.out("hash-object", "-w", f"--path={path}" if is_encrypted else "--no-filters", "--stdin", stdin=merged)
    git.write("update-index", "--cacheinfo", modes.pop(), blob, path).checked()
    git.write("checkout-index", "--force", "--index", "--", path).checked()
    return True


def merge_lists(git: Git, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """The file with both sides' changes. Raises `NeedsDecision` unless every conflict in it is one of a list."""
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    with tempfile.TemporaryDirectory(prefix="loopdeck-merge-") as folder:
        names = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in names.items():
            # Otherwise both sides would seem to have changed a last line that had no line end.
            Path(folder, name).write_bytes(text if text.endswith(b"\n") or not text else text + newline)
        labels = [word for name in names for word in ("-L", name)]
        files = [str(Path(folder, name)) for name in names]
        result = git.run("merge-file", "--stdout", "--diff3", f"--marker-size={_MARKER_SIZE}", *labels, *files)
    parts = [re.findall(r"[^\n]*\n", part) for part in _CONFLICT.split(os.fsdecode(result.stdout))]
    # Git's exit status is the number of conflicts, or an error, as for a binary file.
    if result.code != len(parts) // 4 or (result.code and not may_hold_a_list(path)):
        raise NeedsDecision
    lines = parts[0]
    for start in range(1, len(parts), 4):
        added, before, other, below = parts[start : start + 4]
        lines = [*lines, *ListConflict(path, lines, below).merge(before, added, other), *below]
    merged = os.fsencode("".join(lines))
    return merged if ours.endswith(b"\n") or theirs.endswith(b"\n") else merged.removesuffix(newline)


def is_same_change(git: Git, old: tuple[str, str], new: tuple[str, str]) -> bool:
    """Whether two commits, each given after its base, differ by just what their bases differ by."""
    (old_base, old_commit), (new_base, new_commit) = old, new
    if _changed_lines(git, old_base, old_commit) != _changed_lines(git, new_base, new_commit):
        return False
    # The same lines in another order or place are another change, and show up here.
    return _changed_lines(git, old_base, new_base) == _changed_lines(git, old_commit, new_commit)


def _changed_lines(git: Git, before: str, after: str) -> Counter[tuple[bytes, bytes]]:
    """Each line that is added or removed, with its file and without its position."""
    patch = git.run("diff-tree", "-r", "--patch", "--unified=0", "--binary", "--no-renames", before, after, "--")
    found: Counter[tuple[bytes, bytes]] = Counter()
    file = b""
    for line in patch.checked().stdout.split(b"\n"):
        if line.startswith(b"diff --git "):
            file = line
        elif line and not line.startswith((b"@@", b"index ")):
            found[file, line] += 1
    return found
