"""The secrets behind a message's buttons. Each is good once, for one option of one card, and for a short time.

They are only ever in memory, so no file can give one away, and a restart ends them all.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from enum import Enum

GOOD_FOR_S = 15 * 60
REMEMBERED = 1000
"""So many secrets are kept, dead ones included, to tell a replayed reply from a forged one in the log."""


class ReplyFault(Enum):
    FORGED = "it matches no button"
    REPLAYED = "a button of that message has been used already"
    STALE = "its card has been answered or has changed"
    EXPIRED = "its button has expired"


@dataclass(slots=True)
class PhoneButton:
    item: str
    option: int
    expires_at: float
    fault: ReplyFault | None = None


class PhoneButtons:
    def __init__(self) -> None:
        self._by_secret: dict[str, PhoneButton] = {}

    def issue(self, item: str, option: int, now: float) -> str:
        if len(self._by_secret) >= REMEMBERED:
            del self._by_secret[next(iter(self._by_secret))]
        secret = secrets.token_urlsafe(16)
        self._by_secret[secret] = PhoneButton(item, option, now + GOOD_FOR_S)
        return secret

    def spend(self, reply: str, now: float) -> tuple[PhoneButton | None, ReplyFault | None]:
        """The button that a reply names, and why it must not be obeyed. Every button of its card is dead afterwards."""
        button = self._by_secret.get(reply.strip())
        if button is None:
            return None, ReplyFault.FORGED
        if button.fault:
            return button, button.fault
        self.end(button.item, ReplyFault.REPLAYED)
        return button, ReplyFault.EXPIRED if now >= button.expires_at else None

    def end(self, item: str, fault: ReplyFault = ReplyFault.STALE) -> None:
        for button in self._by_secret.values():
            if button.item == item and not button.fault:
                button.fault = fault
