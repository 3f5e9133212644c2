"""Files that git calls changed although they are just as it checked them out.

That happens when a file was committed before the attribute that now converts it: CRLF under `text eol=lf`, or a large
file that is not yet in LFS.
"""

from __future__ import annotations

import filecmp
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopdeck.repo.git import Git, listing, near


def unedited(git: Git, commit: str, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that are on disk exactly as a checkout of `commit` writes them."""
    if not paths:
        return []
    # Only a file with attributes can be converted, and most repositories have none.
    asked = git.run("check-attr", "-z", "--all", "--stdin", stdin=listing(paths)).stdout.split(b"\0")
    converted = sorted(set(map(os.fsdecode, asked[0:-1:3])))
    if not converted:
        return []
    with tempfile.TemporaryDirectory(prefix="loopdeck-unedited-") as name:
        folder = Path(name, "files")
        private = git.using(GIT_INDEX_FILE=str(Path(name, "index")))
        private.out("read-tree", commit)
        private.run("checkout-index", "--quiet", f"--prefix={folder}/", "-z", "--stdin", stdin=listing(converted))
        return [path for path in converted if _is_same(folder / path, git.cwd / path)]


def _is_same(first: Path, second: Path) -> bool:
    if not all(path.is_file() and not path.is_symlink() for path in (first, second)):
        return False
    return not (first.stat().st_mode ^ second.stat().st_mode) & 0o100 and filecmp.cmp(first, second, shallow=False)


def is_untouched(git: Git, commit: str) -> bool:
    """Stricter than `edited`, which overlooks what git converts away, such as line ends or what a filter strips."""
    return not git.names("diff-index", "-z", "--name-only", "--ignore-submodules=untracked", commit, "--")


def edited(git: Git, commit: str) -> list[str]:
    """The tracked files that really differ from `commit`."""
    listed = ("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=untracked")
    names = git.names("-c", "diff.autoRefreshIndex=true", *listed, commit, "--")
    same = set(unedited(git, commit, names))
    return [name for name in names if name not in same]


def falsely_changed(git: Git, at_least: Sequence[str] = ()) -> list[str]:
    """The unedited files among those that differ from the index, where that is as in HEAD."""
    names = unedited(git, "HEAD", git.names("diff-files", "-z", "--name-only", "--diff-filter=M", *near(at_least)))
    staged = set(git.names("diff-index", "-z", "--cached", "--name-only", "HEAD", "--")) if names else set()
    return [name for name in names if name not in staged]


@contextmanager
def set_aside(git: Git, before: str, after: str) -> Iterator[None]:
    """For a merge of the change between two commits. Git refuses to overwrite such a file, but writes a missing one."""
    touched = git.touched(before, after)
    in_the_way = sorted(set(falsely_changed(git, touched)) & set(touched))
    for name in in_the_way:
        (git.cwd / name).unlink()
    try:
        yield
    finally:
        for name in in_the_way:
            if not os.path.lexists(git.cwd / name):
                git.write("checkout-index", "--quiet", "--index", "--", name)


def stage_edits(git: Git) -> bool:
    """`git add --update`, but for the unedited files. False when that stages nothing."""
    before, left_out = git.out("write-tree"), [f":(top,literal,exclude){name}" for name in falsely_changed(git)]
    git.write("add", "--update", "--", *left_out).checked()
    return git.out("write-tree") != before
