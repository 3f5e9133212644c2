"""Live terminals inside Textual: the pane widget, and the driver that gives it raw keys and a direct way out."""

from loopdeck.ui.pane import outer_terminal
from loopdeck.ui.pane.driver import RawDriver
from loopdeck.ui.pane.pane import TerminalPane

__all__ = ["RawDriver", "TerminalPane", "outer_terminal"]
