"""Finds out why a deck does not answer, and says what to do about it."""

from __future__ import annotations

from contextlib import suppress

from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.keeper import client, lock
from loopdeck.terminal.keeper.wire import Message

STATE_PATIENCE_S = 5
NO_DECK = "No deck is running here."
NOT_UP_YET = "The deck is starting or stopping. Try again in a moment."


def why_down(paths: DeckPaths) -> str:
    """What to tell the owner when the control socket does not answer."""
    if (holder := lock.holder(str(paths.lock))) is None:
        return f"{NO_DECK} `loopdeck` opens one, and `loopdeck start` starts one in the background."
    if not holder.foreground and has_lost_socket(paths):
        return socket_gone(paths)
    try:
        state = keeper_state(paths) or {}
    except Refusal as refusal:
        return str(refusal)
    return state.get("failure") or NOT_UP_YET


def keeper_state(paths: DeckPaths) -> Message | None:
    with suppress(TimeoutError):
        if channel := client.send(str(paths.keeper_socket), "state"):
            return client.await_reply(channel, STATE_PATIENCE_S)
    return None


def has_lost_socket(paths: DeckPaths) -> bool:
    # In this order: a keeper that ends gives up its claim before it removes its socket.
    return not paths.keeper_socket.exists() and lock.holder(str(paths.lock)) is not None


def socket_gone(paths: DeckPaths) -> str:
    return f"The deck runs, but {paths.keeper_socket} has been removed. Run `loopdeck stop`, then open it again."
