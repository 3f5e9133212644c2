"""Reads refs from git's files. A loop asks for dozens of them for each task, and starting git costs far more."""

from __future__ import annotations

import os
import re
from pathlib import Path

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PLAIN_REF = re.compile(r"refs/(heads|loopdeck)(/[\w-]+(\.[0-9]+)*)+", re.ASCII)
_MAX_PACKED_BYTES = 200_000


def read(own_dir: Path, common_dir: Path, name: str) -> str | None:
    """The object that HEAD or a full ref names; empty if there is no such ref. None when git has to be asked."""
    try:
        if name == "HEAD":
            name = head(own_dir)
            if OBJECT_ID.fullmatch(name):
                return name
        if not _PLAIN_REF.fullmatch(name):
            return None
        try:
            found = _line(common_dir / name)
        except FileNotFoundError:
            # In this order, because git packs a ref before it deletes its file.
            return _packed(common_dir, name)
        return found if OBJECT_ID.fullmatch(found) else None
    except OSError:
        return None


def head(own_dir: Path) -> str:
    """A commit, or a branch's full ref. With a reftable, it is a name that no branch can have."""
    return _line(own_dir / "HEAD").removeprefix("ref: ")


def _packed(common_dir: Path, name: str) -> str | None:
    packed = common_dir / "packed-refs"
    if not packed.exists():
        return None if (common_dir / "reftable").exists() else ""
    if packed.stat().st_size > _MAX_PACKED_BYTES:
        return None
    before, found, _ = packed.read_bytes().partition(f" {name}\n".encode())
    return before.rpartition(b"\n")[2].decode(errors="replace") if found else ""


def _line(path: Path) -> str:
    # Not `read_text`, which makes twice the system calls, and after each a thread waits for the interpreter.
    file = os.open(path, os.O_RDONLY)
    try:
        return os.fsdecode(os.read(file, 4096)).strip()
    finally:
        os.close(file)
