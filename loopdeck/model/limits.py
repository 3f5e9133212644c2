"""Picks the valid readings of the usage limits, and interprets them."""

from __future__ import annotations

from collections.abc import Iterable

from loopdeck.model.usage import UsageWindow

LOW_PCT = 15.0
OLD_S = 10 * 60.0
"""A reading older than this is shown with its age."""
_LENGTHS_S = {"five_hour": 5 * 3600.0, "weekly": 7 * 86400.0}
_FORGOTTEN_S = 14 * 86400.0
_SKEW_S = 300.0

Key = tuple[str, str, str]


def key_of(window: UsageWindow) -> Key:
    return window.provider, window.group, window.kind


def figures_of(window: UsageWindow) -> tuple[float, float | None]:
    return window.remaining_pct, window.resets_at


def newest(readings: Iterable[UsageWindow], now: float) -> tuple[UsageWindow, ...]:
    """The latest reading of each window, so the order in which they arrive does not matter."""
    # Drop readings dated in the future, as after the clock was set back, since they would beat every real one.
    plausible = (each for each in readings if now - _FORGOTTEN_S < each.read_at < now + _SKEW_S)
    latest = {key_of(each): each for each in sorted(plausible, key=lambda each: (each.read_at, -each.remaining_pct))}
    return tuple(latest[key] for key in sorted(latest))


def is_expired(window: UsageWindow, now: float) -> bool:
    """Whether the limit has reset since the reading. What is left is then unknown, as it may be used elsewhere."""
    return now >= (window.resets_at or window.read_at + _LENGTHS_S[window.kind])


def current(windows: Iterable[UsageWindow], now: float) -> list[UsageWindow]:
    return [window for window in windows if not is_expired(window, now)]


def busiest(windows: Iterable[UsageWindow], now: float) -> UsageWindow | None:
    return min(current(windows, now), key=lambda window: window.remaining_pct, default=None)


def is_low(window: UsageWindow) -> bool:
    return window.remaining_pct < LOW_PCT


def end_of_limit(announced: float | None, windows: Iterable[UsageWindow], now: float) -> float | None:
    """When an agent that has hit a limit can go on, from the time in its message and the windows that it reported."""
    resets = [(window.resets_at, window.remaining_pct) for window in windows if window.resets_at]
    if announced is None:
        return max((at for at, left_pct in resets if left_pct <= 0 and at > now), default=None)
    if announced % 60:
        return announced
    # The announced time has no seconds, and a prompt sent a few seconds early would hit the same limit.
    return max((at for at, _ in resets if abs(at - announced) < 60), default=announced + 60)
