"""The hub's two lists, and what it says of the selected row. All that a deck has sent is drawn as plain text."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from rich.cells import cell_len
from textual.content import Content

from loopdeck.deck.status import AgentStatus, LoopStatus
from loopdeck.hub.hub import FollowedMachine, Hub
from loopdeck.hub.seen import SeenDeck
from loopdeck.model.figures import moment, plural
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import InboxItem
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import line
from loopdeck.ui import look
from loopdeck.ui.short_paths import shortened
from loopdeck.ui.widgets.bars import LOOP_WORDS

MAX_NAME = 18


@frozen
class HubRow:
    """A line of a list, and what it stands for."""

    text: Content
    machine: FollowedMachine | None = None
    """Only on the row of a machine that is not connected."""
    deck: SeenDeck | None = None
    agent: AgentStatus | None = None
    item: InboxItem | None = None

    @property
    def place(self) -> str:
        """The key of its agent's row in the list of decks, or else of its deck's."""
        key = self.deck.key if self.deck else ""
        return f"{key}/{self.agent.name}" if self.agent else key

    @property
    def folder(self) -> str:
        return (self.agent.worktree or self.deck.repo) if self.agent and self.deck else ""


def _width(names: Iterable[str]) -> int:
    return min(max(map(cell_len, names), default=0), MAX_NAME)


def inbox_rows(hub: Hub) -> dict[str, HubRow]:
    cards, rows = hub.cards(), {}
    cols = _width(deck.name for deck, _ in cards), _width(item.card.agent for _, item in cards)
    for deck, item in cards:
        agent = deck.has.agents.get(item.card.agent)
        card = shortened(item.card, (agent.worktree or deck.repo) if agent else "")
        about = line(card.text[:400]) if card.kind in DIALOG_STATES else card.title or card.kind
        text = _card_text(deck.name, cols, card.agent, about, deck.live)
        # A card that changes gets a new id, and its row keeps the selection all the same.
        rows[item.id if item.key in rows else item.key] = HubRow(text, deck=deck, agent=agent, item=item)
    return rows


@lru_cache(256)
def _card_text(deck: str, cols: tuple[int, int], agent: str, about: str, live: bool) -> Content:
    glyph, _, style = look.NEEDS_YOU
    name = look.line(deck, "bold").truncate(cols[0], ellipsis=True, pad=True)
    who = look.line(agent).truncate(cols[1], ellipsis=True, pad=True) if agent else Content()
    text = look.joined([name, who, look.line(about, look.WARN)], " ")
    return Content.assemble((f"{glyph} ", style), text) if live else Content.styled(f"· stale {text.plain}", look.MUTED)


def deck_rows(hub: Hub) -> dict[str, HubRow]:
    rows, decks = {}, hub.decks()
    agents = [agent for deck in decks for agent in deck.has.agents.values()]
    cols, provider_cols = _width(map(_name, agents)), _width(agent.provider for agent in agents)
    for machine in hub.machines:
        if not machine.connected and (machine.machine.host or machine.problem):
            rows[f"{machine.machine.host}:"] = HubRow(_machine_text(machine), machine=machine)
        for deck in (deck for deck in decks if deck.machine is machine.machine):
            rows[deck.key] = HubRow(_deck_text(deck), deck=deck)
            cards = {item.card.agent: item for item in reversed(deck.has.items.values())}
            for name, agent in deck.has.agents.items():
                item = cards.get(name)
                state = look.NEEDS_YOU if item else _state(agent)
                text = _agent_text(_name(agent), cols, agent.provider, provider_cols, state, deck.live)
                row = HubRow(text, deck=deck, agent=agent, item=item)
                rows[row.place] = row
    return rows


def _machine_text(machine: FollowedMachine) -> Content:
    name = look.line(machine.machine.host or "this machine", "bold")
    if not machine.problem:
        return Content.assemble(("· ", look.MUTED), name, ("  connecting", look.MUTED))
    return Content.assemble(("✗ ", look.BAD), name, "  ", look.line(machine.problem, look.BAD))


def _deck_text(deck: SeenDeck) -> Content:
    if not deck.live:
        about = look.line(stale(deck) or deck.problem, look.WARN)
    else:
        about = _loop(deck.loop) if deck.loop else Content.styled("" if deck.has.agents else "no agents", look.MUTED)
    return look.joined([look.line(deck.name, "bold $text-primary"), about], "  ")


def stale(deck: SeenDeck) -> str:
    return f"stale since {moment(deck.stale_since, time.time())}" if deck.stale_since else ""


def _loop(loop: LoopStatus) -> Content:
    state = look.line(f"loop {LOOP_WORDS.get(loop.state, loop.state)}", look.GOOD if loop.state == "running" else "")
    counts = (("landed", loop.landed), ("to do", (*loop.ready, *loop.hold)), ("stopped", loop.parked))
    figures = [Content(f"{len(tasks)} {word}") for word, tasks in counts if tasks or word == "landed"]
    return look.joined([look.line(f"waits for {loop.waiting_for}", look.WARN) if loop.waiting_for else state, *figures])


def _name(agent: AgentStatus) -> str:
    return agent.task or agent.name


def _state(agent: AgentStatus) -> tuple[str, str, str]:
    """A glyph, what to say, and the glyph's style."""
    glyph, word, style = look.UNREAD if agent.unread else look.STATES[agent.state]
    if agent.state is State.IDLE and agent.background:
        return "▶", "background", look.GOOD
    if agent.state is State.IDLE:
        return glyph, line(agent.last_words) or word, style
    return glyph, f"{word}: {line(agent.message)}" if agent.message else word, style


