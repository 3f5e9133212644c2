"""A row of cells as a Textual strip, or as the bytes that turn one row into another on the owner's terminal."""

from __future__ import annotations

from functools import lru_cache

from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from loopdeck.terminal.emulator.pen import Colour, Pen, pen_of, style_of
from loopdeck.terminal.emulator.row import TAIL, GridRow
from loopdeck.terminal.emulator.text import JOINER

_EMOJI_STYLE = "\ufe0f"


def strip_of(row: GridRow, width: int) -> Strip:
    segments = [Segment(_measurable(row, start, end), _style(pen)) for start, end, pen in row.runs()]
    return Strip([*segments, Segment(" " * (width - len(row.chars)), _style(""))], width)


def on_theme(strip: Strip, theme: Style) -> Strip:
    """Use the theme's colours, because Textual dims the terminal's own colours to black under a popup."""

    def known(style: Style) -> Style:
        ink = theme.color if style.color and not style.color.triplet else None
        paper = theme.bgcolor if style.bgcolor and not style.bgcolor.triplet else None
        return style + Style.from_color(ink, paper)

    return Strip([Segment(text, style and known(style)) for text, style, _ in strip], strip.cell_length)


def is_beyond_strips(row: GridRow) -> bool:
    """Rich has no curly or coloured underline, and cannot know how wide a terminal makes an emoji."""
    return _has_clusters(row) or any(map(_has_fancy_underline, set(row.pens)))


def without_colour(row: GridRow) -> GridRow:
    return GridRow(row.chars, [_colourless(pen) for pen in row.pens])


def difference(old: GridRow, new: GridRow, x: int, y: int, width: int) -> str:
    """Paint the span in which two rows differ. `x` and `y` place the row on the owner's terminal."""
    if _has_clusters(old) or _has_clusters(new):
        return whole(new, x, y, width)
    length = max(len(old.chars), len(new.chars))
    old, new = _padded(old, length), _padded(new, length)
    start, end = 0, length
    while start < end and old.chars[start] == new.chars[start] and old.pens[start] == new.pens[start]:
        start += 1
    while start < end and old.chars[end - 1] == new.chars[end - 1] and old.pens[end - 1] == new.pens[end - 1]:
        end -= 1
    if start == end:
        return ""
    span = GridRow(new.chars[start:end], new.pens[start:end])
    return _move(x + start, y) + "".join(_in_pen(span.text(left, right), pen) for left, right, pen in span.runs())


def whole(row: GridRow, x: int, y: int, width: int) -> str:
    row = _padded(row, width)
    runs = (_in_pen(_pinned(row, start, end, x), pen) for start, end, pen in row.runs())
    return _move(x, y) + "".join(runs)


def _pinned(row: GridRow, start: int, end: int, x: int) -> str:
    """Terminals disagree on the width of emoji, so the column is named again after each."""
    parts, column = [], start
    while column < end:
        cell, following = row.chars[column], row.chars[column + 1] if column + 1 < end else ""
        if len(cell) == 1:
            parts.append("" if cell == TAIL else cell)
        elif following == TAIL or (following == " " and _EMOJI_STYLE in cell):
            parts.append(f"  \x1b[{x + column + 1}G{cell.rstrip(JOINER)}\x1b[{x + column + 3}G")
            column += 1
        else:
            parts.append(f"{cell.replace(_EMOJI_STYLE, '').rstrip(JOINER)}\x1b[{x + column + 2}G")
        column += 1
    return "".join(parts)


def _measurable(row: GridRow, start: int, end: int) -> str:
    """The run's text, changed where Rich would give it another width than it has here."""
    text = row.text(start, end)
    if text.isascii() or (_EMOJI_STYLE not in text and JOINER not in text and cell_len(text) == end - start):
        return text
    cells = row.chars[start:end]
    pairs = zip(cells, [*cells[1:], ""], strict=True)
    return "".join(_fitted(cell, 1 + (following == TAIL)) for cell, following in pairs if cell != TAIL)


def _fitted(cell: str, width: int) -> str:
    return next(text for text in (cell.rstrip(JOINER), cell[0], "\ufffd".ljust(width)) if cell_len(text) == width)


def _has_clusters(row: GridRow) -> bool:
    return len("".join(row.chars)) != len(row.chars)


def _padded(row: GridRow, length: int) -> GridRow:
    row = GridRow(row.chars[:], row.pens[:])
    row.pad(length)
    return row


def _move(x: int, y: int) -> str:
    return f"\x1b[{y + 1};{x + 1}H"


def _in_pen(text: str, pen: Pen) -> str:
    parameters, _, link = pen.partition(" ")
    if parameters:
        text = f"\x1b[{parameters}m{text}\x1b[m"
    return f"\x1b]8;;{link}\x1b\\{text}\x1b]8;;\x1b\\" if link else text


@lru_cache(1024)
def _has_fancy_underline(pen: Pen) -> bool:
    look = style_of(pen)
    return look.underline > 1 or look.underline_colour is not None


@lru_cache(1024)
def _colourless(pen: Pen) -> Pen:
    return pen_of(style_of(pen)._replace(fg=None, bg=None, underline_colour=None))


@lru_cache(4096)
def _style(pen: Pen) -> Style:
    look = style_of(pen)
    return Style(
        color=_colour(look.fg),
        bgcolor=_colour(look.bg),
        bold=look.bold,
        dim=look.dim,
        italic=look.italic,
        underline=bool(look.underline),
        blink=look.blink,
        reverse=look.reverse,
        conceal=look.conceal,
        strike=look.strike,
        overline=look.overline,
        link=look.link or None,
    )


def _colour(colour: Colour) -> Color:
    if colour is None:
        return Color.default()
    return Color.from_ansi(colour) if isinstance(colour, int) else Color.from_rgb(*colour)
