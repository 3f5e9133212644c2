"""A terminal emulator built on pyte: bytes in, a screen and the replies to queries out. It does no I/O."""

from loopdeck.terminal.emulator.emulator import Emulator

__all__ = ["Emulator"]
