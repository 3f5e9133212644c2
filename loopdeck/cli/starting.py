"""For the commands that start a deck when there is none."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from loopdeck.cli.client import call, here
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths

# Some imports are late, so that `status` and `send` start without them.


def call_or_start(method: str, /, **params: Any) -> Any:
    from loopdeck.cli.lifecycle import ensure_deck

    paths = here()
    ensure_deck(paths)
    return call(paths, method, **params)


@contextlib.contextmanager
def deck_for_work(paths: DeckPaths, *, keep: bool = True) -> Iterator[None]:
    """A running deck. If it was started for work that is refused or not to `keep`, and is empty, it stops again."""
    from loopdeck.cli.lifecycle import ensure_deck, stop_deck

    started = ensure_deck(paths)
    try:
        yield
    except Refusal:
        keep = False
        raise
    finally:
        if started and not keep and _is_empty(call(paths, "status")):
            stop_deck(paths)


def _is_empty(status: dict[str, Any]) -> bool:
    from loopdeck.model.goal import ENDED

    return not (status["agents"] or status["loop"]) and all(goal["state"] in ENDED for goal in status["goals"])


def show_deck(paths: DeckPaths) -> bool:
    """Attach, and say whether there was a terminal to do that in."""
    from loopdeck.cli.lifecycle import attach_deck

    if at_terminal := os.isatty(0) and os.isatty(1):
        attach_deck(paths)
    return at_terminal
