"""The grid, and the state a program sets around it: modes, charsets, the alternate screen, the keyboard, the size."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

from pyte import charsets, modes

from loopdeck.terminal.emulator.grid import Grid
from loopdeck.terminal.emulator.pen import PLAIN, Pen
from loopdeck.terminal.emulator.reflow import fit_height, reflow, reflow_history
from loopdeck.terminal.emulator.row import GridRow

CURSOR_KEYS, ORIGIN, AUTOWRAP, CURSOR_SHOWN = 1, 6, 7, 25
MOUSE_CLICKS, MOUSE_DRAGS, MOUSE_MOTION, MOUSE_SGR = 1000, 1002, 1003, 1006
FOCUS_REPORTS, BRACKETED_PASTE, SYNCHRONISED = 1004, 2004, 2026
MOUSE_MODES = (MOUSE_CLICKS, MOUSE_DRAGS, MOUSE_MOTION)
ALTERNATE_MODES = (47, 1047, 1049)
PRIVATE_MODES = frozenset(
    {CURSOR_KEYS, ORIGIN, AUTOWRAP, CURSOR_SHOWN, MOUSE_SGR, FOCUS_REPORTS, BRACKETED_PASTE, SYNCHRONISED, *MOUSE_MODES}
)
ANSI_MODES = frozenset({modes.IRM, modes.LNM})
CHARSETS = {code: charsets.MAPS[code] for code in "B0"}

# The kitty keyboard flags that are supported: "disambiguate", "event types" and "alternate keys". Only key presses are
# sent, which all three allow.
_KITTY_FLAGS = 0b111
_MAX_KITTY_STACK = 16
_IN_FRAME = SYNCHRONISED << 5


class SavedCursor(NamedTuple):
    x: int = 0
    y: int = 0
    pen: Pen = PLAIN
    charsets: str = "BB"
    shifted: int = 0
    origin: bool = False


class EmulatorScreen(Grid):
    history_fits = True

    def reset(self) -> None:
        super().reset()
        self.saved_cursor = self.main_cursor = SavedCursor()
        self.cursor_shape = 0
        self.modify_other_keys = 0
        self.kitty_stacks = [[0], [0]]
        """One stack each for the main and the alternate screen, so that a program that dies leaves the
        shell's intact.
        """
        self.frames = 0
        """How many synchronised frames have begun."""

    def soft_reset(self) -> None:
        self.mode -= {modes.IRM, modes.DECOM, CURSOR_KEYS << 5}
        self.mode |= {modes.DECAWM, modes.DECTCEM}
        self.margins = None
        self.saved_cursor = SavedCursor()
        self.place_cursor(SavedCursor(self.cursor.x, self.cursor.y))

    # Modes

    def has(self, private_mode: int) -> bool:
        return private_mode << 5 in self.mode

    def set_mode(self, *numbers: int, **kwargs: Any) -> None:
        super().set_mode(*ANSI_MODES.intersection(numbers))
        self.choose_draw_path()

    def reset_mode(self, *numbers: int, **kwargs: Any) -> None:
        super().reset_mode(*ANSI_MODES.intersection(numbers))
        self.choose_draw_path()

    def set_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number in PRIVATE_MODES:
                if number in MOUSE_MODES:
                    self.reset_private_modes(number)
                elif number == SYNCHRONISED:
                    self.begin_frame()
                self.mode.add(number << 5)
                if number == ORIGIN:
                    self.cursor_position()
            elif number in ALTERNATE_MODES:
                self._enter_alternate()
            elif number == 1048:
                self.save_cursor()

    def reset_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number in MOUSE_MODES:
                self.mode.difference_update(mode << 5 for mode in MOUSE_MODES)
            elif number in PRIVATE_MODES:
                self.mode.discard(number << 5)
                if number == ORIGIN:
                    self.cursor_position()
            elif number in ALTERNATE_MODES:
                self._leave_alternate(restore_cursor=number == 1049)
            elif number == 1048:
                self.restore_cursor()

    def begin_frame(self) -> None:
        self.frames += _IN_FRAME not in self.mode
        self.mode.add(_IN_FRAME)

    def end_frame(self) -> None:
        self.mode.discard(_IN_FRAME)

    def show_cursor(self) -> None:
        self.mode.add(modes.DECTCEM)

    def hide_cursor(self) -> None:
        self.mode.discard(modes.DECTCEM)

    def set_cursor_shape(self, shape: int = 0) -> None:
        if shape <= 6:
            self.cursor_shape = shape

    # Charsets and the saved cursor

    def define_charset(self, code: str, mode: str) -> None:
        super().define_charset(code if code in CHARSETS else "B", mode)
        self.choose_draw_path()

    def shift_in(self) -> None:
        super().shift_in()
        self.choose_draw_path()

    def shift_out(self) -> None:
        super().shift_out()
        self.choose_draw_path()

    def cursor_state(self) -> SavedCursor:
        codes = "".join("B" if table is CHARSETS["B"] else "0" for table in (self.g0_charset, self.g1_charset))
        return SavedCursor(self.cursor.x, self.cursor.y, self.pen, codes, self.charset, self.has(ORIGIN))

    def place_cursor(self, saved: SavedCursor) -> None:
        self.cursor.x, self.cursor.y = min(saved.x, self.columns - 1), min(saved.y, self.lines - 1)
        self.pen, self.charset = saved.pen, saved.shifted
        self.g0_charset, self.g1_charset = (CHARSETS[code] for code in saved.charsets)
        (self.mode.add if saved.origin else self.mode.discard)(modes.DECOM)
        self.choose_draw_path()

    def save_cursor(self) -> None:
        # One saved cursor, as in a real terminal. pyte keeps a stack, which grows without limit.
        self.saved_cursor = self.cursor_state()

    def restore_cursor(self) -> None:
        self.place_cursor(self.saved_cursor)

    # The alternate screen

    @property
    def alternate(self) -> bool:
        return self.main_rows is not None

    def _enter_alternate(self) -> None:
        if self.main_rows is None:
            self.main_cursor = self.cursor_state()
            self.main_rows, self.rows = self.rows, [GridRow([], []) for _ in self.rows]

    def _leave_alternate(self, restore_cursor: bool) -> None:
        if self.main_rows is not None:
            self.rows, self.main_rows = self.main_rows, None
            self.kitty_stacks[1] = [0]
            if restore_cursor:
                self.place_cursor(self.main_cursor)

    # The keyboard

    @property
    def kitty_flags(self) -> int:
        return self.kitty_stacks[self.alternate][-1]

    def push_kitty_flags(self, flags: int = 0) -> None:
        stack = self.kitty_stacks[self.alternate]
        stack.append(flags & _KITTY_FLAGS)
        del stack[:-_MAX_KITTY_STACK]

    def pop_kitty_flags(self, count: int = 1) -> None:
        self.kitty_stacks[self.alternate] = self.kitty_stacks[self.alternate][: -(count or 1)] or [0]

    def set_kitty_flags(self, flags: int = 0, how: int = 1) -> None:
        flags = {2: self.kitty_flags | flags, 3: self.kitty_flags & ~flags}.get(how, flags)
        self.kitty_stacks[self.alternate][-1] = flags & _KITTY_FLAGS

    def set_key_modifiers(self, resource: int = 4, level: int = 0) -> None:
        if resource == 4:
            self.modify_other_keys = min(level, 2)

    # Size

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        lines, columns = lines or self.lines, columns or self.columns
        if (lines, columns) == (self.lines, self.columns):
            return
        cursor = self.cursor
        if self.main_rows is None:
            cursor.x, cursor.y = self._fit_main(self.rows, cursor.x, cursor.y, lines, columns)
        else:
            x, y = self._fit_main(self.main_rows, self.main_cursor.x, self.main_cursor.y, lines, columns)
            self.main_cursor = self.main_cursor._replace(x=x, y=y)
            # The alternate screen is only cut to size, since its program redraws it.
            for row in self.rows:
                row.cut(columns)
            cursor.x, cursor.y = min(cursor.x, columns - 1), fit_height(self.rows, deque(maxlen=0), cursor.y, lines)
        if columns != self.columns:
            self.tabstops = set(range(8, columns, 8))
        self.lines, self.columns, self.margins = lines, columns, None

    def fit_history(self) -> None:
        """Rewrap the scrollback before reading it.

        A resize puts this off, since thirty full ones would take seconds.
        """
        if not self.history_fits:
            reflow_history(self.history, self.columns, len(self.history))
            self.history_fits = True

    def _fit_main(self, rows: list[GridRow], x: int, y: int, lines: int, columns: int) -> tuple[int, int]:
        before = len(self.history)
        if columns != self.columns:
            x, y = reflow(rows, self.history, x, y, columns)
            self.history_fits = False
        if not self.history_fits:
            reflow_history(self.history, columns, lines)  # Only as many lines as could come back onto the screen.
        y = fit_height(rows, self.history, y, lines)
        self.scrolled += len(self.history) - before
        return x, y
