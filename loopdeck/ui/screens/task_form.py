"""The form in which a task is written or changed, on the board or in a plan."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from loopdeck.model.form import Answers, FieldKind, Form, FormField, Pick
from loopdeck.model.task import BoardConfig, NewTask
from loopdeck.ui.app import DeckApp
from loopdeck.ui.screens.form import fill_in

T = TypeVar("T")
_SEPARATORS = {"criteria": "\n", "labels": ",", "dependencies": ","}
_NO_PRIORITY = "none"


def _form(title: str, task: NewTask, config: BoardConfig) -> Form:
    def field(key: str, label: str, hint: str = "", kind: FieldKind = FieldKind.TEXT) -> FormField:
        value = getattr(task, key)
        text = value if isinstance(value, str) else ("\n" if key == "criteria" else ", ").join(value)
        return FormField(key, "", label, text, hint, kind)

    priority = task.priority or _NO_PRIORITY
    picks = tuple(map(Pick, dict.fromkeys((_NO_PRIORITY, *config.priorities, priority))))
    fields = (
        field("title", "Title"),
        field("description", "Description", "Say what, not how.", FieldKind.LINES),
        field("criteria", "Criteria", "One a line. A reviewer judges them if there is no check.", FieldKind.LINES),
        field("check", "Done when", "A command that fails now, and passes once the task is done."),
        field("labels", "Labels", "Separated by commas."),
        field("dependencies", "Needs", "The tasks that must land first, separated by commas."),
        FormField("priority", "", "Priority", priority, "A loop takes higher ones first.", FieldKind.ONE, picks),
    )
    return Form(title, fields, recommends=False)


async def edit_task(
    app: DeckApp, title: str, task: NewTask, config: BoardConfig, save: Callable[[NewTask], Awaitable[T]]
) -> T | None:
    """Ask until `save` takes the task. A field that the owner has left alone keeps its exact value."""
    form = _form(title, task, config)
    shown = form.filled({})

    def use(given: Answers) -> Awaitable[T]:
        changes: dict[str, Any] = {key: text for key, text in given.items() if text != shown[key]}
        for key in changes.keys() & _SEPARATORS:
            changes[key] = tuple(filter(None, map(str.strip, changes[key].split(_SEPARATORS[key]))))
        if changes.get("priority") == _NO_PRIORITY:
            changes["priority"] = ""
        return save(replace(task, **changes))

    return await fill_in(app, form, "save" if task.title else "add", use)
