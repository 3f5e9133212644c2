"""The least app around a pane. As a program: python -m tests.ui.pane.host_app (COMMAND… | --fd PTY_MASTER)"""

import asyncio
import os
import signal
import sys
from typing import ClassVar

from ptyprocess import PtyProcess
from textual.app import App
from textual.containers import Container
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from loopdeck.terminal.keys import DEFAULT_LEAVE_KEYS
from loopdeck.terminal.terminal import Terminal
from loopdeck.ui.pane import RawDriver, TerminalPane, outer_terminal


class Cover(ModalScreen):
    BINDINGS: ClassVar = [("escape", "dismiss")]
    CSS = "Cover { align: center middle; } Static, Input { width: 20; }"

    def compose(self):
        yield Static("a modal screen")
        yield Input(compact=True)


class Bar(Static, can_focus=True):
    pass


class HostApp(App):
    """A bar on the top row, then the pane in a border: its first cell is column 1 of row 2."""

    CSS = """
    Screen { layers: base above; }
    Container { border: round $primary; }
    #note { layer: above; display: none; position: absolute; offset: 5 3; width: 10; }
    """
    BINDINGS: ClassVar = [
        ("enter", "type"),
        ("left_square_bracket", "browse"),
        ("y", "approve"),
        ("m", "cover"),
        ("o", "note"),
        ("q", "quit"),
    ]

    def __init__(self, terminal, leave_keys=DEFAULT_LEAVE_KEYS, resizes=True):
        super().__init__(driver_class=RawDriver)
        self.pane = TerminalPane(terminal, leave_keys=leave_keys)
        self.bar = Bar("deck, 0 approved")
        self.resizes = resizes
        self.approvals = 0
        self.sizes = []

    def compose(self):
        yield self.bar
        yield Container(self.pane)
        yield Static("an overlay", id="note")

    def on_terminal_pane_resized(self, event):
        self.sizes.append((event.cols, event.rows))
        if self.resizes and event.pane.terminal:
            event.pane.terminal.resize(event.cols, event.rows)

    def on_terminal_pane_keyboard_changed(self):
        where = "typing" if self.pane.has_keyboard else "browsing" if self.pane.browsing else "deck"
        self.bar.update(f"{where}, {self.approvals} approved")

    def action_type(self):
        self.pane.take_keyboard()

    def action_browse(self):
        self.pane.browse()

    def action_approve(self):
        self.approvals += 1
        self.on_terminal_pane_keyboard_changed()

    def action_cover(self):
        self.push_screen(Cover())

    def action_note(self):
        note = self.query_one("#note")
        note.display = not note.display


async def main(argv):
    cols, rows = os.get_terminal_size()
    env = {name: value for name, value in os.environ.items() if "TMUX" not in name} | {"TERM": "xterm-256color"}
    child = None if argv[0] == "--fd" else PtyProcess.spawn(argv, dimensions=(rows - 3, cols - 2), env=env)
    app = HostApp(Terminal(child.fd if child else int(argv[1]), cols - 2, rows - 3))
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, outer_terminal.attach_changed, app, True)
    await app.run_async()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
