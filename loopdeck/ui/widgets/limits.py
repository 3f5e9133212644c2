"""Limits as the top bar and the panel show them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from textual.content import Content

from loopdeck.model import figures, limits
from loopdeck.model.usage import UsageWindow
from loopdeck.ui import look
from loopdeck.ui.widgets.text import Text

UNKNOWN = Content.styled("unknown", look.MUTED)
_MAX_NAME = 18


def gauge(window: UsageWindow, cells: int) -> Content:
    """A bar of what is left of a limit, readable without colour."""
    exact = window.remaining_pct / 100 * cells
    full = max(round(exact), min(math.ceil(exact), 1))
    low = limits.is_low(window)
    return Content.assemble(("▆" * full, look.WARN if low else look.GOOD), ("▁" * (cells - full), look.MUTED))


def share(window: UsageWindow, suffix: str = "") -> Content:
    words = f"{figures.percent(window)}{suffix}"
    return Content.styled(f"{words} !", f"bold {look.WARN}") if limits.is_low(window) else Content(words)


def busiest(windows: Iterable[UsageWindow], now: float, *, named: bool = True) -> Content:
    """The limit with the least left; empty when every reading has expired."""
    window = limits.busiest(windows, now)
    if window is None:
        return Content()
    name = look.provider(window.provider) if named else Content()
    age = Content.styled(figures.age(window, now), look.MUTED)
    # A weekly limit is labelled, so that it is not taken for the five-hour one.
    kind = Content("week" if window.kind == "weekly" else "")
    return look.joined([name, kind, gauge(window, 4), share(window, " left"), age], " ")


class LimitsPanel(Text):
    def draw(self, windows: Sequence[UsageWindow], in_use: Iterable[str], now: float) -> None:
        """Every window that was read, and a row for each provider in use that has none."""
        known = {window.provider for window in windows}
        share_cols = max((share(window).cell_length for window in windows), default=0)
        rows = [(_name(window), _state(window, now, share_cols)) for window in windows]
        rows += [(look.provider(name), UNKNOWN) for name in sorted(set(in_use) - known)]
        width = max((name.cell_length for name, _ in rows), default=0)
        shown = Content("\n").join(name.pad_right(width + 1 - name.cell_length) + state for name, state in rows)
        self.set_class(bool(rows), "-filled")
        self.show(shown)


def _name(window: UsageWindow) -> Content:
    *group, kind = figures.window_name(window).split()
    name = look.joined([look.provider(window.provider), look.line(" ".join(group[:1]))], " ")
    return name.truncate(_MAX_NAME - len(kind) - 1, ellipsis=True) + f" {kind}"


def _state(window: UsageWindow, now: float, share_cols: int) -> Content:
    if limits.is_expired(window, now):
        return UNKNOWN
    # Only the reading's age or the reset time fits. The age wins, so that an old figure does not look fresh.
    note = figures.age(window, now) or (figures.moment(window.resets_at, now) if window.resets_at else "")
    return look.joined(
        [gauge(window, 4), share(window).truncate(share_cols, pad=True), Content.styled(note, look.MUTED)], " "
    )
