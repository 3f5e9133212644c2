"""What is wrong with the files that a change adds or edits, as git has stored them."""

from __future__ import annotations

import hashlib
import io
import os
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from loopdeck.landing.concerns import Concern
from loopdeck.model.frozen import frozen
from loopdeck.repo.admission import secrets
from loopdeck.repo.admission.litter import is_test_data
from loopdeck.repo.admission.unseen import size, submodule_paths
from loopdeck.repo.git import Git
from loopdeck.repo.ignored import included
from loopdeck.repo.trees import GITLINK, listing_of
from loopdeck.repo.weakened import TEST_PATH

MAX_BYTES = 20_000_000
LINK = "120000"
_MAX_LINK_STEPS = 40
_FILES_AT_ONCE = 16


@frozen
class StoredFile:
    path: str
    mode: str
    blob: str
    is_new: bool


def stored_files(git: Git, *command: str) -> list[StoredFile]:
    """What a `diff-tree` or a `log` adds or edits."""
    fields = git.names(
        command[0], "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=d", *command[1:], "--"
    )
    rows = ((about.split(), path) for about, path in zip(fields[::2], fields[1::2], strict=True))
    return list(dict.fromkeys(StoredFile(path, about[1], about[3], about[4] == "A") for about, path in rows))


def too_large(git: Git, base: str, path: str, size_bytes: int) -> Concern | None:
    """A file that is very large in the base already may stay about as large."""
    if size_bytes <= MAX_BYTES:
        return None
    before = int(git.run("cat-file", "-s", f"{base}:{path}").text or 0)
    if before > MAX_BYTES and size_bytes < 2 * before:
        return None
    return Concern(path, f"a very large file, of {size_bytes / 1e6:,.0f} MB", str(size_bytes))


@dataclass
class Contents:
    git: Git
    """In the owner's checkout."""
    inside: Git
    base: str
    tree: str

    def concerns(self, files: list[StoredFile]) -> Iterator[Concern]:
        small = []
        sizes = self._cat("--batch-check=%(objectsize)", files).splitlines()
        for file, size_bytes in zip(files, sizes, strict=True):
            found = None
            if file.mode == GITLINK:
                found = self._submodule(file)
            elif file.mode == LINK:
                found = self._link(file)
            elif int(size_bytes) > MAX_BYTES:
                found = too_large(self.git, self.base, file.path, int(size_bytes))
            else:
                small.append(file)
            if found:
                yield found
        for start in range(0, len(small), _FILES_AT_ONCE):
            some = small[start : start + _FILES_AT_ONCE]
            stream = io.BytesIO(self._cat("--batch=%(objectsize)", some))
            for file in some:
                text = stream.read(int(stream.readline()) + 1)[:-1].decode(errors="replace")
                if found := self._secret(file, text):
                    yield found

    def _cat(self, flag: str, files: list[StoredFile]) -> bytes:
        asked = "".join(f"{file.blob}\n" for file in files).encode()
        return self.git.run("cat-file", flag, stdin=asked).checked().stdout if files else b""

    def _submodule(self, file: StoredFile) -> Concern | None:
        if file.path not in submodule_paths(self.git, "--blob", f"{self.tree}:.gitmodules"):
            return nested_repository(file.path)
        for folder in (self.inside.cwd / file.path, self.git.cwd / file.path):
            is_there = (folder / ".git").exists()
            if is_there and self.git.at(folder).run("for-each-ref", "--contains", file.blob, "refs/remotes").text:
                return None
        return Concern(
            file.path, f"a submodule at commit {file.blob[:10]}, which its remote is not known to have", file.blob
        )

    def _link(self, file: StoredFile) -> Concern | None:
        target = self.git.out("cat-file", "blob", file.blob)
        # Followed a name at a time, since `..` after another link starts from where that one leads.
        place, ahead, steps = file.path.split("/")[:-1], target.split("/"), 0
        leaves = posixpath.isabs(target)
        while ahead and not leaves and steps < _MAX_LINK_STEPS:
            name = ahead.pop(0)
            if name == "..":
                leaves, place = not place, place[:-1]
            elif listing_of(self.git, self.tree).get(path := "/".join((*place, name)), "").startswith(LINK):
                further = self.git.out("cat-file", "blob", f"{self.tree}:{path}")
                leaves, ahead, steps = posixpath.isabs(further), [*further.split("/"), *ahead], steps + 1
            elif name not in ("", "."):
                place.append(name)
        return Concern(file.path, "a link that leaves the repository", file.blob) if leaves or ".git" in place else None

    def _secret(self, file: StoredFile, text: str) -> Concern | None:
        if not text.strip() or secrets.is_encrypted(text):
            return None
        if file.is_new and secrets.has_secret_name(file.path) and not is_test_data(file.path):
            return Concern(file.path, "a likely secret, by its name", file.blob)
        # Tests are full of made-up tokens, which no pattern can tell from real ones.
        is_test = TEST_PATH.search(file.path)
        found = {value: kind for kind, value in (secrets.private_keys(text) if is_test else secrets.find(text))}
        found |= {value: "one of the owner's own" for value in self._owners_values if value in text}
        if not (new := sorted(found.keys() - self._in_base(found), key=text.find)):
            return None
        number = text.count("\n", 0, text.find(new[0])) + 1
        version = hashlib.sha256("\n".join(new).encode()).hexdigest()[:16]
        return Concern(file.path, f"a file with a likely secret in line {number} ({found[new[0]]})", version)

    def _in_base(self, values: Collection[str]) -> set[str]:
        if not values:
            return set()
        # Through standard input, since anyone can read a command line.
        search = ("grep", "--no-color", "--text", "-h", "-o", "-F", "-f", "-", self.base, "--")
        found = self.git.run(*search, stdin=os.fsencode("\n".join(values))).text
        return {value for value in values if value in found}

    @cached_property
    def _owners_values(self) -> set[str]:
        paths = (self.git.cwd / name for name in included(self.git.cwd))
        texts = (path.read_text(errors="replace") for path in paths if path.is_file() and size(path) < 100_000)
        return secrets.owners_values(self.git.environment, texts)


def nested_repository(path: str) -> Concern:
    return Concern(path, "a git repository of its own, whose files would not land", can_land=False)
