"""The parts that forms are made of."""

from __future__ import annotations

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from textual.containers import Horizontal
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Label, Select, SelectionList

from loopdeck.model.states import Autonomy
from loopdeck.ui import look

AUTONOMY = {
    Autonomy.ASK: "ask: before edits and commands",
    Autonomy.EDIT: "edit: asks only before commands",
    Autonomy.PLAN: "plan: reads only",
    Autonomy.FULL: "full: never asks",
}


def field(label: str, widget: Widget) -> Horizontal:
    return Horizontal(Label(look.line(label)), widget, classes="field")


def choice(options: Sequence[tuple[str | Content, str]], value: str = "") -> Select[str]:
    values = [each for _, each in options]
    labelled = [(look.line(label) if isinstance(label, str) else label, each) for label, each in options]
    return Select(labelled, value=value if value in values else values[0], allow_blank=False, compact=True)


def provider_choice(labels: dict[str, str], value: str) -> Select[str]:
    return choice([(look.provider_in_full(name, label), name) for name, label in labels.items()], value)


def autonomy_choice(level: Autonomy) -> Select[str]:
    return choice([(label, each.value) for each, label in AUTONOMY.items()], level.value)


class CheckboxList(SelectionList[str]):
    """Marks only the ticked boxes. Textual's own list draws an X in all, and tells them apart by colour alone."""

    def render_line(self, y: int) -> Strip:
        strip, index = super().render_line(y), self.scroll_offset.y + y
        if index >= self.option_count:
            return strip
        box = "[x] " if self.get_option_at_index(index).value in self.selected else "[ ] "
        return Strip([Segment(box, self.rich_style + Style(meta={"option": index})), *strip.crop(len(box))])
