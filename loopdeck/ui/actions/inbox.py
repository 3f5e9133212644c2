"""Answering inbox items, and moving between them."""

from __future__ import annotations

from loopdeck.ui import answering
from loopdeck.ui.main_screen import Action, MainScreen


def open_pane(screen: MainScreen) -> None:
    if screen.card.item:
        screen.select(screen.card.item.card.agent)
        screen.pane.take_keyboard()


def _answer_action(name: str, key: str, label: str) -> Action:
    def applies(screen: MainScreen) -> bool:
        return bool(answering.chosen(screen.card, key))

    return Action(name, key, label, lambda screen: screen.answer(key), applies)


def _has_pane(screen: MainScreen) -> bool:
    item = screen.card.item
    return item is not None and any(view.spec.name == item.card.agent for view in screen.deck.agents.views())


ACTIONS = (
    _answer_action("yes", "y", "Yes, this once"),
    _answer_action("no", "n", "No"),
    _answer_action("reason", "r", "Answer in words, or say why not"),
    Action(
        "next_item",
        "i",
        "Show the next inbox item",
        lambda screen: screen.next_item(),
        lambda screen: len(screen.deck.inbox()) > 1,
    ),
    Action(
        "view_item",
        "v",
        "Show the item on the whole screen",
        MainScreen.show_whole_card,
        lambda screen: bool(screen.card.item),
    ),
    Action("open_item", "o", "Type in the pane that the item comes from", open_pane, _has_pane),
)
