"""Moving through the scrollback by keyboard: search, select, copy."""

from __future__ import annotations

from typing import Literal

from loopdeck.terminal.emulator.row import TAIL
from loopdeck.terminal.emulator.text import without_unsafe
from loopdeck.ui.pane.view import CellPosition, Viewport

Outcome = Literal["stay", "leave", "copy"]

_STEPS = {"k": (-1, 0), "j": (1, 0), "h": (0, -1), "l": (0, 1)}
_STEPS |= {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_PAGES = {"pageup": -1.0, "ctrl+b": -1.0, "ctrl+u": -0.5, "pagedown": 1.0, "ctrl+f": 1.0, "ctrl+d": 0.5}


class ScrollbackBrowser:
    def __init__(self, view: Viewport, height: int, *, search: bool) -> None:
        self._view = view
        self._anchor: CellPosition | None = None
        self._whole_lines = False
        self._typed: str | None = "" if search else None
        self._query = ""
        self._notice = ""
        top = view.top(height)
        self.place = CellPosition(min(top + height - 1, view.last), 0)
        while self.place.line > top and view.row(self.place.line).is_blank():
            self.place = CellPosition(self.place.line - 1, 0)
        self._search_from = CellPosition(self.place.line + 1, 0)
        view.scrolled_to = top  # New output must not move the text being read.

    def moved_to(self, view: Viewport, height: int) -> ScrollbackBrowser:
        """A browser at the end of another view, with the same search."""
        other = ScrollbackBrowser(view, height, search=False)
        other.resume_search(self._typed, self._query, height)
        return other

    def resume_search(self, typed: str | None, query: str, height: int) -> None:
        self._typed, self._query = typed, query
        self._search(backwards=True, height=height)

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    @property
    def hint(self) -> str:
        if self._typed is not None:
            return f"search: {self._typed}▏"
        if self._anchor:
            return "y copy · esc drop the selection"
        again = "n older · N newer · " if self._query else ""
        return self._notice or f"q back · / search · {again}v select · y copy · j/k g/G move"

    def press(self, key: str, character: str | None, height: int) -> Outcome:
        self._notice = ""
        if self._typed is not None:
            self._edit_query(self._typed, key, character, height)
            return "stay"
        line, x = self.place
        match key:
            case "escape" if self._anchor:
                self._anchor = self._view.selection = None
            case "q" | "escape" | "ctrl+c":
                return "leave"
            case "y" | "enter":
                self._view.selection = self._view.selection or self._lines(line, line)
                return "copy"
            case "slash" | "question_mark":
                self._typed = ""
            case "n" | "N":
                self._search(backwards=key == "n", height=height)
            case "v" | "V" | "space":
                self._anchor, self._whole_lines = self.place, key == "V"
                self._go(line, x, height)
            case "g" | "G":
                self._go(self._view.first if key == "g" else self._view.last, 0, height)
            case "0" | "home":
                self._go(line, 0, height)
            case "dollar_sign" | "end":
                self._go(line, len("".join(cell[0] for cell in self._view.row(line).chars).rstrip(" ")) - 1, height)
            case _ if key in _STEPS:
                down, right = _STEPS[key]
                wide = self._view.row(line).chars[x + right : x + right + 1] == [TAIL]
                self._go(line + down, x + right * (1 + wide), height)
            case _ if key in _PAGES:
                self.scroll(int(_PAGES[key] * height), height)
        return "stay"

    def scroll(self, lines: int, height: int) -> None:
        self._view.scroll(lines, height)
        self._go(self.place.line + lines, self.place.x, height)

    def stay_in_view(self, height: int) -> None:
        """Bring the cursor back into view after a resize, or after the scrollback has dropped its line."""
        view, (line, x) = self._view, self.place
        top = view.top(height)
        self.place = CellPosition(max(top, min(line, top + height - 1, view.last)), min(x, view.screen.columns - 1))

    def paste(self, text: str) -> None:
        if self._typed is not None:
            self._typed += without_unsafe(text)

    def _edit_query(self, typed: str, key: str, character: str | None, height: int) -> None:
        if key in ("enter", "escape", "ctrl+c"):
            self._typed = None
            if key == "enter":
                self._query = typed or self._query
                self._search(backwards=True, height=height)
        elif key == "backspace":
            self._typed = typed[:-1]
        else:
            self.paste(character or "")

    def _search(self, backwards: bool, height: int) -> None:
        if not self._query:
            return
        if not (match := self._view.find(self._query, self._search_from, backwards)):
            self._notice = f"not found: {self._query}"
            return
        self._go(*match[0], height)
        if not self._anchor:
            self._view.selection = match

    def _go(self, line: int, x: int, height: int) -> None:
        view = self._view
        line = max(view.first, min(line, view.last))
        self.place = self._search_from = CellPosition(line, max(0, min(x, view.screen.columns - 1)))
        view.scrolled_to = max(line - height + 1, min(view.top(height), line))
        if self._anchor and self._whole_lines:
            view.selection = self._lines(self._anchor.line, line)
        else:
            view.selection = (self._anchor, self.place) if self._anchor else None

    def _lines(self, one: int, other: int) -> tuple[CellPosition, CellPosition]:
        """With the rows that they wrap over, since half a command or path is of no use."""
        view, first, last = self._view, min(one, other), max(one, other)
        while view.row(first - 1).wrapped:
            first -= 1
        while view.row(last).wrapped:
            last += 1
        return CellPosition(first, 0), CellPosition(last, view.screen.columns - 1)
