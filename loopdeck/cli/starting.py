"""For the commands that start a deck when there is none."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from loopdeck.cli.client import call, here
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths

# `lifecycle` is imported late, as most commands that share a module with these do without it.


def call_or_start(method: str, /, **params: Any) -> Any:
    from loopdeck.cli.lifecycle import ensure_deck

    paths = here()
    ensure_deck(paths)
    return call(paths, method, **params)


@contextlib.contextmanager
def deck_for_work(paths: DeckPaths) -> Iterator[None]:
    """A running deck. If it was started for work that is then refused, and has nothing else, it is stopped again."""
    from loopdeck.cli.lifecycle import ensure_deck, stop_deck

    started = ensure_deck(paths)
    try:
        yield
    except Refusal:
        if started and not any(map(call(paths, "status").get, ("agents", "loop", "goals"))):
            stop_deck(paths)
        raise


def show_deck(paths: DeckPaths) -> bool:
    """Attach, and say whether there was a terminal to do that in."""
    from loopdeck.cli.lifecycle import attach_deck

    if at_terminal := os.isatty(0) and os.isatty(1):
        attach_deck(paths)
    return at_terminal
