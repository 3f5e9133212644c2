"""What the list of agents, and the border of a pane, say of an agent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from textual.content import Content

from loopdeck.model.agent import AgentView, Changes
from loopdeck.model.figures import moment, span
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.loop import LaneRole, LaneView, LoopView
from loopdeck.model.pulls import PullView
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import line
from loopdeck.ui import look
from loopdeck.ui.attention import own_row
from loopdeck.ui.short_paths import shortened
from loopdeck.ui.widgets.pull_rows import pull_look

MAX_NAME, LEAST_NAME, TIME_COLS = 20, 8, 4
ONE_LINE_COLS = 70
"""A list this wide has room for a row's words beside its figures."""
ROLES = {LaneRole.REVIEWER: "review", LaneRole.SCOUT: "advice"}
LANE_WORDS = {"proving": "being checked", "review": "in review", "tripped": "stuck", "staged": "ready to merge"}
"""A loop's words for what becomes of a lane's work, where they are not plain."""


class _Row(NamedTuple):
    glyph: str
    style: str
    name: str
    provider: str
    elapsed: str
    result: Changes | PullView | str | None
    """Its line counts, or its pull request or a word in their place."""
    words: str
    words_style: str


class _Columns(NamedTuple):
    name: int
    provider: int
    result: int
    whole: int
    two_lines: bool


def agent_rows(
    views: Sequence[AgentView],
    items: Sequence[InboxItem],
    loop: LoopView | None,
    now: float,
    room: tuple[int, int],
    pulls: Mapping[str, PullView],
) -> dict[str, Content]:
    """A row for each card that has no agent, and then for each agent. `room` is the most that the list can show."""
    lanes = {lane.name: lane for lane in loop.lanes} if loop else {}
    # Lanes are listed in the loop's order, since those that start together come up in any order.
    places = {name: place for place, name in enumerate(lanes)}
    cards = {item.card.agent: item.card for item in reversed(items)}
    rows = {
        view.spec.name: _agent_row(
            view, lanes.get(view.spec.name), cards.get(view.spec.name), pulls.get(view.spec.name), now
        )
        for view in sorted(views, key=lambda view: places.get(view.spec.name, -1))
    }
    others = {own_row(item): item.card for item in items if item.card.agent not in rows}
    count, (cols, lines) = len(rows) + len(others), room
    two_lines = cols < ONE_LINE_COLS and 2 * count <= lines
    # The last column is left to the scroll bar.
    columns = _columns(list(rows.values()), cols - 1, two_lines)
    drawn = {key: _card_row(card, two_lines) for key, card in others.items()}
    return drawn | {key: _drawn(row, columns) for key, row in rows.items()}


def _columns(rows: Sequence[_Row], cols: int, two_lines: bool) -> _Columns:
    provider = max((look.provider(row.provider).cell_length for row in rows), default=0)
    result = max((_result(row.result).cell_length for row in rows), default=0)
    name = max((look.line(row.name).cell_length for row in rows), default=0)
    room = cols - len("? ") - 1 - provider - 1 - TIME_COLS - 1 - result
    return _Columns(min(name, MAX_NAME, max(room, LEAST_NAME)), provider, result, cols, two_lines)


@lru_cache(256)
def _result(result: Changes | PullView | str | None) -> Content:
    if isinstance(result, PullView):
        return look.line(result.brief, pull_look(result)[1])
    return look.line(result, look.GOOD) if isinstance(result, str) else look.changes(result)


