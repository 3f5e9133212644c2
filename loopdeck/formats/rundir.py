"""Reads and writes QUEUE.md, LANES.md, DECISIONS.md, QUESTIONS.md and BATCH<k>.md.

loopdeck writes one row per line. A model as root writes free Markdown, so the readers accept lists, tables and
headings.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from loopdeck.formats.names import (
    SEPARATOR,
    TASK_ID,
    TIME,
    cell,
    named,
    read_time,
    row_text,
    split_named,
    table_cells,
    write_time,
)
from loopdeck.model.runfiles import DecisionRow, LaneRow, QuestionRow, QueueFile, TaskRow
from loopdeck.text_file import split_lines, unfenced

_RATIFY = "for ratification"
_HEADING = re.compile(r"\s{0,3}(#{1,6})\s+(.*)")
_OWN_ID = re.compile(r"[*_`\[]{0,2}([A-Z]{1,2}-?\d{1,6})(?![\w-])[*_`\]]{0,2}[\s:.)·–—-]*")
_ADVICE = re.compile(r"[*_]{0,2}\b(?:recommendation|recommended|recommend|rec)[*_]{0,2}:[*_]{0,2}", re.I)
_SETTLED = ("answered", "closed", "resolved", "done", "finished", "landed")


def _line(*cells: str) -> str:
    return SEPARATOR.join(filter(None, map(cell, cells)))


def _row(row: TaskRow) -> str:
    return _line(named(row.task, row.title), *row.details)


def bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {text}" for text in texts] or ["- none"]


def _page(title: str, lines: Iterable[str]) -> str:
    return "\n".join([f"# {title}", *lines]) + "\n"


def render_queue(label: str, queue: QueueFile) -> str:
    sections = {"Ready": queue.ready, "Hold": queue.hold, "Landing": queue.landing}
    lines = [line for name, rows in sections.items() for line in ("", f"## {name}", *bullets(map(_row, rows)))]
    return _page(f"Queue: {label}", lines)


def render_lanes(label: str, rows: Sequence[LaneRow]) -> str:
    lines = (_line(row.lane, named(row.task, row.title), row.agent, row.worktree) for row in rows)
    return _page(f"Lanes: {label}", bullets(lines))


def render_decisions(label: str, rows: Sequence[DecisionRow]) -> str:
    def line(row: DecisionRow) -> str:
        at = "" if row.at is None else write_time(row.at)
        return _line(row.id, at, row.kind, named(row.task, row.title), row.text, _RATIFY if row.ratify else "")

    return _page(f"Decisions: {label}", bullets(map(line, rows)))


def question_line(row: QuestionRow) -> str:
    advice = row.recommendation and f"Recommendation: {row.recommendation}"
    return _line(row.id, named(row.task, row.title), row.text, advice)


def render_questions(label: str, rows: Sequence[QuestionRow]) -> str:
    return _page(f"Questions: {label}", bullets(map(question_line, rows)))


def render_batch(label: str, number: int, rows: Sequence[TaskRow]) -> str:
    return _page(f"Batch {number}: {label}", (f"{place}. {_row(row)}" for place, row in enumerate(rows, 1)))


def rows_in(text: str) -> Iterator[tuple[int, str, str]]:
    """Each list item and table row: its line number, the lower-case `## ` heading above it, and its text."""
    heading = ""
    for index, line in unfenced(split_lines(text)):
        if (found := _HEADING.match(line)) and len(found[1]) == 2:
            heading = found[2].strip("*_ ").lower()
        elif row := row_text(line):
            yield index + 1, heading, row


def entries_in(text: str) -> Iterator[tuple[str, str]]:
    """Like `rows_in`, for entries that may span lines or open with a heading of their own, such as `### Q1`."""
    lines = [line for _, line in unfenced(split_lines(text))]
    entries: list[tuple[str, list[str]]] = []
    heading, is_open, headed = "", False, False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        title, row = _HEADING.match(line), row_text(line)
        if title and not _OWN_ID.match(title[2]):
            heading = title[2].strip("*_ ").lower() if len(title[1]) == 2 else heading
            is_open = headed = False
        elif not line.strip() or [] in (table_cells(line), table_cells(following)):
            continue
        elif title or (not headed and not line.startswith(("  ", "\t")) and (row or _OWN_ID.match(line))):
            entries.append((heading, [title[2] if title else row or line]))
            is_open, headed = True, bool(title)
        elif is_open:
            entries[-1][1].append(row or line.strip())
        elif row:
            entries.append((heading, [row]))
    for heading, parts in entries:
        if (entry := " ".join(parts).strip()).lower().strip("_*.()") not in ("none", ""):
            yield heading, entry


def _cells(text: str) -> list[str]:
    return [part for piece in text.split("·") if (part := piece.strip().lstrip(":,–—- "))]


def _task_row(text: str) -> TaskRow | None:
    found = split_named(text)
    return TaskRow(found[1], found[2], tuple(_cells(found[3]))) if found else None


def queue_rows(text: str) -> Iterator[tuple[int, str, TaskRow]]:
    """Each task's line number, its list (`ready`, `hold`, `landing` or none), and its row."""
    headings = (_HEADING.match(line) for _, line in unfenced(split_lines(text)))
    has_ready = any(
        found and found[1] == "##" and found[2].lower().strip("*_").startswith("ready") for found in headings
    )
    for number, heading, line in rows_in(text):
        if not (row := _task_row(line)):
            continue
        if heading.startswith(("hold", "held", "park", "blocked")):
            yield number, "hold", row
        elif heading.startswith("landing"):
            yield number, "landing", row
        elif heading.startswith("ready") or not (has_ready or heading.startswith(("landed", "done"))):
            yield number, "ready", row


