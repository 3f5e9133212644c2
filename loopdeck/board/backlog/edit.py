"""Edits that change only the intended lines of a task file. Repeating an edit changes nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.board.backlog import body
from loopdeck.board.backlog.config import require
from loopdeck.board.backlog.fields import YamlFields, quoted
from loopdeck.board.backlog.locks import locked
from loopdeck.board.backlog.read import board_with, read_board
from loopdeck.board.backlog.taskfile import front_matter, parse_task
from loopdeck.board.selection import only_task
from loopdeck.board.stages import TaskStage, status_for
from loopdeck.model.errors import Refusal
from loopdeck.model.task import PARKED_LABEL, BoardConfig
from loopdeck.model.task_versions import revision
from loopdeck.text_file import MAX_BYTES, FileFault, TextFile, one_line, split_lines


def edit_task(
    root: Path,
    task_id: str,
    *,
    status: TaskStage | str | None = None,
    note: str = "",
    check: Iterable[int] = (),
    uncheck: Iterable[int] = (),
    add_labels: Iterable[str] = (),
    remove_labels: Iterable[str] = (),
    by_owner: bool = False,
    if_revision: str = "",
) -> bool:
    """Returns whether the file changed. Criteria count from 1, and those that the task no longer has are ignored."""
    config = require(root).require_config()
    # With a revision, the file itself is compared below, so the other tasks need not be looked at again.
    board = board_with(root, task_id) if if_revision else read_board(root)
    task = only_task(board, task_id)
    add, remove = list(add_labels), list(remove_labels)
    if isinstance(status, TaskStage) and not status_for(TaskStage.PARKED, config):
        (add if status is TaskStage.PARKED else remove).append(PARKED_LABEL)
    name = _status_name(status, config)
    with locked(Path(board.folder, ".locks", f"task-{task.id.lower()}")):
        try:
            before = document = TextFile.read(task.path)
            now = parse_task(document.lines(), config, task.path)
            if if_revision not in ("", revision(now)):
                return False
            if name and name != now.status:
                document = _set_status(document, name)
            document = _set_labels(document, now.labels, add, remove)
            document = _tick(document, dict.fromkeys(check, "x") | dict.fromkeys(uncheck, " "))
            if note.strip():
                document = _add_note(document, body.escaped(note, by_owner=by_owner))
            if len(document.data) > MAX_BYTES:
                raise FileFault("the edit would make the file too large to read. Move its old notes to another file.")
            parse_task(document.lines(), config, task.path)
        except FileFault as fault:
            raise fault.refusal(task.path) from None
        if document.data != before.data:
            write_atomic(Path(task.path), document.data)
    return document.data != before.data


def _status_name(status: TaskStage | str | None, config: BoardConfig) -> str:
    if status is None:
        return ""
    if isinstance(status, TaskStage):
        return status_for(status, config) or status_for(TaskStage.TODO, config)
    for known in config.statuses:
        if known.casefold() == status.strip().casefold():
            return known
    raise Refusal(f"The board has no status {status!r}. It has: {', '.join(config.statuses)}.")


def _add_key(document: TextFile, fields: YamlFields, close: int, lines: Sequence[str]) -> TextFile:
    return document.splice(close, close, [" " * (fields.indent or 0) + line for line in lines])


def _set_status(document: TextFile, status: str) -> TextFile:
    fields, close = front_matter(document.lines())
    if not fields.all("status"):
        return _add_key(document, fields, close, [f"status: {quoted(status)}"])
    for field in reversed(fields.all("status")):
        line = f"{field.head} {quoted(status)}{_comment(field.lines[0])}"
        document = document.splice(field.start, field.stop, [line])
    return document


def _comment(value: str) -> str:
    found = re.search(r"\s{1,40}#[^'\"]*$", value)
    return found[0] if found else ""


def _set_labels(document: TextFile, now: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> TextFile:
    gone = {label.casefold() for label in remove}
    labels = [label for label in now if label.casefold() not in gone]
    for label in map(one_line, add):
        if label and label.casefold() not in {kept.casefold() for kept in labels}:
            labels.append(label)
    if labels == list(now):
        return document
    fields, close = front_matter(document.lines())
    flow = f"[{', '.join(map(quoted, labels))}]"
    if not fields.all("labels"):
        return _add_key(document, fields, close, [f"labels: {flow}"])
    for field in reversed(fields.all("labels")):
        written = field.lines[1 : field.stop - field.start]
        items = [line for line in written if line.lstrip().startswith("-")]
        if not labels or len(items) != len(now) or not items:
            lines = [f"{field.head} {flow}{_comment(field.lines[0])}"]
        else:
            # A block list keeps the lines of the labels that stay, with their quotes and comments.
            dropped = {line for line, label in zip(items, now, strict=True) if label not in labels}
            lines = [field.head + field.lines[0], *(line for line in written if line not in dropped)]
            lines += [f"{items[0].partition('-')[0]}- {quoted(label)}" for label in labels if label not in now]
        document = document.splice(field.start, field.stop, lines)
    return document


def _tick(document: TextFile, marks: dict[int, str]) -> TextFile:
    lines, written = document.lines(), split_lines(document.text)
    sections = body.find_sections(lines, front_matter(lines)[1] + 1)
    for position, (index, item) in enumerate(body.checklist(lines, sections, body.CRITERIA), 1):
        if position in marks and item[2].lower() != marks[position]:
            line = re.sub(r"\[[^]]*\]", f"[{marks[position]}]", written[index], count=1)
            document = document.splice(index, index + 1, [line])
    return document


def _add_note(document: TextFile, note: list[str]) -> TextFile:
    lines = document.lines()
    sections = body.of_kind(body.find_sections(lines, front_matter(lines)[1] + 1), body.NOTES)
    if "\n{}\n".format("\n".join(note)) in f"\n{body.text_of(lines, sections)}\n":
        return document
    # Use only the current heading, because Backlog.md does not show notes under an older one.
    heading = f"## {body.HEADINGS[body.NOTES]}"
    sections = [section for section in sections if section.marked or lines[section.start - 1].strip() == heading]
    start, stop = (sections[0].start, sections[0].stop) if sections else (0, len(lines))
    while stop > start and not lines[stop - 1].strip():
        stop -= 1
    if not sections:
        return document.splice(stop, stop, ["", *body.marked_section(body.NOTES, note)])
    return document.splice(stop, stop, note if stop == start and sections[0].marked else ["", *note])
