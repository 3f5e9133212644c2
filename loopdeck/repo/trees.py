"""The files of a commit. A listing is made from the last one and the difference, which is small in any repository."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from loopdeck.repo.git import Git
from loopdeck.repo.refs import OBJECT_ID

GITLINK = "160000"
Listing = Mapping[str, str]
"""By path: the mode, a space and the object."""
_KEPT = 4


@lru_cache(maxsize=2)
def _recent(repository: Path) -> list[tuple[str, Listing]]:
    return []


def listing_of(git: Git, revision: str) -> Listing:
    """Of a commit or a tree."""
    name = revision if OBJECT_ID.fullmatch(revision) else git.tree(revision)
    recent = _recent(git.common_dir)
    # A copy, since other threads change the list.
    known = dict(recent[:])
    found = known.pop(name, None)
    if found is None and known:
        found = _from_other(git, *next(reversed(known.items())), name)
    if found is None:
        rows = (row.split(maxsplit=2) for row in git.names("ls-tree", "-r", "-z", name))
        found = {rest.partition("\t")[2]: f"{mode} {rest[: len(name)]}" for mode, _, rest in rows}
    recent[:] = [*known.items(), (name, found)][-_KEPT:]
    return found


def _from_other(git: Git, other: str, listing: Listing, name: str) -> Listing | None:
    """None if git no longer has the other."""
    result = git.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", other, name, "--")
    if result.code:
        return None
    fields, found = os.fsdecode(result.stdout).split("\0")[:-1], dict(listing)
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, blob, status = about.split()
        if status == "D":
            del found[path]
        else:
            found[path] = f"{mode} {blob}"
    return found
