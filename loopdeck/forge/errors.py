"""The ways in which a call to a forge fails. Each is a `Refusal`, so its message can be shown as it is."""

from __future__ import annotations

from loopdeck.model.errors import Refusal


class ForgeRefused(Refusal):
    """The forge understood the request and said no. Sending it again would not help."""

    def __init__(self, message: str, status: int, said: str) -> None:
        super().__init__(message)
        self.status, self.said = status, said


class ForgeUnavailable(Refusal):
    """No answer for now, through no fault of the request. A write may or may not have happened: look, then repeat."""

    retry_at = 0.0
    """When to try again, in seconds since the epoch. Until then, calls fail at once and send nothing."""


class ForgeOffline(ForgeUnavailable):
    """No connection, or no reply in time."""


class ForgeDown(ForgeUnavailable):
    """A 5xx, or a reply that is not the API's."""


class ForgeRateLimited(ForgeUnavailable):
    pass


class ForgeLoginNeeded(ForgeUnavailable):
    """The login is missing or has expired. It is read anew for the next call, so logging in again is enough."""
