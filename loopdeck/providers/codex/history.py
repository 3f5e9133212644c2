"""Reads the turn's state from the rows above the input box. Each block starts with a mark in column 0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from loopdeck.model.frozen import frozen
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.providers.common.rows import without_faint

HEADER = ">_ OpenAI Codex"

_MARKS = "•◦■›▸▾✔✗⚠?↪─╭│╰"
_QUEUE = re.compile(r"• (?:Queued follow-up|Messages to be submitted)")
_TIMER = re.compile(r"\((?:\d+[hm] )*\d+s(?: •|\)| ?…)")
_FINISHED = re.compile(r"(?:[▸▾─ ] )Worked for ")
_BACKGROUND = re.compile(r"  \d+ background terminals? running")
_NOTICE = re.compile(r" +(?:⚠ .*|(?:New activity · )?↓ .*)$")
_PENDING = re.compile(r"  \? (\d+) questions?")
_INTERRUPTED = re.compile(r"(?:Conversation|Model) interrupted")
_LIMIT = re.compile(r"hit your [\w -]*limit|usage limit|quota exceeded|out of credits|spend cap", re.I)
_SIGNED_OUT = re.compile(r"status 401|access token|refresh token|sign in again|not logged in", re.I)


@frozen
class HistoryBlock:
    row: int
    lines: tuple[str, ...]

    @property
    def head(self) -> str:
        return self.lines[0]


def blocks(rows: Sequence[str]) -> Iterator[HistoryBlock]:
    """The blocks, newest first. Rows at the top whose mark has scrolled off form the last block."""
    end = len(rows)
    for index in reversed(range(end)):
        row = rows[index]
        # Errors wrap to column 0, so a row without a mark starts a block only after a blank row.
        if index == 0 or (row[:1].strip() and (row[0] in _MARKS or not rows[index - 1])):
            lines = [row, *(line for line in rows[index + 1 : end] if not _NOTICE.match(line))]
            while len(lines) > 1 and not lines[-1]:
                lines.pop()
            yield HistoryBlock(index, tuple(lines))
            end = index


@frozen
class History:
    spinner: bool = False
    cut_row: bool = False
    """The newest row is cut off at the edge, which happens only to a status row."""
    finished: bool = False
    failure: str = ""
    background: bool = False
    questions: int = 0
    scrolled: bool = False


def read(snapshot: Snapshot, rows: Sequence[str]) -> History:
    above = [row for row in rows[-3:] if row]
    background = any(map(_BACKGROUND.match, above))
    scrolled = bool(above) and bool(_NOTICE.match(above[-1])) and "↓" in above[-1]
    questions, newest = 0, None
    older = blocks(rows)
    for block in older:
        if _QUEUE.match(block.head):
            questions += sum(int(found[1]) for found in map(_PENDING.match, block.lines) if found)
        elif not block.head.startswith("⚠") or any(map(_FINISHED.match, block.lines)):
            newest = block
            break
    if newest is None:
        return History(background=background, questions=questions, scrolled=scrolled)
    closed = any(map(_FINISHED.match, newest.lines))
    no_turn_yet = not newest.head[:1].strip() and any(HEADER in line for line in newest.lines)
    finished = closed or no_turn_yet or newest.head.startswith("■") or _after_folded_work(older)
    alone = all(newest.lines) and newest.head[:1] not in " ›■"
    timed = alone and _has_timer(snapshot, newest, finished)
    cut_row = alone and not finished and newest.head.endswith("…") and len(newest.head) >= snapshot.cols - 2
    failure = "" if closed or scrolled else _failure(newest)
    spinner = timed or (alone and newest.head.startswith("◦"))
    return History(spinner, cut_row, finished and not scrolled, failure, background, questions, scrolled)


def _after_folded_work(older: Iterator[HistoryBlock]) -> bool:
    """Whether `▸ Worked for…` comes just before the newest reply, which marks the end of a turn with tool calls."""
    for block in older:
        if block.head[:1] in "›↪•":
            return False
        if block.head[:1] in "▸▾":
            return bool(_FINISHED.match(block.head))
    return False


def _has_timer(snapshot: Snapshot, block: HistoryBlock, finished: bool) -> bool:
    if not _TIMER.search(block.head):
        return False
    if snapshot.spans is None:
        return not finished and ("interrupt" in block.head or block.head.endswith("…"))
    # Only a dim timer counts, since a reply could contain the same words.
    return not _TIMER.search(without_faint(snapshot, block.row))


def _failure(block: HistoryBlock) -> str:
    if not block.head.startswith("■") or _INTERRUPTED.match(block.head, 2):
        return ""
    text = ""
    for line in (block.head[1:], *block.lines[1:]):
        if not line:
            break
        # Codex wraps a URL after a slash, so join those lines without a space.
        text += line.strip() if text.endswith("/") or not text else " " + line.strip()
    return text


def last_failure(rows: Sequence[str]) -> str:
    """The error of the newest turn, also when other notices have followed it."""
    for block in blocks(rows):
        if (text := _failure(block)) or block.head.startswith("›"):
            return text
    return ""


def state_of(failure: str) -> State:
    if _LIMIT.search(failure):
        return State.LIMITED
    return State.SIGNIN if _SIGNED_OUT.search(failure) else State.ERROR