def rows_under(text: str, headings: tuple[str, ...]) -> list[TaskRow]:
    """The tasks under the `## ` headings that start with one of these lower-case words."""
    return [row for _, heading, line in rows_in(text) if heading.startswith(headings) and (row := _task_row(line))]


def parse_queue(text: str) -> QueueFile:
    rows = list(queue_rows(text))
    return QueueFile(*(tuple(row for _, kind, row in rows if kind == name) for name in ("ready", "hold", "landing")))


def parse_lanes(text: str) -> tuple[LaneRow, ...]:
    lanes = []
    for _, line in unfenced(split_lines(text)):
        entry = row_text(line) or line.strip("# ")
        if line.startswith("# ") or not (found := split_named(entry)):
            continue
        before, task, title, rest = found
        cells = [part.strip(" `") for part in re.split(r"[·|,]|\s[–—-]\s", rest) if part.strip(" `:")]
        names = [word for word in re.findall(r"[\w.-]*\w", before) if word.lower() not in ("lane", "task")]
        name = names[0] if names else next(iter(re.findall(r"\b[a-z]{1,3}\d+\b", rest)), "")
        path = re.search(r"(?:^|[\s`])((?:~|\.{1,2})?/[^·|`,]+)", rest)
        if name and (row_text(line) or len(names) == 1):
            agent = next((part for part in cells if "/" not in part and part != name), "")
            lanes.append(LaneRow(name, task, title, agent, path[1].strip() if path else ""))
    return tuple(lanes)


def _identified(entry: str, letters: str) -> tuple[str, str]:
    found = _OWN_ID.match(entry)
    # `D-1` is a decision, but `AB-1` is a task.
    if found and ("-" not in found[1] or found[1].partition("-")[0] in tuple(letters)):
        return found[1], entry[found.end() :]
    return "", entry


def _about(text: str) -> tuple[str, str, str]:
    """The task that a text is about, its title, and the text with a leading task name removed."""
    if not (found := split_named(text)):
        return "", "", text
    before, task, title, rest = found
    return task, title, text if before.strip("*_`( ") else rest.lstrip("·:,)–—- ")


def parse_question_entry(entry: str, fallback_id: str) -> QuestionRow:
    own_id, entry = _identified(entry, "QD")
    text, *advice = _ADVICE.split(entry, maxsplit=1)
    task, title, text = _about(text)
    return QuestionRow(own_id or fallback_id, text.strip(" ·"), task, title, "".join(advice).strip())


def parse_questions(text: str) -> tuple[QuestionRow, ...]:
    """The questions that are still open."""
    return tuple(
        parse_question_entry(entry, f"Q{number}")
        for number, (heading, entry) in enumerate(entries_in(text), 1)
        if not heading.startswith(_SETTLED) and not re.search(r"^~~|[(\[](?i:answered|resolved)|ANSWERED", entry)
    )


def parse_decisions(text: str) -> tuple[DecisionRow, ...]:
    rows = []
    for number, (_, entry) in enumerate(entries_in(text), 1):
        own_id, rest = _identified(entry, "D")
        cells = [part for part in _cells(rest) if part.lower() != _RATIFY]
        at = read_time(cells.pop(0)) if cells and TIME.fullmatch(cells[0]) else None
        kind = cells.pop(0) if len(cells) > 1 and len(cells[0]) < 30 and not TASK_ID.search(cells[0]) else ""
        task, title, said = _about(SEPARATOR.join(cells))
        ratify = bool(re.search(r"(?i)\bratif(?:y|ication)\b", entry))
        rows.append(DecisionRow(own_id or f"D{number}", said, at, kind, task, title, ratify))
    return tuple(rows)