@lru_cache(512)
def _agent_text(
    name: str, cols: int, provider: str, provider_cols: int, state: tuple[str, str, str], live: bool
) -> Content:
    glyph, words, style = state
    text = Content.assemble(
        (f"  {glyph} ", style),
        look.line(name, "bold" if glyph in "?●" else "").truncate(cols, ellipsis=True, pad=True),
        " ",
        look.provider(provider).truncate(provider_cols, pad=True),
        " ",
        look.line(words, look.WARN if glyph == "?" else "" if glyph == "●" else look.MUTED),
    )
    return text if live else Content.styled(text.plain, look.MUTED)


def title(row: HubRow) -> Content:
    if row.deck is None:
        return look.line(row.machine.machine.host if row.machine else "", "bold")
    agent = row.agent
    names = [look.agent_name(agent.name, agent.task or ""), look.provider(agent.provider)] if agent else []
    return look.joined([look.line(row.deck.name, "bold"), *names])


def card_title(row: HubRow, item: InboxItem) -> Content:
    """It names the deck first, because a narrow border loses its end."""
    names = (row.deck.name if row.deck else "", item.card.agent)
    return look.joined([*(look.line(name, "bold") for name in names), look.line(item.card.title or item.card.kind)])


def details(row: HubRow) -> Content:
    return Content("\n").join(_details(row))


def _details(row: HubRow) -> Iterator[Content]:
    if machine := row.machine:
        yield look.text(machine.problem or "Connecting…", look.BAD if machine.problem else look.MUTED)
        if machine.problem and machine.retries_itself:
            yield Content.styled("The hub keeps trying.", look.MUTED)
    if (deck := row.deck) is None:
        return
    if not deck.live:
        yield look.text(": ".join(filter(None, (stale(deck).capitalize(), deck.problem))), look.WARN)
    if agent := row.agent:
        glyph, words, style = _state(agent)
        yield Content.assemble((f"{glyph} ", style), look.line(words))
        pull = agent.pr and f"PR {agent.pr.number or ''} {agent.pr.note}"
        queued = f"{agent.queued} to send" if agent.queued else ""
        facts = [look.line(agent.branch or ""), look.changes(agent.changes), look.line(pull or ""), look.line(queued)]
        yield look.joined(facts)
        return
    yield look.joined([look.line(deck.repo), Content(plural(len(deck.has.agents), "agent") if deck.live else "")])
    if loop := deck.loop:
        yield Content()
        yield look.joined([look.line(loop.name, "bold"), _loop(loop)])
        yield from (look.line(f"{lane.task} {lane.activity}") for lane in loop.lanes)
        yield from (look.line(f"‖ {task} {loop.notes.get(task, '')}", look.WARN) for task in loop.parked)


def summary(decks: Sequence[SeenDeck], machines: Sequence[FollowedMachine]) -> list[Content]:
    live = [deck for deck in decks if deck.live]
    agents = [agent for deck in live for agent in deck.has.agents.values() if agent.provider != "shell"]
    working = sum(agent.state is State.WORKING for agent in agents)
    lost = sum(bool(machine.problem) for machine in machines)
    return [
        Content.styled("hub", "bold"),
        Content.styled(f"✗ {lost} unreachable" if lost else "", look.BAD),
        Content.styled(f"▶ {working} working" if working else "", look.GOOD),
        Content(plural(len(live), "deck")),
    ]


def recent_text(host: str, repo: str) -> Content:
    folder, _, name = repo.rpartition("/")
    return look.joined([look.line(f"{host}:{name}" if host else name, "bold"), look.line(folder, look.MUTED)], "  ")
