"""Answering."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopdeck.ui import answering
from loopdeck.ui.actions.action import Action
from loopdeck.ui.screens.card import WholeCard

if TYPE_CHECKING:
    from loopdeck.ui.main_screen import MainScreen


def answer(screen: MainScreen, key: str) -> None:
    if not answering.press(screen.app, screen.card, key):
        show_whole(screen)


def show_whole(screen: MainScreen) -> None:
    if screen.card.item:
        screen.app.push_screen(WholeCard(screen.card.item))


def open_pane(screen: MainScreen) -> None:
    if screen.card.item:
        screen.select(screen.card.item.card.agent)
        screen.pane.take_keyboard()


def _answer_action(name: str, key: str, label: str) -> Action:
    def applies(screen: MainScreen) -> bool:
        return bool(answering.chosen(screen.card, key))

    return Action(name, key, label, lambda screen: answer(screen, key), applies)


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
    Action("view_item", "v", "Show the item on the whole screen", show_whole, lambda screen: bool(screen.card.item)),
    Action("open_item", "o", "Type in the pane that the item comes from", open_pane, _has_pane),
)
