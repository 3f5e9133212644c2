"""Answering inbox items, and moving between them."""

from __future__ import annotations

from loopdeck.ui import answering
from loopdeck.ui.main_screen import Action, MainScreen


def _bring_a_card(screen: MainScreen) -> None:
    if not screen.card.item:
        screen.next_item()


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
    Action("next", "space", "Go to the next card or unread turn", MainScreen.next_stop),
    _answer_action("yes", "y", "Yes, this once"),
    _answer_action("no", "n", "No"),
    _answer_action("reason", "r", "Answer in words, or say why not"),
    Action(
        "next_item",
        "i",
        "Go to the next card",
        lambda screen: screen.next_item(),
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
