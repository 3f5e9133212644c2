"""Preparing a loop: the tasks that will run and the three choices that matter. The other choices are folded away."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import DescendantFocus
from textual.widgets import Collapsible, Input, SelectionList, Static

from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, Form, FormField, OfferedTask
from loopdeck.ui import look
from loopdeck.ui.plain_words import plain
from loopdeck.ui.screens.base import frame
from loopdeck.ui.screens.form import FieldView, FormScreen
from loopdeck.ui.widgets.fields import CheckboxList

FIRST = {"gate": "Test command", "lanes": "Agents at once", "land": "Finished work"}
"""The keys of the choices that are always shown, with their labels here."""
SUMMED_UP = {"provider": "Agent", "budget": "Ends", "setup": "Setup", "allow": "May run", "openings": "May use"}
"""The folded choices whose values are shown anyway, since they run or grant something, or end the night."""


def _in_plain_words(spec: FormField) -> FormField:
    if ":" in spec.key:
        # A question is in the words of whoever asked it.
        return spec
    return replace(spec, label=FIRST.get(spec.key, plain(spec.label)), group=plain(spec.group), help=plain(spec.help))


class TaskTicks(CheckboxList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]


class PrepareScreen(FormScreen):
    AUTO_FOCUS = "TaskTicks"

    def __init__(self, form: Form, answers: Answers, problem: str = "") -> None:
        fields = tuple(map(_in_plain_words, form.fields))
        super().__init__(replace(form, fields=fields), answers, done="go on", other="ask a scout", problem=problem)
        self._views = {view.spec.key: view for view in self._fields}
        self._count, self._ticks, self._summary = Static(), TaskTicks(compact=True), Static(classes="summary")

    def compose(self) -> ComposeResult:
        # An answer to a question becomes a decision in the owner's name, so those are never folded.
        questions = [view for view in self._fields if ":" in view.spec.key]
        for view in questions:
            view.add_class("question")
        folded = [view for view in self._fields if view not in questions and view.spec.key not in FIRST]
        rows = [
            *([Static(look.text(self._problem, look.BAD))] if self._problem else []),
            self._count,
            self._ticks,
            Static(Content.styled("How", "bold"), classes="group"),
            *(self._views[key] for key in FIRST),
            *self.grouped(questions),
            Collapsible(*self.grouped(folded), title="More choices", collapsed=not self._problem),
            self._summary,
            *(Static(look.text(f"! {plain(warning)}", look.WARN)) for warning in self._form.warnings),
        ]
        hints = {"ctrl+s": self._done, "tab": "next", "ctrl+t": "agent looks first", "esc": "back"}
        body = VerticalScroll(*rows, can_focus=False)
        yield frame(f"Prepare {self._form.title}", hints, body, self._help, classes="form")

    def on_mount(self) -> None:
        self.call_after_refresh(self._choose_tasks)

    def on_input_changed(self, event: Input.Changed) -> None:
        if any(self._views[key] in event.input.ancestors for key in ("priorities", "exclude")):
            self._choose_tasks()

    def on_collapsible_toggled(self, event: Collapsible.Toggled) -> None:
        self._sum_up()

    def _sum_up(self) -> None:
        values = {label: self._views[key].value.replace("\n", ", ") for key, label in SUMMED_UP.items()}
        values["Ends"] = "when the tasks are done" if values["Ends"] in ("", "none") else values["Ends"]
        parts = [look.line(f"{label}: {value}", look.MUTED) for label, value in values.items() if value]
        self._summary.update(look.joined(parts))
        self._summary.display = self.query_one(Collapsible).collapsed

    def _choose_tasks(self) -> None:
        self._sum_up()
        self.run_worker(self._ask_for_tasks, exclusive=True)  # type: ignore[arg-type]

    async def _ask_for_tasks(self) -> None:
        try:
            self._show(await self.app.deck.prepare.tasks(self._views["priorities"].value, self._views["exclude"].value))
        except Refusal as refusal:
            self._count.update(look.text(str(refusal), look.BAD))

    def _show(self, tasks: Sequence[OfferedTask]) -> None:
        count = sum(task.will_run for task in tasks)
        words = f"{count} task{'' if count == 1 else 's'} will run" if count else "No task will run"
        rest = f" · {len(tasks) - count} will not" if count < len(tasks) else ""
        self._count.update(Content.styled(words, "bold" if count else f"bold {look.WARN}") + rest)
        id_cols, place = max((len(task.id) for task in tasks), default=0), self._ticks.highlighted or 0
        with self._ticks.prevent(SelectionList.SelectedChanged):
            self._ticks.clear_options().add_options(
                (
                    look.text(f"{task.id:{id_cols}} ", look.MUTED)
                    + look.joined(
                        [look.line(task.title), look.line(task.note, look.MUTED if task.will_run else look.WARN)]
                    ),
                    task.id,
                    not task.is_excluded,
                )
                for task in tasks
            )
        self._ticks.highlighted, self._ticks.display = place if tasks else None, bool(tasks)

    def on_selection_list_selection_toggled(self, event: SelectionList.SelectionToggled[str]) -> None:
        """The ticks are another view of the Exclude field."""
        if event.selection_list is self._ticks:
            field, task = self._views["exclude"].query_one(Input), event.selection.value
            rest = re.sub(rf"(?i)(?<![\w.-]){re.escape(task)}(?![\w.])(\s*\([^)]*\))?[;, ]*", "", field.value)
            left_out = "" if task in self._ticks.selected else task
            field.value = "; ".join(filter(None, (rest.strip("; "), left_out)))

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget is self._ticks:
            self._help.update(look.line("In this order. Space leaves a task out, or takes it back.", look.MUTED))
        elif not any(isinstance(each, FieldView) for each in event.widget.ancestors):
            self._help.update(look.line("Enter shows or hides the other choices.", look.MUTED))
