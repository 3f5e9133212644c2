"""A terminal emulator built on pyte: bytes in, a screen and the replies to queries out. It does no I/O.

It has the alternate screen, scroll regions, reflow, xterm's styles and queries, OSC 8 links, synchronised output, and
wide characters at tmux's widths. It has no images, left and right margins, key release events, application keypad or
changes to the palette. Cells, titles and links hold no control characters or direction overrides.
"""

from loopdeck.terminal.emulator.emulator import Emulator

__all__ = ["Emulator"]