@lru_cache(256)
def _drawn(row: _Row, columns: _Columns) -> Content:
    name = look.line(row.name, "bold" if row.glyph in "?●" else "").truncate(columns.name, ellipsis=True, pad=True)
    provider = look.provider(row.provider).truncate(columns.provider, pad=True)
    elapsed = Content.styled(row.elapsed.rjust(TIME_COLS), look.MUTED)
    left = Content.assemble((f"{row.glyph} ", row.style), name, " ", provider, " ", elapsed)
    result, words = _result(row.result), look.line(row.words, row.words_style)
    if columns.whole >= ONE_LINE_COLS:
        return Content.assemble(left, " ", result.pad_left(columns.result - result.cell_length), "  ", words)
    if not columns.two_lines:
        return Content.assemble((f"{row.glyph} ", row.style), name, " ", elapsed, " ", words)
    gap = max(columns.whole - left.cell_length - result.cell_length, 1)
    return Content.assemble(left, result.pad_left(gap), "\n  ", words)


def _card_row(card: Card, two_lines: bool) -> Content:
    glyph, word, style = look.NEEDS_YOU
    about = card.text.strip().partition("\n")[0] or word
    first = Content.assemble((f"{glyph} ", style), look.line(card.title or card.kind, "bold"))
    return Content.assemble(first, "\n  " if two_lines else "  ", look.line(line(about), look.WARN))


def _agent_row(view: AgentView, lane: LaneView | None, card: Card | None, pull: PullView | None, now: float) -> _Row:
    glyph, words, style = _state(view, lane, card, now)
    words_style = look.WARN if glyph == "?" else "" if view.unread else look.MUTED
    if lane and glyph != "?":
        words = f"{lane.title} · {words}" if view.state is State.WORKING else f"{words} · {lane.title}"
    if view.queued:
        words = f"{view.queued} to send · {words}"
    age_s = now - view.since
    # Only work has a running clock, so a deck where nothing runs draws nothing.
    elapsed = span(age_s) if view.state is State.WORKING or age_s >= 60 else "now"
    name = f"{lane.task} {ROLES.get(lane.role, '')}" if lane else view.spec.name
    # An agent that has gone back to work after its pull request ended shows its line counts again.
    is_news = pull and not (pull.ended_at and pull.ended_at < view.since)
    result = pull if is_news else "merged" if view.merged else view.changes
    return _Row(glyph, style, name, view.spec.provider, elapsed, result, words, words_style)


def _state(view: AgentView, lane: LaneView | None, card: Card | None, now: float) -> tuple[str, str, str]:
    """A glyph, what to say under the name, and the glyph's style."""
    glyph, word, style = look.state_of(view)
    if card:
        glyph, word, style = look.NEEDS_YOU
        about = line(shortened(card, view.spec.cwd).text) if card.kind in DIALOG_STATES else card.title
        return glyph, f"{word}: {about}", style
    if view.state is State.WORKING:
        return glyph, view.doing or line(" ".join(view.spec.command)) or word, style
    if lane and lane.until:
        return glyph, f"waits until {moment(lane.until, now)}", style
    if view.state is not State.IDLE or view.background:
        return glyph, f"{word}: {line(view.message)}" if view.message else word, style
    if lane:
        plain = LANE_WORDS.get(lane.activity, lane.activity)
        return look.NEEDS_YOU if lane.activity == "needs you" else ("◆", plain, "$text-primary")
    if view.unread:
        glyph, word, style = look.UNREAD
    elif view.merged:
        glyph, style = "✓", look.GOOD
    return glyph, view.last_words or word, style


def pane_title(view: AgentView) -> Content:
    spec = view.spec
    parts = [look.agent_name(spec.name, spec.task), look.provider(spec.provider), look.line(spec.title)]
    if spec.provider:
        parts += [look.line(spec.model), look.line(view.autonomy)]
    return look.joined([*parts, Content(f":{view.port}" if view.port and not spec.owner else "")])


def pane_subtitle(view: AgentView) -> Content:
    glyph, word, style = look.state_of(view)
    context = ""
    if view.context:
        share = view.context.share
        context = f"context {view.context.used_tokens / 1000:.0f}k" if share is None else f"context {share:.0%}"
    state = look.line(f"{glyph} {word}{': ' if view.message else ''}{view.message}", style)
    return look.joined([state, look.line(context), look.line(view.spec.branch)])
