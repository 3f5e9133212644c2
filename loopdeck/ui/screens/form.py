"""A form of choices, each filled in with its recommendation."""

from __future__ import annotations

import textwrap
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.events import DescendantFocus
from textual.widgets import Input, Select, SelectionList, Static, TextArea

from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, FieldKind, Form, FormField
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, frame
from loopdeck.ui.screens.editor import MessageEditor
from loopdeck.ui.widgets.fields import CheckboxList, choice, field

T = TypeVar("T")
FORM_COLS, MARGIN_COLS = 110, 30
"""As in the stylesheet: the widest form, and what its border and labels take."""
PHONE_COLS = 60


def _marked(spec: FormField, value: str, label: str) -> Content:
    is_provider = spec.key in ("provider", "routes") and " " not in value
    return look.provider(value) + look.text(label.removeprefix(value)) if is_provider else look.line(label)


class FieldView(Vertical):
    def __init__(self, spec: FormField, value: str, form_title: str) -> None:
        super().__init__()
        self.spec, self._value, self._form_title = spec, value, form_title

    def compose(self) -> ComposeResult:
        spec, lines = self.spec, self._value.split("\n")
        labels = {pick.value: f"{pick.value}: {pick.note}" if pick.note else pick.value for pick in spec.picks}
        # The field that has the focus shows all of its help below.
        cols = self.app.size.width
        room = max(min(cols, FORM_COLS) - (MARGIN_COLS if cols >= PHONE_COLS else 6), 1)
        hint = textwrap.shorten(spec.help, room, placeholder="…")
        if spec.kind is FieldKind.TEXT:
            yield field(spec.label, Input(self._value, hint, compact=True, select_on_focus=False))
        elif spec.kind is FieldKind.ONE:
            picked = [(_marked(spec, value, label), value) for value, label in labels.items()]
            yield field(spec.label, choice(picked, self._value))
        else:
            if labels:
                picks = ((_marked(spec, value, label), value, value in lines) for value, label in labels.items())
                yield field(spec.label, CheckboxList(*picks, compact=True))
            own = "\n".join(line for line in lines if line not in labels)
            hint = "More, one a line" if labels else hint
            area = MessageEditor(f"{self._form_title}: {spec.key}", own, placeholder=hint, enter_submits=False)
            yield field("" if labels else spec.label, area)

    @property
    def value(self) -> str:
        lines = [each.value for each in self.query(Input)] + [str(each.value) for each in self.query(Select)]
        lines += [value for each in self.query(SelectionList) for value in each.selected]
        return "\n".join(lines + [each.text for each in self.query(TextArea)]).strip()


class FormScreen(Popup[tuple[str, Answers]]):
    """Ends with the button that was used (`done`, or `other` where it is offered) and the answers."""

    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-phone"), (PHONE_COLS, "-roomy")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "finish('done')", priority=True),
        Binding("ctrl+t", "finish('other')", priority=True),
    ]

    def __init__(self, form: Form, answers: Answers, *, done: str, other: str = "", problem: str = "") -> None:
        super().__init__()
        self._form, self._done, self._other, self._problem = form, done, other, problem
        filled = form.filled(answers)
        self._fields = [FieldView(spec, filled[spec.key], form.title) for spec in form.fields]
        self._help = Static(classes="status")

    def compose(self) -> ComposeResult:
        rows: list[Static | FieldView] = [Static(look.text(self._problem, look.BAD))] if self._problem else []
        rows += [Static(look.text(warning, look.WARN)) for warning in self._form.warnings]
        rows += self.grouped(self._fields)
        hints = {"ctrl+s": self._done} | ({"ctrl+t": self._other} if self._other else {})
        hints |= {"tab": "next field", "esc": "back"}
        yield frame(self._form.title, hints, VerticalScroll(*rows, can_focus=False), self._help, classes="form")

    @staticmethod
    def grouped(views: Sequence[FieldView]) -> list[Static | FieldView]:
        """With a heading before each group."""
        rows: list[Static | FieldView] = []
        group = ""
        for view in views:
            if view.spec.group != group:
                rows.append(Static(look.line(group := view.spec.group, "bold"), classes="group"))
            rows.append(view)
        return rows

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        for view in self._fields:
            if view in event.widget.ancestors:
                spec = view.spec
                advises = self._form.recommends and spec.kind is FieldKind.ONE and spec.recommended
                advice = f" Recommended: {spec.recommended}" if advises else ""
                self._help.update(look.line(spec.help + advice, look.MUTED))

    def on_input_submitted(self) -> None:
        self.focus_next()

    def action_finish(self, button: str) -> None:
        if button == "done" or self._other:
            for editor in self.query(MessageEditor):
                editor.take()
            self.dismiss((button, {view.spec.key: view.value for view in self._fields}))


async def fill_in(app: App[None], form: Form, done: str, use: Callable[[Answers], Awaitable[T]]) -> T | None:
    """Ask until `use` takes the answers, or the owner backs out. What they have typed survives a refusal."""
    given: Answers = {}
    problem = ""
    while reply := await app.push_screen_wait(FormScreen(form, given, done=done, problem=problem)):
        given = reply[1]
        try:
            return await use(given)
        except Refusal as refusal:
            problem = str(refusal)
    return None
