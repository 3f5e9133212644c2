"""Renames that change only letter case. On a disk that ignores case, as a Mac's does, git does not notice them."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopdeck.repo.git import Git, listing


def is_ignored_in(checkout: Path) -> bool:
    return os.path.lexists(checkout / ".GIT")


def on_disk(git: Git) -> list[str]:
    """The names in the index, with each file's own name as its folder lists it.

    A folder's name is left as it is: git often keeps an old spelling on disk, which is then nobody's rename.
    """
    names, spelled = git.names("ls-files", "-z"), dict[tuple[str, str], str]()
    for folder in set(map(posixpath.dirname, names)):
        with suppress(OSError):
            spelled |= {(folder, name.lower()): posixpath.join(folder, name) for name in os.listdir(git.cwd / folder)}
    return [spelled.get((posixpath.dirname(name), posixpath.basename(name).lower()), name) for name in names]


def respell(git: Git, wanted: Iterable[str]) -> None:
    """Rename each entry of the index that `wanted` has in another letter case."""
    entries = [entry.split("\t", 1) for entry in git.names("ls-files", "-z", "--stage")]
    spelled = {name.lower(): name for name in wanted}
    # A repository from Linux may have both `Makefile` and `makefile`, of which this disk shows only one.
    alike = Counter(name.lower() for _, name in entries)
    changes = []
    for about, name in entries:
        if alike[name.lower()] == 1 and (new := spelled.get(name.lower(), name)) != name:
            changes += [f"0 {about.split()[1]}\t{name}", f"{about}\t{new}"]
    if changes:
        git.out("-c", "core.ignorecase=false", "update-index", "-z", "--index-info", stdin=listing(changes))
