"""The owner settles the newest closeout's rulings and questions. This blocks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from loopdeck.board.reopening import reopen
from loopdeck.board.selection import only_task
from loopdeck.board.sources import task_source
from loopdeck.formats import layout, settled
from loopdeck.model.errors import Refusal
from loopdeck.model.morning import AnswerKind, CloseoutAnswer, CloseoutEntry, CloseoutReport
from loopdeck.text_file import one_line

KEEP = "keep"


def newest_report(root: Path) -> CloseoutReport:
    path = layout.newest_closeout(root)
    if path is None:
        raise Refusal(f"There is no closeout in {root / layout.FOLDER} yet. A loop writes one when it ends.")
    return settled.read_report(path)


def ratify(root: Path, report: CloseoutReport, entry_id: str) -> str:
    """Keep a ruling, or answer a question with its recommendation. Says what was done."""
    entry = _entry(report, entry_id)
    if entry.is_ruling:
        return _settle(root, report, entry, CloseoutAnswer(AnswerKind.RATIFIED, KEEP))
    if not entry.row.recommendation:
        raise Refusal(f"{entry.row.id} is a question with no recommendation. Answer it in your own words.")
    return _settle(root, report, entry, CloseoutAnswer(AnswerKind.ANSWERED, entry.row.recommendation))


def overrule(root: Path, report: CloseoutReport, entry_id: str, text: str) -> str:
    """Reopen a ruling, or answer a question, in the owner's words. Says what was done."""
    entry = _entry(report, entry_id)
    if not (text := one_line(text)):
        raise Refusal(f"{entry.row.id} needs your words: say what holds{' instead' if entry.is_ruling else ''}.")
    return _settle(
        root, report, entry, CloseoutAnswer(AnswerKind.REOPENED if entry.is_ruling else AnswerKind.ANSWERED, text)
    )


def retry(root: Path, report: CloseoutReport, task_id: str, grants: Sequence[str], note: str) -> str:
    """Put a parked task back to do. The next `prepare` takes the grants into its form. Says what was done."""
    board = task_source(root).read()
    task = only_task(board, task_id)
    if task.done:
        raise Refusal(f"{task.id} has been finished since.")
    for grant in grants:
        if (task.id, grant) not in report.allowed:
            settled.record(Path(report.path), task.id, settled.ALLOWED, grant)
    words = (
        f"Retried by the owner after loop{report.closeout.number}.",
        *(f"Allowed: {each}." for each in grants),
        note,
    )
    said = reopen(root, board, task, " ".join(filter(None, words)))
    return " ".join(filter(None, (said, _too_late(root, report) if grants else "")))


def _entry(report: CloseoutReport, entry_id: str) -> CloseoutEntry:
    for entry in report.entries:
        if entry.row.id.casefold() == entry_id.strip().casefold():
            return entry
    there = ", ".join(entry.row.id for entry in report.entries) or "none"
    raise Refusal(f"loop{report.closeout.number} has no ruling or question {one_line(entry_id)}. It has: {there}.")


def _settle(root: Path, report: CloseoutReport, entry: CloseoutEntry, settlement: CloseoutAnswer) -> str:
    said = [f"{entry.row.id} is {settlement.word}."]
    if settlement != entry.settled:
        # The board first: if it refuses, the entry is still open to be settled again.
        said.append(_move_task(root, report, entry, settlement))
        settled.record(Path(report.path), entry.row.id, settlement.word, settlement.text)
    return " ".join(filter(None, (*said, _too_late(root, report))))


def _too_late(root: Path, report: CloseoutReport) -> str:
    charter = layout.newest_charter(root)
    if charter and (layout.number_in(charter.name) or 0) > report.closeout.number:
        return f"{charter.name} was written before this, and does not have it. The next `prepare` does."
    return ""


def _move_task(root: Path, report: CloseoutReport, entry: CloseoutEntry, settlement: CloseoutAnswer) -> str:
    row = entry.row
    board = task_source(root).read() if row.task and task_source(root).exists() else None
    task = board.find(row.task) if board else None
    if board is None or task is None:
        return f"{row.task} is not on the board." if row.task and settlement.word is not AnswerKind.RATIFIED else ""
    if settlement.word is AnswerKind.RATIFIED:
        undone = entry.settled and entry.settled.word is AnswerKind.REOPENED and not task.done
        return f"{task.id} stays open on the board; mark it Done there." if undone else ""
    if settlement.word is AnswerKind.ANSWERED and task.done:
        return ""
    note = f"{row.id} of loop{report.closeout.number} is {settlement.word}: {row.text} Owner: {settlement.text}"
    return reopen(root, board, task, note)
