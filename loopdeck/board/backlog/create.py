"""New tasks and new boards, laid out as the Backlog.md CLI lays them out."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.board.backlog import body
from loopdeck.board.backlog.config import find_board, require
from loopdeck.board.backlog.fields import quoted
from loopdeck.board.backlog.ids import creation_lock, next_id
from loopdeck.board.backlog.locks import locked
from loopdeck.board.backlog.read import read_board
from loopdeck.board.rewriting import require_valid
from loopdeck.board.selection import only_task
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Board, NewTask, Task
from loopdeck.text_file import MAX_BYTES, code, file_name, one_line, read_document, unfenced

# File systems allow 255 bytes for the whole name.
_SLUG_BYTES = 150
_CONFIG = """\
project_name: {name}
default_status: "To Do"
statuses: ["To Do", "In Progress", "Parked", "Done"]
labels: []
date_format: yyyy-mm-dd
auto_commit: false
remote_operations: false
check_active_branches: false
task_prefix: "{prefix}"
"""


def create_board(root: Path, name: str = "", prefix: str = "") -> Path:
    """Create a board and return its folder. An existing board is left as it is."""
    if found := find_board(root):
        return found
    prefix = prefix.strip().lower() or "task"
    if not re.fullmatch("[a-z]{1,20}", prefix) or prefix in ("draft", "doc", "decision"):
        raise Refusal(f"{prefix!r} cannot be a task prefix. Use up to 20 letters, but not draft, doc or decision.")
    # An existing `backlog` folder that is not a board belongs to the project, so use another name.
    folder = root / (".backlog" if (root / "backlog").exists() else "backlog")
    title = json.dumps(one_line(name or root.name).replace('"', "'"), ensure_ascii=False)
    write_atomic(folder / "config.yml", _CONFIG.format(name=title, prefix=prefix))
    (folder / "tasks").mkdir(exist_ok=True)
    return folder


def create_task(root: Path, new: NewTask, *, key: str = "", by_owner: bool = False) -> Task:
    """Create a task. With a `key`, return the task made for that key, or an open one of the same title, if there is
    one.
    """
    title = one_line(new.title)
    place = require(root)
    require_valid(new, place.require_config())
    mark = f"{body.OUR_MARK}{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]} -->" if key else ""
    with locked(creation_lock(root, place.folder)):
        board = read_board(root)
        if mark and (twin := _existing_task(board, title, mark)):
            return twin
        parent = only_task(board, new.parent).id if new.parent else ""
        task_id = next_id(root, board, parent)
        lines = [
            *_front_matter(board, new, task_id, parent),
            *_body(board, new, by_owner),
            *(["", mark] if mark else []),
            "",
        ]
        text = "\n".join(lines)
        if len(text.encode()) > MAX_BYTES:
            raise Refusal(f"The task would be larger than {MAX_BYTES // 1024:,} KB. Shorten its description.")
        write_atomic(place.folder / "tasks" / file_name(f"{task_id.lower()} - {_slug(title)}.md"), text)
    return only_task(read_board(root), task_id)


def _existing_task(board: Board, title: str, mark: str) -> Task | None:
    def words(text: str) -> list[str]:
        return re.findall(r"\w+", text.casefold()) or [text]

    wanted = words(title)
    for task in (*board.tasks, *board.completed):
        if words(task.title) == wanted and (not task.done or mark in read_document(Path(task.path)).text):
            return task
    return None


def _front_matter(board: Board, new: NewTask, task_id: str, parent: str) -> list[str]:
    priority = new.priority.strip().lower()
    optional = {"milestone": one_line(new.milestone), "parent_task_id": parent, "priority": priority}
    return [
        "---",
        f"id: {task_id}",
        f"title: {quoted(one_line(new.title))}",
        f"status: {quoted(board.config.default_status)}",
        "assignee: []",
        f"created_date: '{datetime.now(UTC):%Y-%m-%d %H:%M}'",
        *_block("labels", [one_line(label) for label in new.labels]),
        *_block("dependencies", [only_task(board, name).id for name in new.dependencies]),
        *(f"{name}: {quoted(value)}" for name, value in optional.items() if value),
        f"ordinal: {int(max((task.ordinal or 0 for task in board.tasks), default=0)) + 1000}",
        "---",
    ]


def _block(key: str, values: Sequence[str]) -> list[str]:
    items = [f"  - {quoted(value)}" for value in dict.fromkeys(values) if value]
    return [f"{key}:", *items] if items else [f"{key}: []"]


def described(lines: list[str], check: str) -> list[str]:
    """The lines of a description that ends with its check."""
    if not check.strip():
        return lines
    done_when = f"Done when: {code(check.strip())}"
    # If the description leaves a code fence open, put the check first, since inside the fence it would not count.
    closed = any(index == len(lines) for index, _ in unfenced([*lines, ""]))
    return ([*lines, "", done_when] if closed else [done_when, "", *lines]) if lines else [done_when]


def _body(board: Board, new: NewTask, by_owner: bool) -> list[str]:
    description = body.escaped(new.description, by_owner=by_owner) if new.description.strip() else []
    sections = {
        body.DESCRIPTION: described(description, new.check),
        body.CRITERIA: _items([body.escaped(one_line(text), by_owner=by_owner)[0] for text in new.criteria]),
        body.DONE: _items([one_line(text) for text in board.config.definition_of_done]),
    }
    return [line for kind, lines in sections.items() if lines for line in ("", *body.marked_section(kind, lines))]


def _items(texts: Sequence[str]) -> list[str]:
    return [f"- [ ] #{number} {text}" for number, text in enumerate(filter(None, texts), 1)]


def _slug(title: str) -> str:
    slug = re.sub(r"['(),!@#$%^&+=\[\]{};]", "", re.sub(r'[<>:"/\\|?*\s]', "-", title))
    return re.sub("-+", "-", slug).encode()[:_SLUG_BYTES].decode(errors="ignore").strip("-") or "untitled"
