"""A cell's style.

A pen is a string: canonical SGR parameters, then a space and the address if the cell is a link. Strings are fast to
hash and compare, go into the scrollback as they are, and can be written straight to a real terminal.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

Pen = str
Colour = int | tuple[int, int, int] | None
PLAIN: Pen = ""


class CellStyle(NamedTuple):
    bold: bool = False
    dim: bool = False
    italic: bool = False
    blink: bool = False
    reverse: bool = False
    conceal: bool = False
    strike: bool = False
    overline: bool = False
    underline: int = 0
    """0 none, 1 single, 2 double, 3 curly, 4 dotted, 5 dashed."""
    fg: Colour = None
    bg: Colour = None
    underline_colour: Colour = None
    link: str = ""


_FLAGS = {1: "bold", 2: "dim", 3: "italic", 5: "blink", 7: "reverse", 8: "conceal", 9: "strike", 53: "overline"}
_COLOURS = {38: "fg", 48: "bg", 58: "underline_colour"}
_CHANGES: dict[int, dict[str, Any]] = {
    0: {name: value for name, value in CellStyle()._asdict().items() if name != "link"},
    **{code: {name: True} for code, name in _FLAGS.items()},
    **{code + 20: {_FLAGS[code]: False} for code in (3, 5, 7, 8, 9)},
    **{code + 1: {name: None} for code, name in _COLOURS.items()},
    **{first + i: {"fg": index + i} for first, index in ((30, 0), (90, 8)) for i in range(8)},
    **{first + i: {"bg": index + i} for first, index in ((40, 0), (100, 8)) for i in range(8)},
    6: {"blink": True},
    21: {"underline": 2},
    22: {"bold": False, "dim": False},
    24: {"underline": 0},
    55: {"overline": False},
}


@lru_cache(4096)
def style_of(pen: Pen) -> CellStyle:
    parameters, _, link = pen.partition(" ")
    return _changed(CellStyle(link=link), parameters)


def pen_of(style: CellStyle) -> Pen:
    codes = [str(code) for code, name in _FLAGS.items() if getattr(style, name)]
    if style.underline:
        codes.append("4" if style.underline == 1 else f"4:{style.underline}")
    for code, name in _COLOURS.items():
        colour = getattr(style, name)
        if isinstance(colour, tuple):
            codes.append("{};2;{};{};{}".format(code, *colour))
        elif colour is not None and colour < 16 and code != 58:
            codes.append(str(code - 8 + colour if colour < 8 else code + 44 + colour))
        elif colour is not None:
            codes.append(f"{code};5;{colour}")
    return with_link(";".join(codes), style.link)


@lru_cache(8192)
def after_sgr(pen: Pen, parameters: str) -> Pen:
    return pen_of(_changed(style_of(pen), parameters))


def with_link(pen: Pen, link: str) -> Pen:
    parameters = pen.partition(" ")[0]
    return f"{parameters} {link}" if link else parameters


@lru_cache(1024)
def eraser(pen: Pen) -> Pen:
    """Erased cells take the background colour and nothing else."""
    return pen_of(CellStyle(bg=style_of(pen).bg))


def _changed(style: CellStyle, parameters: str) -> CellStyle:
    changes: dict[str, Any] = {}
    groups = ([int(number or 0) for number in group.split(":")] for group in parameters.split(";"))
    for code, *details in groups:
        if code == 4:
            changes["underline"] = min(details[0], 5) if details else 1
        elif code in _COLOURS:
            if len(details) > 4 and details[0] == 2:
                del details[1]  # The colon form may name a colour space.
            colour = _colour(iter(details) if details else (group[0] for group in groups))
            if colour is not None:
                changes[_COLOURS[code]] = colour
        else:
            changes.update(_CHANGES.get(code, ()))
    return style._replace(**changes)


def _colour(numbers: Iterator[int]) -> Colour:
    match list(islice(numbers, {5: 1, 2: 3}.get(kind := next(numbers, 0), 0))):
        case [index] if kind == 5 and index < 256:
            return index
        case [red, green, blue] if max(red, green, blue) < 256:
            return red, green, blue
    return None
