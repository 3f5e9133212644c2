"""The `[phone]` settings. A repository's file may not have them, since they decide who answers the owner's cards."""

from __future__ import annotations

import re

from pydantic import Field, ValidationInfo, field_validator

from loopdeck.store.settings.base import SettingsSection

_TOPIC_URL = re.compile(r"https?://(?:[A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?(?:/[A-Za-z0-9_-]{1,64})+")
UNGUESSABLE = 22
"""So many random letters and digits hold 128 bits."""


class PhoneSettings(SettingsSection):
    url: str = Field(default="", repr=False)
    """An ntfy topic. Without it nothing is sent anywhere."""
    answers: bool = False
    """Messages get buttons that answer their cards."""
    after_seconds: float = Field(default=120, ge=0, le=86_400)
    """How long a card waits, with nobody at the deck, before it is sent."""

    @field_validator("url")
    @classmethod
    def _names_a_topic(cls, url: str) -> str:
        if url and not _TOPIC_URL.fullmatch(url := url.rstrip("/")):
            raise ValueError("this is not https://SERVER/TOPIC; remove the line, and `loopdeck phone` makes a topic")
        return url

    @field_validator("answers")
    @classmethod
    def _has_a_secret_topic(cls, answers: bool, info: ValidationInfo) -> bool:
        if answers and 0 < len(info.data.get("url", "").rpartition("/")[2]) < UNGUESSABLE:
            raise ValueError(
                f"whoever guesses the topic could answer for you, so it needs {UNGUESSABLE} random characters or more; "
                "with answers off, `loopdeck phone --new` makes such a topic"
            )
        return answers
