"""Writes a loop's files, the charter last: a charter that exists has all that it names."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.formats import layout
from loopdeck.formats.brief import render_lane_rules
from loopdeck.formats.charter import render_charter
from loopdeck.formats.charter.keys import MAX_BYTES, MORE_DECISIONS
from loopdeck.formats.launch import render_launch
from loopdeck.formats.standing import allowed_in, with_allowed, write_pinned
from loopdeck.model.charter import Charter
from loopdeck.model.errors import Refusal
from loopdeck.repo.ignored import hide
from loopdeck.text_file import one_line, read_document
from loopdeck.workflows.prepare.survey import Survey, standing_file

Files = dict[Path, bytes]


def write_loop(survey: Survey, charter: Charter, allow: Sequence[str], now: float) -> list[Path]:
    """Returns the files, the charter first."""
    root = survey.root
    number = layout.next_number(root)
    path, folder = layout.charter_path(root, number, now), layout.run_dir(root, number)
    standing, grants = _standing(survey, allow, folder)
    charter = replace(
        charter, number=number, path=str(path), standing_path=str(standing), standing_sha256=_digest(grants)
    )
    titles = {task.id: task.title for task in survey.board.tasks} if survey.board else {}
    fitting = (files for files in _shorter_versions(charter, titles, folder) if len(files[path]) <= MAX_BYTES)
    if not (chosen := next(fitting, None)):
        raise Refusal(f"The charter would exceed {MAX_BYTES:,} bytes. Shorten the aim, or exclude by label.")
    rules = render_lane_rules(charter, survey.facts, root=root, worktrees=survey.settings.worktree_root(root))
    files = {
        standing: grants,
        layout.launch_path(path): _encoded(render_launch(charter, root)),
        folder / "LANE.md": _encoded(rules),
        **chosen,
    }
    hide(root, root / layout.FOLDER)
    for target, content in files.items():
        write_atomic(target, content)
    return list(reversed(files))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _standing(survey: Survey, allow: Sequence[str], folder: Path) -> tuple[Path, bytes]:
    path, last = standing_file(survey.root), survey.previous
    present = read_document(path) if path.exists() else None
    if present and set(allowed_in(present.text)) == set(allow):
        return path, present.data
    data = _encoded(with_allowed(present.text if present else "", allow))
    started = last and (layout.run_dir(survey.root, last.number) / "QUEUE.md").exists()
    if present and last and started and not layout.closeout_path(Path(last.path)).exists():
        # That loop has pinned the file by its digest, and a change would take away all of its grants.
        return folder / "standing.md", data
    return path, data


def _shorter_versions(charter: Charter, titles: Mapping[str, str], folder: Path) -> Iterator[Files]:
    """The charter with its side files. Long lists move out of it, pinned by their digest, and then titles go."""
    side: Files = {}
    red_tests_file = ""

    def rendered() -> Files:
        return {**side, Path(charter.path): _encoded(render_charter(charter, titles, red_tests_file=red_tests_file))}

    def pinned(name: str, lines: Sequence[str]) -> str:
        side[folder / name] = _encoded("\n".join(lines) + "\n")
        return write_pinned(str(folder / name), _digest(side[folder / name]))

    yield rendered()
    if charter.red_tests:
        red_tests_file = pinned("already-red.txt", charter.red_tests)
        yield rendered()
    if charter.decisions:
        more = pinned("already-decided.md", [f"- {one_line(text)}" for text in charter.decisions])
        charter = replace(charter, decisions=(f"{MORE_DECISIONS}{more}",))
        yield rendered()
    titles = {}
    charter = replace(charter, first_wave=tuple(replace(row, title="", scope="") for row in charter.first_wave))
    yield rendered()
