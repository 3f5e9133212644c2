"""What the planner is asked, its answer as checked data, and putting an accepted plan on the board."""

from __future__ import annotations

import json
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from loopdeck.board.port import TaskSource
from loopdeck.board.rewriting import require_valid
from loopdeck.model.errors import Refusal
from loopdeck.model.plan import Plan, ProposedTask
from loopdeck.model.task import Board, BoardConfig, NewTask, Task, commands_proposed
from loopdeck.text_file import one_line, unpasted, without_controls
from loopdeck.workflows.consulting import json_answer

MAX_TASKS = 40
MAX_IDEA_CHARS = 50_000
MAX_LISTED = 100
_SHAPE = """\
{"summary": "<your approach and what you assumed, in a few sentences>",
 "tasks": [{"name": "new-1", "title": "<one line>", "description": "<what and why, with the files that matter>",
  "criteria": ["<one line>"], "check": "<one shell command, or empty>", "needs": ["<a name, or a board id>"]}]}"""


class WrittenTask(BaseModel):
    """A task as the planner writes it, and as `plan --edit` shows it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=40)
    title: str
    description: str = Field(default="", max_length=20_000)
    criteria: list[str] = Field(default=[], max_length=30)
    check: str | None = Field(default="", max_length=1000)
    needs: list[str] = []
    labels: list[str] = []
    priority: str = ""


class WrittenPlan(BaseModel):
    summary: str = Field(default="", max_length=5000)
    tasks: list[WrittenTask] = Field(min_length=1, max_length=MAX_TASKS)


def written(plan: Plan) -> dict[str, object]:
    def row(name: str, task: NewTask) -> dict[str, object]:
        words = {"name": name, "title": task.title, "description": task.description, "criteria": [*task.criteria]}
        filing = {"needs": [*task.dependencies], "labels": [*task.labels], "priority": task.priority}
        return {**words, "check": task.check, **filing}

    return {"summary": plan.summary, "tasks": [row(each.name, each.task) for each in plan.tasks]}


def planner_brief(plan: Plan, board: Board | None, gate: str, change: str = "") -> str:
    """`change` is what the owner wants different in the tasks that the plan has now."""
    open_tasks = [task for task in board.tasks if not task.done][:MAX_LISTED] if board else []
    lines = [
        "Turn this idea into tasks for this repository's board. Read the code that it touches. Change nothing.",
        "",
        plan.idea,
        "",
        "Each task is done by another agent, who sees only that task and the code, and lands as one commit.",
        "So keep each small and complete in itself, with its tests, and let tasks depend on each other only where",
        "they must. Its criteria say what a reviewer can see is true when it is done. Its check is one command, run",
        "in the repository's root, that fails now and passes then. Leave the check empty if no command can tell.",
        *([f"Every task also has to pass `{gate}`, so do not give that as a check."] if gate else []),
        *(["These are on the board already. Do not repeat them, but a task may need them:"] if open_tasks else []),
        *(f"- {one_line(task.named, 120)}" for task in open_tasks),
    ]
    if change:
        lines += ["", "The plan so far:", json.dumps(written(plan)), "", "The owner wants this changed:", change]
    return "\n".join(
        [
            *lines,
            "",
            "Do not ask for the plan to be approved, and do not write it to a file: loopdeck shows it to the owner.",
            f"Your last message must hold one JSON object of this shape, with at most {MAX_TASKS} tasks.",
            _SHAPE,
        ]
    )


def parse_plan(plan: Plan, reply: str, board: Board | None) -> Plan:
    """The plan with the tasks of the reply. Refuses in words that can be sent back to the planner."""
    answer = json_answer(reply, WrittenPlan)
    tasks = tuple(
        ProposedTask(
            one_line(row.name),
            NewTask(
                row.title,
                row.description,
                tuple(row.criteria),
                (row.check or "").strip(),
                tuple(map(one_line, row.labels)),
                tuple(row.needs),
                row.priority.strip().lower(),
            ),
        )
        for row in answer.tasks
    )
    return checked(replace(plan, tasks=tasks, summary=without_controls(answer.summary).strip()), board)


def checked(plan: Plan, board: Board | None) -> Plan:
    """The plan as the board would take it. Only a task's `check`, which the owner is shown, can set a command."""
    names = {each.name.casefold(): each.name for each in plan.tasks}
    if len(names) < len(plan.tasks) or len({one_line(each.task.title).casefold() for each in plan.tasks}) < len(names):
        raise Refusal("Two tasks have the same name or title. Give each its own.")

    def known(name: str, need: str) -> str:
        if found := names.get(need.casefold()):
            return found
        if task := board and board.find(need):
            return task.id
        raise Refusal(f"{name} needs {need[:40]}, which is neither in the plan nor on the board.")

    def clean(each: ProposedTask) -> ProposedTask:
        task = each.task
        try:
            require_valid(task, board.config if board else BoardConfig())
        except Refusal as refusal:
            raise Refusal(f"{each.name}: {refusal}") from None
        task = replace(
            task,
            title=one_line(task.title),
            description=commands_proposed(without_controls(unpasted(task.description))).strip(),
            criteria=tuple(commands_proposed(text) for text in map(one_line, task.criteria) if text),
            dependencies=tuple(dict.fromkeys(known(each.name, one_line(need)) for need in task.dependencies)),
        )
        return replace(each, task=task)

    plan = replace(plan, tasks=tuple(map(clean, plan.tasks)))
    plan.in_order()
    return plan


def accept(source: TaskSource, plan: Plan) -> list[Task]:
    """Add the plan's tasks. After a failure halfway it can be repeated, and adds none twice. This blocks."""
    plan = checked(plan, source.read() if source.exists() else None)
    if not source.exists():
        source.set_up()
    added: dict[str, Task] = {}
    for each in plan.in_order():
        needs = tuple(added[need].id if need in added else need for need in each.task.dependencies)
        new = replace(each.task, dependencies=needs)
        added[each.name] = source.add(new, key=f"plan:{plan.id}:{each.name}", by_owner=True)
    return list(added.values())
