"""The owner's answers to a closeout's rulings and questions, kept under codex/ so that they sync with the closeout."""

from __future__ import annotations

import re
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import number_in
from loopdeck.formats.names import SEPARATOR
from loopdeck.model.morning import AnswerKind, CloseoutAnswer, CloseoutEntry, CloseoutReport
from loopdeck.text_file import one_line, read_document

_LINE = re.compile(rf"- (\S+){SEPARATOR}({'|'.join(AnswerKind)}){SEPARATOR}(.+)")
ALLOWED = "allowed"
_GRANT = re.compile(rf"- (\S+){SEPARATOR}{ALLOWED}{SEPARATOR}(.+)")


def _file(closeout: Path) -> Path:
    return closeout.parent / f"loop{number_in(closeout.name)}" / "SETTLED.md"


def read_report(path: Path) -> CloseoutReport:
    closeout, file = read_closeout(path), _file(path)
    lines = read_document(file).lines() if file.exists() else []
    settled = {
        found[1]: CloseoutAnswer(AnswerKind(found[2]), found[3]) for line in lines if (found := _LINE.fullmatch(line))
    }
    entries = tuple(CloseoutEntry(row, settled.get(row.id)) for row in closeout.ratify)
    allowed = dict.fromkeys((found[1], found[2]) for line in lines if (found := _GRANT.fullmatch(line)))
    return CloseoutReport(str(path), closeout, entries, tuple(allowed))


def record(closeout: Path, entry_id: str, word: str, text: str) -> None:
    """Append an answer or a grant. The newest answer for an entry is the one that counts."""
    file = _file(closeout)
    before = read_document(file).text.rstrip("\n") if file.exists() else f"# Settled: {closeout.name}"
    write_atomic(file, f"{before}\n- {SEPARATOR.join((entry_id, word, one_line(text)))}\n")
