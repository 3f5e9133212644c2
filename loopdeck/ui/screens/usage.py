"""The usage screen: a summary, a row for each provider, and the selected one in full."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Resize
from textual.widgets import Static

from loopdeck.model import figures, limits
from loopdeck.model.ledger import ProviderUsage, UsageLine, UsageReport, by_task, total
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup, Scroller, frame
from loopdeck.ui.widgets.limits import UNKNOWN, busiest, gauge, share
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import FittedText

REDRAW_S = 5.0
"""The page is redrawn this often, because no event says that times and ages have grown."""
PLOT_ROWS, DAY_COLS, GAUGE_CELLS, BRIEF_COLS = 4, 9, 20, 64
LEAST_DAY_COLS = len("Mon 31 ")
SPARE_COLUMNS = ("cached", "turns", "in", "out", "worked")
"""In the order in which a narrow table leaves them out."""
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_NEWLINE = Content("\n")


class UsageScreen(ReadOnlyPopup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("u", "back")]

    def __init__(self) -> None:
        super().__init__()
        self._report: UsageReport | None = None
        self._summary, self._rows, self._detail = Static(id="summary"), Rows(), FittedText(lambda width: Content())
        self._scroller = Scroller(self._detail)

    def compose(self) -> ComposeResult:
        hints = {"j/k": "move", "enter": "open", "esc": "back"}
        yield frame("Usage in the last seven days", hints, self._summary, self._rows, self._scroller, classes="wide")

    def on_mount(self) -> None:
        self.app.attempt(self._follow())

    async def _follow(self) -> None:
        while self in self.app.screen_stack:
            self._report = report = await self.app.deck.usage.report()
            self._summary.update(summary(report))
            self._draw_rows()
            self._draw_detail()
            await asyncio.sleep(REDRAW_S)

    def on_resize(self, event: Resize) -> None:
        self._draw_rows()

    def _draw_rows(self) -> None:
        if self._report:
            self._rows.show(provider_rows(self._report, brief=self.app.size.width < BRIEF_COLS))

    def _draw_detail(self) -> None:
        for each in self._report.providers if self._report else ():
            if self._report and each.provider == self._rows.selected:
                self._detail.fit(partial(detail, each, self._report.at))

    def on_option_list_option_highlighted(self) -> None:
        self._draw_detail()
        self._scroller.scroll_home(animate=False)

    def on_option_list_option_selected(self) -> None:
        self.add_class("-opened")
        self._scroller.focus()

    def action_back(self) -> None:
        if self.has_class("-opened"):
            self.remove_class("-opened")
            self._rows.focus()
        else:
            self.dismiss(None)


def summary(report: UsageReport) -> Content:
    totals = total(report.lines)
    facts = {
        "Worked": Content(figures.span(totals.worked_s)),
        "Busiest limit": busiest(report.windows, report.at) or UNKNOWN,
        "Spend": Content(figures.mixed_spend(report.lines)),
        "Turns": Content(str(totals.turns)),
    }
    return _NEWLINE.join(Content.assemble((f"{name:15}", look.MUTED), value) for name, value in facts.items())


def provider_rows(report: UsageReport, *, brief: bool) -> dict[str, Content]:
    providers = sorted(report.providers, key=lambda each: not (each.lines or each.windows))
    width = max((len(each.provider) for each in providers), default=0)
    rows = {}
    for each, used in zip(providers, figures.aligned([_used(each) for each in providers], left=0), strict=True):
        name = look.provider(each.provider).pad_right(width - len(each.provider))
        limit = busiest(each.windows, report.at, named=False) or Content.styled("limits unknown", look.MUTED)
        if brief:
            used = _used(each)[-1].ljust(max(len(_used(other)[-1]) for other in providers))
        rows[each.provider] = look.joined([name, Content.styled(used, "" if each.lines else look.MUTED), limit], "  ")
    return rows


def _used(usage: ProviderUsage) -> tuple[str, str, str]:
    totals = usage.totals
    if not usage.lines:
        return "", "", "not used"
    return (
        figures.span(totals.worked_s),
        f"{totals.turns} turn{'' if totals.turns == 1 else 's'}",
        figures.spend(totals),
    )


def detail(usage: ProviderUsage, now: float, cols: int) -> Content:
    heading = look.joined([look.provider(usage.provider), Content(figures.described(usage.totals))])
    parts = [[heading, *_windows(usage, now, cols)]]
    if usage.lines:
        parts += [_plot(usage, cols), _table(figures.table_cells(usage.lines), 2, cols), _tasks(usage.lines, cols)]
    return Content("\n\n").join(_NEWLINE.join(part) for part in parts if part)


def _windows(usage: ProviderUsage, now: float, cols: int) -> list[Content]:
    width = max((len(figures.window_name(window)) for window in usage.windows), default=0)
    rows = []
    for window in usage.windows:
        name = look.text(figures.window_name(window).ljust(width))
        if limits.is_expired(window, now):
            rows.append(look.joined([name, Content.styled(figures.reading(window, now), look.MUTED)], "  "))
            continue
        resets = f"resets {figures.moment(window.resets_at, now)}" if window.resets_at else ""
        age = figures.age(window, now)
        notes = Content.styled(", ".join(filter(None, (resets, age and f"read {age}"))), look.MUTED)
        cells = GAUGE_CELLS if width < GAUGE_CELLS and cols >= BRIEF_COLS else GAUGE_CELLS // 4
        rows.append(look.joined([name, gauge(window, cells), share(window, " left"), notes], "  "))
    return rows or [Content.styled("Its limits are unknown: it has not reported any.", look.MUTED)]


def _plot(usage: ProviderUsage, cols: int) -> list[Content]:
    """Tokens by day. Any use at all shows."""
    day_cols = max(min(DAY_COLS, cols // len(usage.days)), LEAST_DAY_COLS)
    days = usage.days[-max(cols // day_cols, 1) :]
    tokens = [totals.tokens for _, totals in days]
    if not any(tokens):
        return []
    heights = [math.ceil(each / max(tokens) * PLOT_ROWS * 8) for each in tokens]

    def row(cells: Sequence[str], style: str = "") -> Content:
        return Content.styled("".join(cell.center(day_cols) for cell in cells), style)

    bars = [
        row([_EIGHTHS[min(max(height - level * 8, 0), 8)] * (day_cols - 4) for height in heights], "$text-primary")
        for level in reversed(range(PLOT_ROWS))
    ]
    return [
        Content.styled("Tokens by day", "bold"),
        *bars,
        row([figures.count(each) if each else "·" for each in tokens]),
        row([day.strftime("%a %d") for day, _ in days], look.MUTED),
    ]


def _table(cells: Sequence[Sequence[str]], left: int, cols: int) -> list[Content]:
    """A row that wrapped would scramble the columns, so a narrow table has fewer of them."""
    for count in range(len(SPARE_COLUMNS) + 1):
        kept = [place for place, name in enumerate(cells[0]) if name not in SPARE_COLUMNS[:count]]
        rows = figures.aligned([[row[place] for place in kept] for row in cells], left=left)
        if len(rows[0]) <= cols:
            break
    return [row.truncate(cols, ellipsis=True) for row in (look.text(rows[0], "bold"), *map(look.text, rows[1:]))]


def _tasks(lines: Sequence[UsageLine], cols: int) -> list[Content]:
    """Only where a task had several agents: otherwise the table by agent has said it."""
    tasks = by_task(lines)
    if len(tasks) == sum(bool(line.task) for line in lines):
        return []
    rows = [(task, *figures.cells(totals)) for task, totals in tasks.items()]
    return _table([("task", *figures.COLUMNS), *rows], 1, cols)
