"""Limits and consumption, as providers report them. Times are seconds since the epoch."""

from __future__ import annotations

from typing import Literal

from loopdeck.model.frozen import frozen


@frozen
class UsageWindow:
    """One usage limit at the time it was read."""

    provider: str
    group: str
    kind: Literal["five_hour", "weekly"]
    remaining_pct: float
    resets_at: float | None
    read_at: float


@frozen
class Usage:
    """One model call."""

    id: str
    """Stays the same when the call is read again, also from a resumed or forked conversation."""
    at: float
    model: str
    input_tokens: int = 0
    """Excludes cached tokens."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """Set only if the provider reports it. loopdeck never estimates a price."""


@frozen
class ContextUsage:
    used_tokens: int
    window_tokens: int | None = None

    @property
    def share(self) -> float | None:
        return self.used_tokens / self.window_tokens if self.window_tokens else None
