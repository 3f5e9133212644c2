"""Which provider can take work now, and when one will again."""

from __future__ import annotations

import re
from dataclasses import replace

from loopdeck.loop import wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.policy import HOUR, MINUTE, Route
from loopdeck.loop.state import Outage
from loopdeck.model.loop import LaneRole
from loopdeck.model.usage import Window

_NO_CREDIT = re.compile(r"credit balance|out of credits?|insufficient_quota|quota exceeded|billing", re.IGNORECASE)
_MAX_STRIKES = 6


def choose(loop: Draft, role: LaneRole, *, rather_not: str = "") -> Route | None:
    """The first of the role's routes that has room."""
    open_routes = [route for route in loop.policy.routes_for(role) if has_room(loop, route)]
    others = [route for route in open_routes if route.provider != rather_not]
    return next(iter(others or open_routes), None)


def has_room(loop: Draft, route: Route) -> bool:
    time = room_at(loop, route)
    return time is not None and loop.due(time)


def room_at(loop: Draft, route: Route) -> float | None:
    """When the route has room above the owner's reserve. None if that takes the owner."""
    outage = loop.outages.get(route.provider)
    if outage and outage.until is None:
        return None
    spent = (_expiry(window) for window in _windows(loop, route) if window.remaining_pct <= loop.policy.reserve_pct)
    return max((outage.until or 0.0 if outage else 0.0, *spent))


def next_room(loop: Draft, role: LaneRole) -> float | None:
    times = [room_at(loop, route) for route in loop.policy.routes_for(role)]
    return min((time for time in times if time is not None), default=None)


def is_out(loop: Draft, provider: str) -> bool:
    """It would refuse a prompt. A provider that is only down to the reserve still finishes what it began."""
    outage = loop.outages.get(provider)
    return outage is not None and (outage.until is None or not loop.due(outage.until))


def is_out_of_credit(message: str) -> bool:
    return bool(_NO_CREDIT.search(message))


def limit_hit(loop: Draft, route: Route, message: str, resets_at: float | None, *, resumes_itself: bool) -> None:
    exhausted = [_expiry(window) for window in _windows(loop, route) if window.remaining_pct <= 1]
    until = resets_at or max(exhausted, default=0.0)
    if until <= loop.now:
        # A CLI that resumes itself knows the time, and a prompt of ours on a guess would cancel its retry.
        until = loop.now + (5 * HOUR if resumes_itself and not resets_at else _pause_s(loop, route.provider))
    _take_out(loop, route.provider, message or "usage limit", until)
    outage = loop.outages[route.provider]
    loop.outages[route.provider] = replace(outage, limit_ends=max(outage.limit_ends, until))


def failing(loop: Draft, provider: str, message: str) -> None:
    """Rest a provider whose errors do not pass, for longer each time, and in the end leave it to the owner."""
    hopeless = _strikes(loop, provider) >= _MAX_STRIKES
    _take_out(loop, provider, message or "errors", None if hopeless else loop.now + _pause_s(loop, provider))


def lost(loop: Draft, provider: str, reason: str) -> None:
    _take_out(loop, provider, reason, None)


def restore(loop: Draft, provider: str) -> None:
    """It has been seen at work again."""
    if is_out(loop, provider):
        loop.outages[provider] = replace(loop.outages[provider], until=loop.now, limit_ends=0.0)


def put_right(loop: Draft, provider: str) -> None:
    """The owner says that it can be used again."""
    if is_out(loop, provider):
        outage = loop.outages[provider]
        if outage.limit_ends > loop.now:
            outage = replace(outage, reason="usage limit")
        loop.outages[provider] = replace(outage, until=max(loop.now, outage.limit_ends))


def served(loop: Draft, provider: str) -> None:
    """A turn has ended well, so the provider's next trouble is a new one."""
    if _strikes(loop, provider):
        loop.outages[provider] = replace(loop.outages[provider], strikes=0)


def _take_out(loop: Draft, provider: str, reason: str, until: float | None) -> None:
    reason = wording.line(reason)
    if not is_out(loop, provider):
        loop.outages[provider] = Outage(reason, until, _strikes(loop, provider) + 1)
        loop.decide("route", f"{provider} takes no work for now: {reason}")
    elif (known := loop.outages[provider]).until is not None and (until is None or until > known.until):
        loop.outages[provider] = replace(known, reason=reason, until=until)


def _strikes(loop: Draft, provider: str) -> int:
    return loop.outages[provider].strikes if provider in loop.outages else 0


def _pause_s(loop: Draft, provider: str) -> float:
    return min(5 * MINUTE * 2.0 ** min(_strikes(loop, provider), 4), HOUR)


def _windows(loop: Draft, route: Route) -> list[Window]:
    groups = ("default", route.group.lower())
    return [w for w in loop.windows if w.provider == route.provider and w.group.lower() in groups]


def _expiry(window: Window) -> float:
    return window.resets_at or window.read_at + HOUR
