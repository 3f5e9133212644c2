"""What a terminal shows at one moment, as providers read it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field

from loopdeck.model.frozen import frozen


@frozen
class ProgramStatus:
    """One OSC 7501 record, in which a program reports its own state."""

    state: str
    kind: str = ""
    message: str = ""
    id: str = ""
    title: str = ""


@frozen
class Span:
    """A run of cells in one style. A colour is a palette index, an RGB triple, or None for the default."""

    text: str
    dim: bool = False
    bold: bool = False
    reverse: bool = False
    fg: int | tuple[int, int, int] | None = None
    bg: int | tuple[int, int, int] | None = None

    @property
    def faint(self) -> bool:
        """Whether the text is dim or grey, which tells a placeholder from a draft."""
        if isinstance(self.fg, tuple):
            return self.dim or (max(self.fg) - min(self.fg) <= 16 and 80 <= max(self.fg) <= 175)
        return self.dim or self.fg == 8 or (self.fg is not None and 239 <= self.fg <= 248)


@frozen
class Snapshot:
    rows: tuple[str, ...]
    """Every row of the visible screen, with trailing spaces removed."""
    cols: int
    cursor: tuple[int, int] | None = None
    """Column and row of the cursor, also while it is hidden. None for a capture of plain text."""
    title: str = ""
    status: ProgramStatus | None = None
    """The newest OSC 7501 record that has no id."""
    children: tuple[ProgramStatus, ...] = ()
    """The live OSC 7501 records that have an id: subagents, background shells, start-up dialogs."""
    spans: Callable[[int], Sequence[Span]] | None = field(default=None, compare=False, repr=False)
    """The styled runs of one row, made on demand and valid until more output arrives. None for plain text."""
    takes_paste: bool = field(default=False, compare=False)
    """The program has turned on bracketed paste."""
    progress: int = field(default=0, compare=False)
    """The state of its OSC 9;4 progress bar: 1 or 3 while it runs, 2 for an error, 4 when paused, 0 for none."""
    printing: bool = False
    """It prints of its own accord. This and `call` are only set for a screen port that `knows_little`."""
    call: str = ""
    """The words of a bell or notification that the owner has not reacted to."""

    @property
    def title_spins(self) -> bool:
        return "\u2800" < self.title[:1] <= "\u28ff" or self.title.startswith(tuple("◐◑◒◓"))

    @classmethod
    def from_text(cls, text: str) -> Snapshot:
        rows = tuple(row.rstrip(" \r") for row in text.split("\n"))
        return cls(rows, cols=max(map(len, rows)))
