"""One task file, read by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

from loopdeck.board.backlog import body
from loopdeck.board.backlog.fields import YamlFields
from loopdeck.model.task import BoardConfig, Criterion, Task
from loopdeck.text_file import FileFault, keyword

# These have a field of their own in `Task`, or say nothing about the work.
_NOT_DETAILS = frozenset(
    {"id", "title", "status", "priority", "labels", "dependencies", "parent_task_id", "milestone", "type"}
    | {"ordinal", "created_date", "updated_date", "onstatuschange", "on_status_change"}
)


def front_matter(lines: Sequence[str]) -> tuple[YamlFields, int]:
    """The front matter's fields, and the index of the line that closes it."""
    first = next((index for index, line in enumerate(lines) if line.strip()), None)
    if first is None:
        raise FileFault("the file is empty.")
    if lines[first].strip() != "---":
        raise FileFault(
            "there is no front matter. Begin with `---`, then `id:`, `title:`, `status:` and `---`.", first + 1
        )
    # An indented `---` may be part of a folded value, so it does not close the front matter.
    margin = lines[first].index("-") + 1
    for index in range(first + 1, len(lines)):
        if lines[index].strip() in ("---", "...") and not lines[index].startswith(" " * (margin + 1)):
            return YamlFields(lines[first + 1 : index], first + 1), index
    raise FileFault("the front matter that opens here is never closed with `---`.", first + 1)


def spell_id(text: str, config: BoardConfig) -> str:
    return (f"{config.prefix}-{text}" if text[:1].isdigit() else text).upper()


def parse_task(lines: Sequence[str], config: BoardConfig, path: str) -> Task:
    fields, close = front_matter(lines)

    def required(key: str) -> str:
        if value := fields.text(key):
            return value
        line = fields.all(key)[0].start if fields.all(key) else close
        raise FileFault(f"the front matter has no `{key}`. Add one.", line + 1)

    task_id, title = required("id"), required("title")
    if len(task_id) > 80 or ".." in task_id or not all(part.isalnum() or part in "._-" for part in task_id):
        raise fields.all("id")[0].fault(f"is not an id. Write it like {config.prefix.upper()}-7.")
    status = " ".join(fields.text("status").split())
    if status not in config.statuses:
        spelled = keyword(status).casefold()
        status = next((known for known in config.statuses if keyword(known).casefold() == spelled), status)
    sections = body.find_sections(lines, close + 1)
    present = {section.kind for section in sections}

    def text(*kinds: str) -> str:
        chosen = [section for kind in kinds for section in body.of_kind(sections, kind)]
        return body.text_of(lines, sorted(chosen, key=lambda section: section.start))

    def items(kind: str) -> tuple[Criterion, ...]:
        return tuple(Criterion(item[3].strip(), item[2] != " ") for _, item in body.checklist(lines, sections, kind))

    def whole(kind: str) -> str:
        return body.text_of(lines, [each for each in sections if each.kind == kind]) if kind in present else ""

    criteria = items(body.CRITERIA)
    details = [
        (key.replace("_", " ").capitalize(), fields.shown(key)) for key in sorted(set(fields.names()) - _NOT_DETAILS)
    ]
    details += [
        (f"Also under {body.HEADINGS[kind]}", body.beside_checklist(lines, sections, kind))
        for kind in ((body.CRITERIA, body.DONE) if criteria else (body.DONE,))
        if kind in present
    ]
    return Task(
        id=spell_id(task_id, config),
        title=title,
        status=status,
        priority=keyword(fields.text("priority")).lower(),
        labels=fields.items("labels"),
        dependencies=tuple(spell_id(name, config) for name in fields.items("dependencies")),
        parent=spell_id(fields.text("parent_task_id"), config),
        milestone=fields.text("milestone"),
        type=keyword(fields.text("type")).lower(),
        ordinal=_number(fields.text("ordinal")),
        # Include text under unknown headings, since it describes the task too and a lane has to see it.
        description=text(body.DESCRIPTION, "", *(() if criteria else (body.CRITERIA,))),
        criteria=criteria,
        definition_of_done=items(body.DONE) if body.DONE in present else (),
        plan=whole(body.PLAN),
        notes=whole(body.NOTES),
        check=body.find_check(lines, sections),
        path=path,
        done=status == config.statuses[-1],
        comments=whole(body.COMMENTS),
        summary=whole(body.SUMMARY),
        details=tuple((name, value) for name, value in details if value),
        created=fields.shown("created_date"),
    )


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
