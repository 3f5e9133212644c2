"""How far the loop has come, and what has happened since the owner left."""

from __future__ import annotations

from textual.content import Content

from loopdeck.model import figures
from loopdeck.model.loop import LoopView
from loopdeck.model.story import News
from loopdeck.ui import look

CELLS = 16
NEWS = {"landed": ("✓", look.GOOD), "parked": ("‖", look.WARN), "waiting for you": ("?", f"bold {look.WARN}")}


def progress_bar(loop: LoopView | None) -> Content:
    """Landed, parked, under way and still to start, each with a glyph of its own."""
    if loop is None:
        return Content()
    started = {lane.task for lane in loop.lanes} | {task.id for task in loop.landing}
    waiting = {task.id for task in (*loop.ready, *loop.hold)} - started
    parts = (
        (len(loop.landed), "█", look.GOOD),
        (len(loop.parked), "▚", look.WARN),
        (len(started), "▒", "$text-primary"),
        (len(waiting), "░", look.MUTED),
    )
    total, so_far, bar = sum(count for count, _, _ in parts), 0, Content()
    for count, glyph, style in parts if total else ():
        so_far += count
        # Rounded down, so that the bar is full only when every task has landed.
        bar += Content.styled(glyph * (CELLS * so_far // total - len(bar)), style)
    return Content(f"{len(loop.landed)}/{total} ") + bar if total else bar


def _count(word: str, count: int) -> Content:
    glyph, style = NEWS[word]
    return Content.styled(f"{glyph} {count} {'stopped' if word == 'parked' else word}", style)


def news_line(news: News, now: float) -> list[Content]:
    counts = [_count(word, len(rows)) for word, rows in news.parts.items()]
    return [Content.styled(f"Since {figures.moment(news.since, now)}", "bold"), *counts]


def news_page(news: News) -> Content:
    blocks = []
    for word, rows in news.parts.items():
        lines = [Content.assemble(look.line(name, "bold"), " ", look.line(about)) for name, about in rows]
        blocks.append(Content("\n").join([_count(word, len(rows)), *lines]))
    return Content("\n\n").join(blocks) or Content("Nothing has landed or stopped, and nothing waits for you.")
