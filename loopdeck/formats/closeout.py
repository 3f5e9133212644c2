"""The closeout: the one page that the owner reads in the morning, and the next loop starts from."""

from __future__ import annotations

import re
import stat
from pathlib import Path

from loopdeck.formats.layout import number_in
from loopdeck.formats.names import SEPARATOR, cell, named, split_named
from loopdeck.formats.rundir import bullets, entries_in, parse_question_entry, question_line
from loopdeck.model.runfiles import Closeout, LandedRow, ParkedRow
from loopdeck.text_file import FileFault, TextFile, code, one_line, read_document, uncode, unfenced

SECTIONS = ("## Landed", "## Parked", "## For ratification", "## Notes")
UNDONE = "Did not happen"
_TITLE = re.compile(r"# Closeout: (\S+) loop(\d{1,9}) · Charter: ([0-9a-f]{64})")
_REASON = re.compile(r"\b(owner|authority|dependency|defect|evidence-later|budget)\b", re.I)
_DENIED = "Denied: "


def render_closeout(closeout: Closeout) -> str:
    contents = (
        [SEPARATOR.join(filter(None, (named(row.task, row.title), row.sha))) for row in closeout.landed],
        [_parked_line(row) for row in closeout.parked],
        [question_line(row) for row in closeout.ratify],
        [*map(one_line, closeout.notes), *(_DENIED + code(one_line(text)) for text in dict.fromkeys(closeout.denied))],
    )
    repo = "-".join(closeout.repo.split())
    lines = [f"# Closeout: {repo} loop{closeout.number} · Charter: {closeout.charter_sha256}"]
    if closeout.undone:
        lines += ["", f"## {UNDONE}", *bullets(map(one_line, closeout.undone))]
    for heading, texts in zip(SECTIONS, contents, strict=True):
        lines += ["", heading, *bullets(texts)]
    return "\n".join(lines) + "\n"


def _parked_line(row: ParkedRow) -> str:
    cells = (named(row.task, row.title), row.reason, row.blocker, row.resume and f"resume: {row.resume}")
    return SEPARATOR.join(filter(None, map(cell, cells)))


def read_closeout(path: Path) -> Closeout:
    document = read_document(path)
    title = re.search(r"(?i)# closeout: (\S+) loop(\d{1,9})(?:.{1,20}?([0-9a-f]{64}))?", document.text)
    entries = list(entries_in(document.text))

    def under(heading: str) -> list[str]:
        return [entry for name, entry in entries if name.startswith(heading)]

    def tasks(heading: str) -> list[tuple[str, str, str]]:
        # Count only entries that start with an id, not prose that mentions one.
        return [found[1:] for entry in under(heading) if (found := split_named(entry)) and not found[0].strip("*_` ")]

    return Closeout(
        repo=title[1] if title else "",
        number=int(title[2]) if title else number_in(path.name) or 0,
        charter_sha256=(title[3] or "") if title else "",
        landed=tuple(
            LandedRow(task, name, "".join(re.findall(r"\b[0-9a-f]{7,64}\b", rest)[:1]))
            for task, name, rest in tasks("landed")
        ),
        parked=tuple(_parked(*found) for found in tasks("parked")),
        ratify=tuple(
            parse_question_entry(entry, f"R{number}") for number, entry in enumerate(under("for ratification"), 1)
        ),
        notes=tuple(entry for entry in under("notes") if not entry.startswith(_DENIED)),
        denied=tuple(uncode(entry.removeprefix(_DENIED)) for entry in under("notes") if entry.startswith(_DENIED)),
        undone=tuple(under(UNDONE.lower())),
    )


def _parked(task: str, title: str, rest: str) -> ParkedRow:
    ours = rest.partition(f"{SEPARATOR}resume: ")
    said, *resume = (ours[0], ours[2]) if ours[1] else re.split(r"(?i)\bresumes?\b:?", rest, maxsplit=1)
    said = said.strip(" ·,;:–—-")
    reason = _REASON.search(said)
    blocker = said[reason.end() :] if reason and not said[: reason.start()].strip("*_`( ") else said
    return ParkedRow(
        task, title, reason[1].lower() if reason else "", blocker.lstrip(" ·,;:*`)–—-"), "".join(resume).strip()
    )


def is_closeout(path: Path, number: int, *, since: float = 0) -> bool:
    """Whether this file is a complete closeout of that loop, which is how the protocol knows that a loop has closed."""
    try:
        found = path.lstat()
        lines = TextFile.read(path).lines()
    except (OSError, FileFault):
        return False
    title = _TITLE.fullmatch(lines[0])
    written = stat.S_ISREG(found.st_mode) and found.st_mtime >= since
    return written and bool(title and int(title[2]) == number) and {line for _, line in unfenced(lines)} >= {*SECTIONS}
