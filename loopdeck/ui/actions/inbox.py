"""Answering inbox items, and moving between them."""

from __future__ import annotations

from loopdeck.ui import answering, attention
from loopdeck.ui.attention import Stop
from loopdeck.ui.main_screen import Action, MainScreen


def next_stop(screen: MainScreen) -> None:
    stops = screen.snapshot.stops
    if Stop(screen.agent_name) in stops:
        screen.deck.agents.mark_read(screen.agent_name)
    elif not stops:
        screen.app.tell("Nothing needs you, and nothing is unread.")
    _go_to(screen, attention.after(screen.here, stops))


def next_item(screen: MainScreen) -> None:
    _go_to(screen, attention.after(screen.here, [stop for stop in screen.snapshot.stops if stop.item]))


def _go_to(screen: MainScreen, stop: Stop | None) -> None:
    if stop:
        screen.select(stop.row, stop.item)
        if not screen.has_class("-zoomed"):
            screen.set_focus(screen.agents)
        if screen.agent:
            screen.deck.agents.mark_read(screen.agent_name)


def _bring_a_card(screen: MainScreen) -> None:
    if not screen.card.item:
        next_item(screen)


def open_pane(screen: MainScreen) -> None:
    _bring_a_card(screen)
    screen.type_in(screen.agent_name)


def view_item(screen: MainScreen) -> None:
    _bring_a_card(screen)
    screen.show_whole_card()


def _answer_action(name: str, key: str, label: str) -> Action:
    def applies(screen: MainScreen) -> bool:
        return bool(answering.chosen(screen.card, key))

    return Action(name, key, label, lambda screen: screen.answer(key), applies)


def _has_pane(screen: MainScreen) -> bool:
    item = screen.card.item or next(iter(screen.deck.inbox()), None)
    return item is not None and screen.deck.agents.find(item.card.agent) is not None


ACTIONS = (
    Action("next", "space", "Go to the next card or unread turn", next_stop),
    _answer_action("yes", "y", "Yes, this once"),
    _answer_action("no", "n", "No"),
    _answer_action("reason", "r", "Answer in words, or say why not"),
    Action(
        "next_item",
        "i",
        "Go to the next card",
        next_item,
        lambda screen: any(item is not screen.card.item for item in screen.deck.inbox()),
    ),
    Action(
        "view_item",
        "v",
        "Show the card on the whole screen",
        view_item,
        lambda screen: bool(screen.deck.inbox()),
    ),
    Action("open_item", "o", "Type in the pane that the card comes from", open_pane, _has_pane),
)
