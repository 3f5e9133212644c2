"""Live terminals inside Textual: the pane widget, and the driver that gives it raw keys and a direct way out."""

from loopdeck.ui.pane import owner
from loopdeck.ui.pane.driver import RawDriver
from loopdeck.ui.pane.pane import Pane

__all__ = ["Pane", "RawDriver", "owner"]
