"""Many live panes at once. They are looked at here and not resized, so no agent has to repaint."""

from __future__ import annotations

import math
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Grid

from loopdeck.ui import look
from loopdeck.ui.pane import TerminalPane
from loopdeck.ui.screens.base import ReadOnlyPopup
from loopdeck.ui.widgets.agent_rows import pane_subtitle, pane_title
from loopdeck.ui.widgets.bars import Bar, waiting

MIN_COLS, MIN_ROWS = 40, 11
MOST_EACH_WAY = 3


class Tile(TerminalPane):
    """A pane that a click does not enter."""

    def on_mouse_down(self, event: events.MouseDown) -> None:
        event.prevent_default()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        event.prevent_default()


class PaneGrid(ReadOnlyPopup[str]):
    """Ends with the name of the agent that was opened."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,l,down,right,tab", "move(1)"),
        Binding("k,h,up,left,shift+tab", "move(-1)"),
        Binding("enter", "open"),
        Binding("g", "back"),
    ]
    AUTO_FOCUS = ""

    def __init__(self, selected: str) -> None:
        super().__init__()
        self._selected = selected
        self._panes = [Tile() for _ in range(MOST_EACH_WAY**2)]
        self._cells = [Container(pane, classes="cell") for pane in self._panes]
        self._shown: list[str] = []
        self._grid, self._bar = Grid(*self._cells), Bar()

    def compose(self) -> ComposeResult:
        yield self._grid
        yield self._bar

    def on_mount(self) -> None:
        self._stop_listening = self.app.deck.subscribe(lambda: self.call_later(self._draw))
        self._draw()

    def on_unmount(self) -> None:
        self._stop_listening()

    def on_resize(self, event: events.Resize) -> None:
        self._draw()

    def _names(self) -> list[str]:
        return [view.spec.name for view in self.app.deck.agents.views()]

    def _draw(self) -> None:
        cols, rows = self.app.size
        across, down = (max(min(room, MOST_EACH_WAY), 1) for room in (cols // MIN_COLS, (rows - 1) // MIN_ROWS))
        names, agents, size = self._names(), self.app.deck.agents, across * down
        if names and self._selected not in names:
            self._selected = names[0]
        page = names.index(self._selected) // size if names else 0
        self._shown = shown = names[page * size :][:size]
        self._grid.styles.grid_size_columns = max(min(across, math.ceil(math.sqrt(len(shown)))), 1)
        for number, (cell, pane) in enumerate(zip(self._cells, self._panes, strict=True)):
            cell.display = number < len(shown)
            terminal = agents.terminal(shown[number]) if cell.display else None
            if pane.terminal is not terminal:
                pane.show(terminal)
            if cell.display:
                view = agents.view(shown[number])
                cell.border_title, cell.border_subtitle = pane_title(view), pane_subtitle(view)
                cell.set_class(shown[number] == self._selected, "-selected")
        hints = [look.hint("j/k", "move"), look.hint("enter", "open"), look.hint("esc", "back")]
        pages = look.line(f"page {page + 1} of {math.ceil(len(names) / size)}" if len(names) > size else "")
        self._bar.show([*hints, pages], waiting(len(self.app.deck.inbox())))

    def action_move(self, step: int) -> None:
        names = self._names()
        if self._selected in names:
            self._selected = names[(names.index(self._selected) + step) % len(names)]
            self._draw()

    def on_click(self, event: events.Click) -> None:
        for name, cell in zip(self._shown, self._cells, strict=False):
            if self.is_active and cell.region.contains_point(event.screen_offset):
                self.dismiss(name)

    def action_open(self) -> None:
        self.dismiss(self._selected)
