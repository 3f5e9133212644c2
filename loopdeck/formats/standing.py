"""The Standing file: the owner's lasting grants, which count only while the file's digest matches the charter's."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from loopdeck.model.charter import Charter
from loopdeck.model.frozen import frozen
from loopdeck.text_file import FileFault, TextFile, file_name, split_lines, uncode, unfenced

NO_GRANTS = "No standing grants."
_ALLOW = re.compile(r"\s*(?:[-*+]\s+)?allow\s*:(.*)", re.I)
_PINNED = re.compile(r"(\S.*?)\s+sha256\s?=\s?([0-9a-fA-F]{64})")


@frozen
class StandingGrants:
    allow: tuple[str, ...] = ()
    problem: str = ""


def write_pinned(path: str, sha256: str) -> str:
    """A path with its digest. White space is escaped as in a URL, since the protocol allows none in a path."""
    return re.sub(r"\s", lambda found: quote(found[0]), path) + f" sha256={sha256}"


def parse_pinned(text: str) -> tuple[str, str] | None:
    found = _PINNED.fullmatch(" ".join(text.split()))
    return (found[1], found[2].lower()) if found else None


def read_pinned(path: str, sha256: str, beside: Path) -> TextFile:
    """Raises `FileFault` unless the file has this digest. A relative path starts at `beside`, or one folder up."""
    names = [os.path.expanduser(file_name(name)) for name in (path, unquote(path).replace("\0", ""))]
    places = [folder / name for name in names for folder in (beside, beside.parent)]
    document = TextFile.read(next(filter(os.path.isfile, places), places[0]))
    if hashlib.sha256(document.data).hexdigest() != sha256:
        raise FileFault("it has changed since the charter was written: its sha256 differs.")
    return document


def allowed_in(text: str) -> tuple[str, ...]:
    found = (_ALLOW.match(line) for _, line in unfenced(split_lines(text)))
    return tuple(dict.fromkeys(prefix for line in found if line and (prefix := uncode(line[1].strip()))))


def read_standing(charter: Charter) -> StandingGrants:
    if not charter.standing_path:
        return StandingGrants()
    try:
        text = read_pinned(charter.standing_path, charter.standing_sha256, Path(charter.path).parent).text
    except FileFault as fault:
        return StandingGrants(
            problem=f"{charter.standing_path}: {fault} It grants nothing. Run `loopdeck prepare` again."
        )
    return StandingGrants(allowed_in(text))


def with_allowed(text: str, prefixes: Sequence[str]) -> str:
    """`text` with exactly these `allow:` lines. The owner's other lines stay as they are."""
    lines = split_lines(text)
    dropped = {
        index
        for index, line in unfenced(lines)
        if line.strip() == NO_GRANTS or ((found := _ALLOW.match(line)) and uncode(found[1].strip()) not in prefixes)
    }
    added = [f"allow: {prefix}" for prefix in dict.fromkeys(prefixes) if prefix not in allowed_in(text)]
    kept = "\n".join(line for index, line in enumerate(lines) if index not in dropped).strip("\n")
    return ("\n".join(filter(None, (kept, *added))) or NO_GRANTS) + "\n"
