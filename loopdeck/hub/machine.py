"""What the hub needs of a machine, whether it is this one or one that ssh reaches."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import PurePosixPath
from typing import Any, Protocol

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

ITSELF = ""
"""In place of a deck's id, it asks the machine: `clock` gives its time, and `decks` streams the list of its decks."""
MAX_LINE_BYTES = 32 * 1024 * 1024
FRESH_S = 5.0
"""An answer that has not reached its deck in this time is dropped there."""
ANSWER_PATIENCE_S = 120.0
GARBLED = "It sent something that this loopdeck cannot read. Install the same version on both machines."


class NotRunning(Refusal):
    """The deck has stopped, or was never started."""


class LinkLost(Refusal):
    """The machine or the deck cannot be reached now. What was on its way may or may not have arrived."""


class NeedsFixing(LinkLost):
    """Trying again will not help until the owner has done something."""


class Machine(Protocol):
    host: str
    """Empty for this machine."""
    same_accounts: bool

    def connected(self) -> AbstractAsyncContextManager[object]:
        """`replies` works only inside it."""

    def replies(
        self, deck: str, method: str, params: Mapping[str, Any], deadline: float | None = None
    ) -> AsyncGenerator[Any, None]:
        """The results of a deck's command. After `deadline`, on that machine's clock, it is not started."""

    def opening(self, repo: str) -> list[str]:
        """The command that shows the deck of this repository in the owner's terminal, and starts it if need be."""


@frozen
class ListedDeck:
    id: str
    repo: str
    """Empty if the deck has not recorded it, or it is gone."""
    may_run: bool
    """It has a socket. Only connecting tells for sure."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.repo).name or self.id


def listed(reply: Any) -> list[ListedDeck]:
    """A reply to `decks`. The most recently used comes first."""
    try:
        return [ListedDeck(str(each["id"]), str(each["repo"]), bool(each["may_run"])) for each in reply]
    except (KeyError, TypeError) as error:
        raise NeedsFixing(GARBLED) from error


def on_host(machine: Machine, name: str) -> str:
    return f"{machine.host}:{name}" if machine.host else name


async def ask(machine: Machine, deck: str, method: str, deadline: float | None = None, /, **params: Any) -> Any:
    """The first result of a command."""
    async with aclosing(machine.replies(deck, method, params, deadline)) as replies:
        async for reply in replies:
            return reply
    raise LinkLost("The deck stopped before it had replied.")


def refuse_if_late(deadline: object) -> None:
    if isinstance(deadline, int | float) and time.time() > deadline:
        raise Refusal("The answer was held up on its way, so it was dropped. Look at the card, and answer again.")


async def send_answer(machine: Machine, deck: str, method: str, /, **params: Any) -> None:
    """Send it once, and now or never.

    A link or a deck can stall and come back, and would then go on with what it holds. So the answer carries a
    deadline, which is read from the far clock first, since two machines' clocks may differ.
    """
    try:
        async with asyncio.timeout(FRESH_S):
            deadline = float(await ask(machine, ITSELF, "clock")) + FRESH_S
    except (TimeoutError, LinkLost, TypeError, ValueError) as error:
        raise Refusal(f"{machine.host} does not reply, so nothing was sent. Answer again when it is back.") from error
    try:
        async with asyncio.timeout(ANSWER_PATIENCE_S):
            await ask(machine, deck, method, deadline, **params)
    except (TimeoutError, LinkLost) as error:
        raise Refusal(
            "The deck did not confirm the answer, which will not be sent again. "
            "If the card is still there once the deck is back, answer it anew."
        ) from error
