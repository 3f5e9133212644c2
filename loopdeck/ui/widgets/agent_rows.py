"""What the list of agents, and the border of a pane, say of an agent."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from textual.content import Content

from loopdeck.model.agent import AgentView, Changes
from loopdeck.model.figures import moment, span
from loopdeck.model.loop import LaneView, LoopView
from loopdeck.model.states import State
from loopdeck.ui import look

MAX_NAME = 16


def agent_rows(views: Sequence[AgentView], loop: LoopView | None, now: float) -> dict[str, Content]:
    lanes = {lane.name: lane for lane in loop.lanes} if loop else {}
    # Lanes are listed in the loop's order, since those that start together come up in any order.
    places = {name: place for place, name in enumerate(lanes)}
    views = sorted(views, key=lambda view: places.get(view.spec.name, -1))
    labels = [(f"{view.spec.name} {view.spec.task}", view.spec.provider) for view in views]
    columns = zip(*(_cells(*label) for label in labels), strict=True)
    widths = tuple(max(cell.cell_length for cell in column) for column in columns)
    return {
        view.spec.name: _row(label, widths, _activity(view, lanes.get(view.spec.name), now), view.changes, view.queued)
        for view, label in zip(views, labels, strict=True)
    }


@lru_cache(256)
def _cells(name: str, provider: str) -> tuple[Content, Content]:
    return look.line(name).truncate(MAX_NAME, ellipsis=True), look.provider(provider)


@lru_cache(256)
def _row(
    label: tuple[str, str], widths: tuple[int, ...], doing: tuple[str, str, str], changes: Changes | None, queued: int
) -> Content:
    glyph, word, style = doing
    aligned = [cell.pad_right(width - cell.cell_length) for cell, width in zip(_cells(*label), widths, strict=True)]
    waiting = Content.styled(f"{queued} queued" if queued else "", look.MUTED)
    parts = [Content.styled(glyph, style), *aligned, look.line(word, style), look.changes(changes), waiting]
    return look.joined(parts, " ")


def _activity(view: AgentView, lane: LaneView | None, now: float) -> tuple[str, str, str]:
    glyph, word, style = look.state_of(view)
    if view.state is State.WORKING:
        return glyph, span(now - view.since), style
    if lane and lane.until:
        return glyph, f"until {moment(lane.until, now)}", style
    if lane and view.state is State.IDLE and not view.background:
        return look.NEEDS_YOU if lane.activity == "needs you" else ("◆", lane.activity, "$text-primary")
    return glyph, word, style


def pane_title(view: AgentView) -> Content:
    spec = view.spec
    parts = [look.line(spec.name, "bold"), look.provider(spec.provider), look.line(f"{spec.task} {spec.title}")]
    if spec.provider:
        parts += [look.line(spec.model), look.line(view.autonomy)]
    return look.joined(parts)


def pane_subtitle(view: AgentView) -> Content:
    glyph, word, style = look.state_of(view)
    context = ""
    if view.context:
        share = view.context.share
        context = f"context {view.context.used_tokens / 1000:.0f}k" if share is None else f"context {share:.0%}"
    state = look.line(f"{glyph} {word}{': ' if view.message else ''}{view.message}", style)
    return look.joined([state, look.line(context), look.line(view.spec.branch)])
