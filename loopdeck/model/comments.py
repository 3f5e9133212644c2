"""The owner's comments on an agent's diff, which collect until they are sent as one message."""

from __future__ import annotations

from collections.abc import Sequence

from loopdeck.model.diff import DiffLine, comment_on
from loopdeck.model.frozen import frozen


@frozen
class HeldComment:
    path: str
    words: str
    kind: str = ""
    """As in `DiffLine`; empty for a comment on the whole file."""
    text: str = ""
    old: int = 0
    new: int = 0

    @classmethod
    def on(cls, path: str, line: DiffLine | None, words: str) -> HeldComment:
        return cls(path, words, *line) if line and line.kind in "+- " else cls(path, words)

    @property
    def line(self) -> DiffLine | None:
        return DiffLine(self.kind, self.text, self.old, self.new) if self.kind else None

    @property
    def place(self) -> str:
        return f"{self.path}:{number}" if (number := self.new or self.old) else self.path

    def row_in(self, lines: Sequence[DiffLine]) -> int | None:
        """The agent may have edited the file since, so this is the nearest row that still has the line's text."""
        same = [row for row, line in enumerate(lines) if (line.kind, line.text) == (self.kind, self.text)]
        return min(same, key=lambda row: abs(lines[row].new - self.new) + abs(lines[row].old - self.old), default=None)


def as_message(comments: Sequence[HeldComment], closing: str = "") -> str:
    parts = [comment_on(each.path, each.line, each.words) for each in comments]
    if len(parts) > 1:
        parts = [f"{len(parts)} comments on your changes:", *(f"{n}. {part}" for n, part in enumerate(parts, 1))]
    return "\n\n".join(filter(None, (*parts, closing.strip())))
