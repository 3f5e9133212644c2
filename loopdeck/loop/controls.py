"""The owner's hand on the loop as a whole. None of these interrupts a write to git."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from loopdeck.loop import checks
from loopdeck.loop.events import Amend, CloseOut, EmergencyStop, Event, Overnight, Pause, Resume, SpendRead
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.model.errors import Refusal

_DRAIN_S = 30 * MINUTE


def on_pause(loop: MutableLoop, event: Pause) -> None:
    if not loop.controls.paused:
        loop.controls = replace(loop.controls, paused=True)
        loop.decide("control", f"paused: {event.reason}" if event.reason else "paused")


def on_resume(loop: MutableLoop, _: Resume) -> None:
    if loop.controls.paused:
        loop.controls = replace(loop.controls, paused=False)
        loop.decide("control", "resumed")


def on_close_out(loop: MutableLoop, _: CloseOut) -> None:
    loop.controls = replace(loop.controls, paused=False)
    close_out(loop, "the owner closed it out")


def on_emergency_stop(loop: MutableLoop, _: EmergencyStop) -> None:
    if not loop.halted:
        loop.controls = replace(loop.controls, closing="")
        close_out(loop, "emergency stop", stop_at=loop.now)


def on_overnight(loop: MutableLoop, event: Overnight) -> None:
    if event.on and event.until is not None and event.until <= loop.now:
        raise Refusal("Overnight cannot end in the past. Give a later time, or none.")
    if (event.on, event.until if event.on else None) != (loop.controls.overnight, loop.controls.overnight_until):
        _set_overnight(loop, event.on, event.until)


def on_amend(loop: MutableLoop, event: Amend) -> None:
    loop.decide("amendment", event.text)
    if event.policy:
        loop.policy = event.policy
        checks.forget_reds(loop)


def on_spend(loop: MutableLoop, event: SpendRead) -> None:
    cap = loop.policy.spending_cap_usd
    if cap is not None and event.usd >= cap:
        close_out(loop, f"the spending cap of ${cap:.2f} is reached", stop_at=loop.now + _DRAIN_S)


def watch_clock(loop: MutableLoop) -> None:
    if loop.controls.overnight_until is not None and loop.due(loop.controls.overnight_until):
        _set_overnight(loop, False, None)
    # Nothing runs before the board is read, and a closeout written then could not say what was not started.
    if loop.tickets is not None and loop.policy.budget is not None and loop.due(loop.policy.budget):
        close_out(loop, "the time budget is used up", stop_at=loop.policy.budget + _DRAIN_S)


def close_out(loop: MutableLoop, why: str, *, stop_at: float | None = None) -> None:
    """Admit nothing more. What has started may finish, until `stop_at`."""
    controls = loop.controls
    if not controls.closing:
        loop.decide("control", f"closing: {why}")
        controls = replace(controls, closing=why)
    if stop_at is not None and (controls.stop_at is None or stop_at < controls.stop_at):
        controls = replace(controls, stop_at=stop_at)
    loop.controls = controls


def _set_overnight(loop: MutableLoop, on: bool, until: float | None) -> None:
    loop.controls = replace(loop.controls, overnight=on, overnight_until=until if on else None, owner_since=None)
    loop.decide("overnight", "began" if on else "ended")


OF_ALL_WORK: dict[type[Event], Callable[[MutableLoop, Any], None]] = {
    Pause: on_pause,
    Resume: on_resume,
    EmergencyStop: on_emergency_stop,
    Overnight: on_overnight,
}
"""The controls that goals follow too."""
