"""The colours that the emulator reports when a program asks."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyte.graphics import FG_BG_256

Rgb = tuple[int, int, int]


@dataclass
class Palette:
    foreground: Rgb = (229, 229, 229)
    background: Rgb = (0, 0, 0)
    indexed: dict[int, Rgb] = field(default_factory=dict)

    def colour(self, index: int) -> Rgb:
        red, green, blue = self.indexed.get(index) or bytes.fromhex(FG_BG_256[index])
        return red, green, blue

    @property
    def dark(self) -> bool:
        red, green, blue = self.background
        return 0.299 * red + 0.587 * green + 0.114 * blue < 128


OWNER_PALETTE = Palette()
"""Shared by the whole process. It holds xterm's colours until an attached terminal reports its own."""
