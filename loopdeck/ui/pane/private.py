"""Every use of Textual's and Rich's private API. Their versions are pinned, and a test fails if any of this moves."""

from __future__ import annotations

from typing import Any

from rich.color import ColorSystem
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.content import Content
from textual.driver import Driver
from textual.geometry import Region
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import OptionList


def driver_of(app: App[Any]) -> Driver | None:
    return app._driver


def render_in_true_colour(app: App[Any]) -> None:
    app.console._color_system = ColorSystem.TRUECOLOR


def parse_key(key: str) -> list[Message]:
    """Textual's events for one whole key or a run of text, without its wait after ESC."""
    parser = XTermParser()
    return [*parser.feed(key), *parser.feed("")]


def replace_row(rows: OptionList, key: str, row: Content) -> None:
    """Repaint one row of a list, where Textual's own way renders all of them again."""
    index, option, cache = rows.get_option_index(key), rows.get_option(key), rows._option_render_cache
    height = row.plain.count("\n") + 1
    if rows.styles.text_wrap != "nowrap" or height != str(option.prompt).count("\n") + 1:
        # A wrapped row may change its height, so Textual has to lay out the list again.
        rows.replace_option_prompt(key, row)
        return
    option._set_prompt(row)
    for stale in [each for each in cache.keys() if each[0] is option]:  # noqa: SIM118  It cannot be iterated.
        cache.discard(stale)
    rows.refresh_lines(rows._index_to_line.get(index, index), height)


class MouseParser:
    def __init__(self) -> None:
        self._parser = XTermParser()

    def parse(self, report: str) -> Message | None:
        return self._parser.parse_mouse_code(report)


class VisibleRegion:
    """Where a widget is, if all of it shows. Worked out once for each layout."""

    def __init__(self, widget: Widget) -> None:
        self._widget = widget
        self._layout: object = None
        self._region: Region | None = None

    def region(self, screen: Screen[Any]) -> Region | None:
        front_to_back = screen._compositor.visible_widgets
        if front_to_back is not self._layout:
            self._layout, self._region = front_to_back, self._find(front_to_back)
        return self._region

    def _find(self, front_to_back: dict[Widget, tuple[Region, Region]]) -> Region | None:
        if self._widget not in front_to_back:
            return None
        region, clip = front_to_back[self._widget]
        for other, (other_region, other_clip) in front_to_back.items():
            if other is self._widget:
                break
            if other_region.intersection(other_clip).intersection(region).area:
                return None
        return region if clip.contains_region(region) else None
