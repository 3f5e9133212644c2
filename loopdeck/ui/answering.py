"""Turns a key on a card into an answer. The answer always names the item that was on the screen."""

from __future__ import annotations

from functools import partial

from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice, Role
from loopdeck.ui.app import InboxApp
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.widgets.card import CardView, first, offered, takes_words

LETTERS = {"yes": "y", "no": "n", "reason": "r"}
"""What each action is called on a card, whichever key the owner has given it."""


def letters(keymap: Keymap) -> dict[str, str]:
    return {letter: keymap.shown(action) for action, letter in LETTERS.items()}


def chosen(view: CardView, key: str) -> tuple[int, ...]:
    """The options that `y`, `n`, `r` or a digit stands for; none if it means nothing on this card."""
    if view.item is None:
        return ()
    card = view.item.card
    if key == "y" and card.multiple:
        return tuple(sorted(view.ticked))
    if key.isdecimal():
        index = int(key) - 1 if int(key) <= len(offered(card)) else None
    else:
        index = {"y": first(card, Role.YES), "n": first(card, Role.NO), "r": takes_words(card)}[key]
    return () if index is None else (index,)


def press(app: InboxApp, view: CardView, key: str, *, clicked: bool = False) -> bool:
    """Act on a key. False if it would agree to a card of which a part has not been shown."""
    item, options = view.item, chosen(view, key)
    if item is None or not options:
        return True
    if not view.armed:
        app.keystrokes.came_too_early()
        return True
    roles = {item.card.options[index].role for index in options}
    in_words = key == "r" or Role.TEXT in roles
    if item.card.multiple and key.isdecimal():
        view.ticked ^= set(options)
        view.draw_options()
        app.keystrokes.was_no_text()
        return True
    if not (in_words or roles == {Role.NO} or view.whole):
        return False
    armed_at = view.armed_at

    def act(stood_alone: bool) -> None:
        view.mark("")
        # While the key waited, the card may have been replaced or covered.
        if not (stood_alone and view.armed and view.armed_at == armed_at and view.screen.is_active):
            return
        if in_words:
            _ask_for_words(app, view, item, options, "Why not?" if Role.NO in roles else "Your answer")
        else:
            _send(app, view, item, options, "")

    if clicked:
        act(True)
    else:
        view.mark(key, options)
        app.keystrokes.hold(partial(view.call_later, act))
    return True


def _ask_for_words(app: InboxApp, view: CardView, item: InboxItem, options: tuple[int, ...], title: str) -> None:
    card = item.card
    about = card.note if card.draft else card.text
    prompt = MessagePrompt(card.title if card.draft else title, about, card.draft, draft_key=f"answer {item.key}")
    app.push_screen(prompt, lambda text: _send(app, view, item, options, text) if text else None)


def _send(app: InboxApp, view: CardView, item: InboxItem, options: tuple[int, ...], text: str) -> None:
    async def send() -> None:
        try:
            await app.cards.choose(item.id, Choice(options, text))
        except Exception:
            view.answered = False
            if text:
                app.notify(f"Your words were: {text}", markup=False, timeout=20)
            raise
        finally:
            view.busy = False
            view.disarm()

    view.busy = view.answered = True
    view.draw_options()
    app.attempt(send())
