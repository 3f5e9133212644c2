"""Which route can take work now, and when one will again.

An outage is kept under the name of what it stops: a provider, one model of a provider, or every lane on this machine.
"""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import error_messages, wording
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import HOUR, MINUTE, Route
from loopdeck.loop.state import Lane, LaneFault, Outage
from loopdeck.model.loop import LaneRole
from loopdeck.model.usage import UsageWindow

MACHINE = "this machine"
_MAX_STRIKES = 6


def name_of(loop: MutableLoop, route: Route) -> str:
    """Its provider, and its model too if the loop has routes on several of that provider's models."""
    every = (other for routes in loop.policy.routes.values() for other in routes)
    if any(other.provider == route.provider and other.model != route.model for other in every):
        return f"{route.provider} ({route.model or 'default model'})"
    return route.provider


def choose(loop: MutableLoop, role: LaneRole, *, rather_not: str = "") -> Route | None:
    """The first of the role's routes that has room."""
    open_routes = [route for route in loop.policy.routes_for(role) if has_room(loop, route)]
    others = [route for route in open_routes if route.provider != rather_not]
    return next(iter(others or open_routes), None)


def has_room(loop: MutableLoop, route: Route) -> bool:
    time = room_at(loop, route)
    return time is not None and loop.due(time)


def room_at(loop: MutableLoop, route: Route) -> float | None:
    """When a new lane can start on the route, above the owner's reserve. None if that takes the owner."""
    if (end := _end_of(loop, (*_names(loop, route), MACHINE))) is None or route.provider in loop.start_ups:
        return None
    spent = (_expiry(window) for window in _windows(loop, route) if window.remaining_pct <= loop.policy.reserve_pct)
    return max((end, *spent))


def next_room(loop: MutableLoop, role: LaneRole) -> float | None:
    times = [room_at(loop, route) for route in loop.policy.routes_for(role)]
    return min((time for time in times if time is not None), default=None)


def is_out(loop: MutableLoop, route: Route) -> bool:
    """It would refuse a prompt. A route that is only down to the reserve still finishes what it began."""
    end = out_until(loop, route)
    return end is None or not loop.due(end)


def out_until(loop: MutableLoop, route: Route) -> float | None:
    return _end_of(loop, _names(loop, route))


def needing_owner(loop: MutableLoop) -> dict[str, Outage]:
    """The outages that the owner is told of: all but limits and errors that are expected to pass."""
    return {name: outage for name, outage in loop.outages.items() if outage.until is None or outage.fault}


def described(name: str, outage: Outage) -> str:
    what = f"Lanes could not start on {name}" if name == MACHINE else f"{name} could not be used"
    return f"{what}: {outage.fault.reason if outage.fault else outage.reason}"


def limit_hit(loop: MutableLoop, route: Route, message: str, resets_at: float | None, *, resumes_itself: bool) -> None:
    name = name_of(loop, route) if error_messages.is_limit_of_a_model(message) else route.provider
    exhausted = [_expiry(window) for window in _windows(loop, route) if window.remaining_pct <= 1]
    until = resets_at or max(exhausted, default=0.0)
    if until <= loop.now:
        # A CLI that resumes itself knows the time, and a prompt of ours on a guess would cancel its retry.
        until = loop.now + (5 * HOUR if resumes_itself and not resets_at else _pause_s(loop, name))
    _take_out(loop, name, message or "usage limit", until)
    outage = loop.outages[name]
    loop.outages[name] = replace(outage, limit_ends=max(outage.limit_ends, until))


def failing(loop: MutableLoop, name: str, message: str) -> None:
    """Rest what goes on failing, for longer each time, and in the end leave it to the owner."""
    hopeless = _strikes(loop, name) >= _MAX_STRIKES
    _take_out(loop, name, message or "errors", None if hopeless else loop.now + _pause_s(loop, name))


def at_fault(loop: MutableLoop, fault: LaneFault) -> None:
    """What has worked in this loop may work again by itself. What never has needs the owner."""
    running = any(lane.launched_at is not None and _is_there(loop, lane, fault) for lane in loop.lanes.values())
    has_worked = fault.where in loop.served or (fault.at_start and running)
    (failing if has_worked else lost)(loop, fault.where, fault.reason)
    loop.outages[fault.where] = replace(loop.outages[fault.where], fault=fault)


def lost(loop: MutableLoop, name: str, reason: str) -> None:
    _take_out(loop, name, reason, None)


def restore(loop: MutableLoop, route: Route) -> None:
    """It has been seen at work again."""
    for name in _names(loop, route):
        if _is_out(loop, name):
            loop.outages[name] = replace(loop.outages[name], until=loop.now, limit_ends=0.0)


def mark_fixed(loop: MutableLoop, name: str) -> None:
    """It can be used again, as soon as no limit holds."""
    outage = replace(loop.outages[name], fault=None)
    if _is_out(loop, name):
        reason = "usage limit" if outage.limit_ends > loop.now else outage.reason
        outage = replace(outage, reason=reason, until=max(loop.now, outage.limit_ends))
    loop.outages[name] = outage


def served(loop: MutableLoop, lane: Lane) -> None:
    """A turn has ended well, so the route's next trouble is a new one."""
    for name in (*_names(loop, lane.route), MACHINE):
        if name not in loop.served:
            loop.served += (name,)
        if (outage := loop.outages.get(name)) is None:
            continue
        if outage.fault:
            if not is_test_of(loop, lane, outage.fault):
                continue
            mark_fixed(loop, name)
        loop.outages[name] = replace(loop.outages[name], strikes=0)


def is_test_of(loop: MutableLoop, lane: Lane, fault: LaneFault) -> bool:
    """The lane would meet the fault too, if that is not one task's. One that ran already says nothing of starting."""
    ran_already = lane.launched_at is not None and lane.launched_at <= fault.at
    return _is_there(loop, lane, fault) and not (fault.at_start and ran_already)


def _is_there(loop: MutableLoop, lane: Lane, fault: LaneFault) -> bool:
    return fault.where in (MACHINE, name_of(loop, lane.route))


def _names(loop: MutableLoop, route: Route) -> tuple[str, str]:
    return route.provider, name_of(loop, route)


def _end_of(loop: MutableLoop, names: tuple[str, ...]) -> float | None:
    ends = [loop.outages[name].until for name in names if name in loop.outages]
    return None if None in ends else max(filter(None, ends), default=0.0)


def _is_out(loop: MutableLoop, name: str) -> bool:
    end = _end_of(loop, (name,))
    return end is None or not loop.due(end)


def _take_out(loop: MutableLoop, name: str, reason: str, until: float | None) -> None:
    reason = wording.gist(reason)
    if not _is_out(loop, name):
        loop.outages[name] = Outage(reason, until, _strikes(loop, name) + 1)
        loop.decide("route", f"{name} takes no work for now: {reason}")
    elif (known := loop.outages[name]).until is not None and (until is None or until > known.until):
        loop.outages[name] = replace(known, reason=reason, until=until, fault=None)


def _strikes(loop: MutableLoop, name: str) -> int:
    return loop.outages[name].strikes if name in loop.outages else 0


def _pause_s(loop: MutableLoop, name: str) -> float:
    return min(5 * MINUTE * 2.0 ** min(_strikes(loop, name), 4), HOUR)


def _windows(loop: MutableLoop, route: Route) -> list[UsageWindow]:
    groups = ("default", route.group.lower())
    return [w for w in loop.windows if w.provider == route.provider and w.group.lower() in groups]


def _expiry(window: UsageWindow) -> float:
    return window.resets_at or window.read_at + HOUR
