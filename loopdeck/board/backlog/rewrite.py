"""The owner's changes to a task's own words and to the order of tasks. Other lines of a file stay as they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.board.backlog import body
from loopdeck.board.backlog.config import require
from loopdeck.board.backlog.create import described
from loopdeck.board.backlog.fields import quoted
from loopdeck.board.backlog.locks import locked
from loopdeck.board.backlog.read import read_board
from loopdeck.board.backlog.taskfile import front_matter, parse_task
from loopdeck.board.done_when import check_lines
from loopdeck.board.rewriting import as_written, changed_fields, dependencies_for, require_valid
from loopdeck.board.selection import only_task
from loopdeck.model.task import Board, NewTask, Task
from loopdeck.text_file import MAX_BYTES, FileFault, TextFile, one_line

_ORDINAL_STEP = 1000


def rewrite_task(root: Path, task_id: str, before: NewTask, after: NewTask) -> Task:
    require(root).require_config()
    board = read_board(root)
    task = only_task(board, task_id)

    def rewritten(document: TextFile) -> TextFile:
        now = only_task(read_board(root), task.id)
        changed = changed_fields(now, before, after)
        kept = as_written(now)
        new = replace(kept, **{name: getattr(after, name) for name in changed})
        # A priority that the board does not list is read, so it must not stop an edit of something else.
        require_valid(new if "priority" in changed else replace(new, priority=""), board.config)
        values: dict[str, Callable[[], tuple[str, str | list[str]]]] = {
            "title": lambda: ("title", one_line(after.title)),
            "priority": lambda: ("priority", after.priority.strip().lower()),
            "milestone": lambda: ("milestone", one_line(after.milestone)),
            "parent": lambda: ("parent_task_id", only_task(board, after.parent).id if after.parent else ""),
            "labels": lambda: ("labels", [*dict.fromkeys(filter(None, map(one_line, after.labels)))]),
            "dependencies": lambda: ("dependencies", dependencies_for(board, now, after.dependencies)),
        }
        for key, value in (make() for name, make in values.items() if name in changed):
            written = [quoted(item) for item in value] if isinstance(value, list) else value and quoted(value)
            document = _set_key(document, key, written)
        if changed & {"description", "check", "criteria"}:
            if "criteria" in changed or "check" in changed:
                document = _without_checks(document)
            if "criteria" in changed:
                document = _set_criteria(document, after.criteria)
            document = _set_description(document, new.description, new.check)
        return document

    _change(board, task, rewritten)
    return only_task(read_board(root), task.id)


def reorder_tasks(root: Path, task_ids: Sequence[str]) -> None:
    require(root).require_config()
    board = read_board(root)
    tasks = [only_task(board, name) for name in task_ids]
    # Exchanging the places that the tasks already have changes only the files of those that move.
    places = sorted({task.ordinal for task in tasks if task.ordinal is not None})
    if len(places) < len(tasks):
        places = [_ORDINAL_STEP * number for number in range(1, len(tasks) + 1)]
    for task, place in zip(tasks, places, strict=True):
        if task.ordinal != place:
            _change(board, task, partial(_set_key, key="ordinal", value=repr(place).removesuffix(".0")))


def _change(board: Board, task: Task, change: Callable[[TextFile], TextFile]) -> None:
    with locked(Path(board.folder, ".locks", f"task-{task.id.lower()}")):
        try:
            before = TextFile.read(task.path)
            document = change(before)
            if len(document.data) > MAX_BYTES:
                raise FileFault(f"the task would be larger than {MAX_BYTES // 1024:,} KB. Shorten its description.")
            parse_task(document.lines(), board.config, task.path)
        except FileFault as fault:
            raise fault.refusal(task.path) from None
        if document.data != before.data:
            write_atomic(Path(task.path), document.data)


def _set_key(document: TextFile, key: str, value: str | list[str]) -> TextFile:
    """Set a key of the front matter to a value that is already quoted. An empty string removes the key."""
    fields, close = front_matter(document.lines())
    if isinstance(value, list):
        lines = [f"{key}:", *(f"  - {item}" for item in value)] if value else [f"{key}: []"]
    else:
        lines = [f"{key}: {value}"] if value else []
    lines = [" " * (fields.indent or 0) + line for line in lines]
    for start, stop in reversed([(field.start, field.stop) for field in fields.all(key)] or [(close, close)]):
        document = document.splice(start, stop, lines)
    return document


def _sections(document: TextFile) -> tuple[list[str], list[body.BodySection]]:
    lines = document.lines()
    return lines, body.find_sections(lines, front_matter(lines)[1] + 1)


def _without_checks(document: TextFile) -> TextFile:
    lines, sections = _sections(document)
    for section in reversed(sections):
        for index, _ in reversed(check_lines(lines[section.start : section.stop])):
            document = document.splice(section.start + index, section.start + index + 1, [])
    return document


def _set_criteria(document: TextFile, criteria: Sequence[str]) -> TextFile:
    """A criterion whose words are unchanged keeps its tick."""
    lines, sections = _sections(document)
    old = body.checklist(lines, sections, body.CRITERIA)
    ticked = {item[3].strip() for _, item in old if item[2] != " "}
    texts = [body.escaped(text, by_owner=True)[0] for text in map(one_line, criteria) if text]
    # Without markers, Backlog.md takes a number for part of the text.
    numbered = not old or any(section.marked for section in body.of_kind(sections, body.CRITERIA))
    items = [
        f"- [{'x' if text in ticked else ' '}] {f'#{number} ' if numbered else ''}{text}"
        for number, text in enumerate(texts, 1)
    ]
    for index, _ in reversed(old):
        document = document.splice(index, index + 1, items if index == old[0][0] else [])
    if old or not items:
        return document
    if empty := [section for section in body.of_kind(sections, body.CRITERIA) if section.marked]:
        return document.splice(empty[0].stop, empty[0].stop, items)
    end = len(lines) - 1 if not lines[-1] else len(lines)
    return document.splice(end, end, ["", *body.marked_section(body.CRITERIA, items)])


def _set_description(document: TextFile, text: str, check: str) -> TextFile:
    """Write the description as one marked section, in place of all the text that was read as the description."""
    lines, sections = _sections(document)
    read = [*body.of_kind(sections, body.DESCRIPTION), *body.of_kind(sections, "")]
    if not body.checklist(lines, sections, body.CRITERIA):
        read += body.of_kind(sections, body.CRITERIA)
    elsewhere = body.find_check(lines, [section for section in sections if section not in read])
    if elsewhere and elsewhere != check:
        return _set_description(_without_checks(document), text, check)
    new = described(body.between_markers(text), "" if elsewhere else check)
    home = next((section for section in read if section.kind == body.DESCRIPTION and section.marked), None)
    for section in sorted(read, key=lambda section: -section.start):
        old = lines[section.start : section.stop]
        if section is home:
            document = document.splice(section.start, section.stop, new)
        elif body.text_of(lines, [section]):
            heading = 1 if section.kind and not section.marked else 0
            ours = [line for line in old if line.startswith(body.OUR_MARK)]
            document = document.splice(section.start - heading, section.stop, [*ours, ""])
    if home or not new:
        return document
    top = front_matter(lines)[1] + 1
    return document.splice(top, top, ["", *body.marked_section(body.DESCRIPTION, new)])
