"""What a scout is asked about the first wave, and its answer as validated data.

Nothing in that answer is a command or a grant. It only changes what the form recommends.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from loopdeck.model.errors import Refusal
from loopdeck.model.task import Task, id_key
from loopdeck.text_file import one_line
from loopdeck.workflows.consulting import json_answer

MAX_TASKS = 12
_Line = Annotated[str, AfterValidator(lambda text: one_line(text, 200))]
_SHAPE = """\
{"tasks": [{"id": "<its id>", "fits": true, "needs_owner": false, "why": "<one line>",
  "scope": ["<file or glob>"], "route": "<worker or senior>", "migration": "<number, or empty>",
  "choices": [{"question": "<one line>", "recommendation": "<one line>"}]}]}"""


class OpenChoice(BaseModel):
    model_config = ConfigDict(frozen=True)

    question: Annotated[_Line, Field(min_length=1)]
    recommendation: _Line = ""


class Triage(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    fits: bool = True
    needs_owner: bool = False
    why: _Line = ""
    scope: tuple[_Line, ...] = Field(default=(), max_length=20)
    route: Literal["worker", "senior"] = "worker"
    migration: Annotated[str, Field(pattern=r"^[0-9]{0,20}$")] | None = ""
    choices: tuple[OpenChoice, ...] = Field(default=(), max_length=5)


class _Answer(BaseModel):
    tasks: tuple[Triage, ...] = Field(min_length=1)


def _in_short(task: Task) -> str:
    """An issue has no file for the scout to read."""
    return one_line(" · ".join([task.description, *(item.text for item in task.criteria)]), 1500)


def scout_brief(aim: str, tasks: Sequence[Task]) -> str:
    lines = [
        "Lane: scout · Task: none (triage the first wave) · Tier: routine",
        f"Why: these tasks are about to be worked in parallel, with nobody watching. The aim: {one_line(aim)}",
        "Read their files and the code that they touch. Change nothing.",
        *(f"- {one_line(task.named)}: {task.path or _in_short(task)}" for task in tasks),
        "For each task, say whether it fits the aim; whether only the owner can do it; the files it will touch;",
        "whether it is hard enough for a senior; if it adds a database migration, a free number that no other task",
        "has; and the choices that it leaves open and the owner should make, each with your recommendation.",
        "Done when: your last message holds one JSON object of this shape, and no other.",
        _SHAPE,
    ]
    return "\n".join(lines)


def parse_triage(reply: str, tasks: Sequence[Task]) -> tuple[Triage, ...]:
    """Refuses with what is wrong, in words that can be sent back to the scout."""
    answer = json_answer(reply, _Answer)
    asked = {id_key(task.id): task.id for task in tasks}
    rows: dict[str, Triage] = {}
    numbers: set[int] = set()
    for row in answer.tasks:
        task = asked.get(id_key(row.id))
        if task is None or task in rows:
            raise Refusal(f"The answer names {one_line(row.id, 40)} twice, or it was not asked about.")
        if migration := row.migration or "":
            number = max(numbers) + 1 if int(migration) in numbers else int(migration)
            numbers.add(number)
            migration = str(number).zfill(len(migration))
        rows[task] = row.model_copy(update={"id": task, "migration": migration})
    return tuple(rows.values())
