"""A repository's commits as numbered changes, and how one change is made on whatever tree it meets."""

import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from pathlib import Path

CHANGELOG = re.compile(r"(?i)(?:^|/)(?:changes|changelog|history|news)(?:\.\w+)?$")
BOARD = ("backlog", ".backlog", "backlog.config.yml")
"""The repository's own board, if it has one, gives way to the replay's."""
_NO_FILE = "000000"
_MAX_TEXT = 200_000


@dataclass(frozen=True)
class Blob:
    """A version of a file that the CLIs' edit tools cannot write, such as a picture, a link or an executable."""

    mode: str
    id: str

    def command(self, path):
        entry = shlex.quote(f"{self.mode},{self.id},{path}")
        return f"git update-index --add --replace --cacheinfo {entry} && git checkout-index -f -- {shlex.quote(path)}"


@dataclass(frozen=True)
class Change:
    number: int
    title: str
    body: str
    files: dict
    """Each path's version before and after: its text, a `Blob`, or None where there is no such file."""


def git(where, *args):
    done = subprocess.run(["git", "-C", where, *map(str, args)], capture_output=True, check=True)
    return done.stdout.decode(errors="surrogateescape")


def commits(repo, wanted):
    """The starting point, then each step of the first-parent line, so that a merged branch is one change."""
    span = [f"-{int(wanted) + 1}", "HEAD"] if wanted.isdecimal() else [wanted]
    lines = git(repo, "rev-list", "--first-parent", "--parents", "--reverse", *span, "--").splitlines()
    line = [each.split()[0] for each in lines]
    return line if wanted.isdecimal() or not lines else [*lines[0].split()[1:2], *line]


def differences(repo, old, new):
    outside_board = (f":(top,exclude){name}" for name in BOARD)
    fields = git(repo, "diff-tree", "-r", "-z", "--no-renames", old, new, "--", *outside_board).split("\0")
    for head, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = head[1:].split()
        yield (
            path,
            [None if mode == _NO_FILE else Blob(mode, id) for mode, id in ((old_mode, old_id), (new_mode, new_id))],
        )


@cache
def text_of(repo, blob):
    """None unless it is plain text."""
    text = git(repo, "cat-file", "blob", blob.id) if blob.mode == "100644" else ""
    is_plain = text.endswith("\n") and len(text) < _MAX_TEXT and not re.search("[\0\r\ufeff\udc80-\udcff]", text)
    return text if is_plain else None


def changes(repo, line):
    steps = {new: dict(differences(repo, old, new)) for old, new in pairwise(line)}
    versions = [(path, blob) for files in steps.values() for path, blobs in files.items() for blob in blobs if blob]
    opaque = {path for path, blob in versions if text_of(repo, blob) is None}
    found = []
    for commit, files in steps.items():
        title, _, body = git(repo, "log", "-1", "--format=%B", commit).encode(errors="replace").decode().partition("\n")
        for path in files.keys() - opaque:
            files[path] = [blob and text_of(repo, blob) for blob in files[path]]
        if files:
            found.append(Change(len(found) + 1, title.strip() or commit[:10], body.strip(), files))
    return found


@cache
def apply(path, before, after, current):
    """`current` with the step from `before` to `after` made in it, and whether that step fitted."""
    if current in (before, after):
        return after, True
    if not all(isinstance(each, str) for each in (before, after, current)):
        return after, False
    if CHANGELOG.search(path):
        return _by_lines(before, after, current)
    with tempfile.TemporaryDirectory() as folder:
        sides = [Path(folder, name) for name in ("current", "before", "after")]
        for side, text in zip(sides, (current, before, after), strict=True):
            side.write_bytes(text.encode())
        merged = subprocess.run(["git", "merge-file", "-p", *sides], capture_output=True, check=False)
    return (_by_lines(before, after, current)[0], False) if merged.returncode else (merged.stdout.decode(), True)


def _by_lines(before, after, current):
    """Keeps both sides: new lines follow the nearest earlier line that is there. A missing old line is a misfit."""
    old, new, lines = (text.splitlines(keepends=True) for text in (before, after, current))
    blocks = SequenceMatcher(None, old, lines, autojunk=False).get_matching_blocks()
    place = {a + n: b + n for a, b, size in blocks for n in range(size)}
    taken = set(place.values())
    moved = {line: n for n, line in enumerate(lines) if n not in taken and line.strip()}
    place |= {n: moved.pop(line) for n, line in enumerate(old) if n not in place and line in moved}
    kept, added, fits = list(lines), [""] * (len(lines) + 1), True
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        text = "".join(new[new_start:new_end])
        if tag == "equal" or (text.strip() and current.count(text) >= after.count(text) > before.count(text)):
            continue
        for n in range(start, end):
            if n in place:
                kept[place[n]] = ""
            elif old[n].strip():
                fits = False
        added[next((place[n] + 1 for n in reversed(range(end)) if n in place), 0)] += text
    return "".join(first + line for first, line in zip(added, [*kept, ""], strict=True)), fits


def wrong_files(repo, real, replayed):
    """Where the two commits differ, but for the order of a changelog's lines."""

    def lines(blob):
        return blob and sorted(filter(str.strip, git(repo, "cat-file", "blob", blob.id).splitlines()))

    found = differences(repo, real, replayed)
    return [path for path, (one, other) in found if not (CHANGELOG.search(path) and lines(one) == lines(other))]
