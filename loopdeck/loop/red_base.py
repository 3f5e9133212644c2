"""The gate fails without any lane's work, as after a bad commit of the owner's. Tasks wait, and none is charged."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.state import CheckResult
from loopdeck.landing.values import RedBase
from loopdeck.loop import checks, phases, tripwire, wording
from loopdeck.loop.effects import Rebase, WatchTarget
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.loop import Park, ParkReason, Phase


def hold(loop: MutableLoop, work: Work, base: RedBase) -> Work:
    if base.commit != loop.landing.tip:
        # Nothing says which of the two is the newer.
        loop.landing = replace(loop.landing, tip="")
    return replace(work, red_base=base, has_slot=False)


def holds(loop: MutableLoop, work: Work) -> bool:
    """No other base is known that the task could try."""
    return work.red_base is not None and _tip(loop) in ("", work.red_base.commit)


def is_stuck(loop: MutableLoop, work: Work) -> bool:
    return work.red_base is not None and work.red_base.commit == _tip(loop)


def move_off(loop: MutableLoop, work: Work, commands: tuple[str, ...], red: CheckResult) -> Work:
    """For a candidate that fails as its base does: prove it again on a newer base, once there is one that does not."""
    tip = _tip(loop)
    if holds(loop, work) or (measure := checks.of_base(loop, commands, tip, work, red)) is None:
        return work
    if gates.explains(measure, red.reds):
        return replace(work, red_base=RedBase(tip, measure.reds))
    loop.do(Rebase(loop.new_id(), work.id, work.workspace, tip), track=work.id)
    phases.take_candidate(loop, work)
    return replace(work, red_base=None)


def on_conflict(loop: MutableLoop, work: Work, paths: tuple[str, ...]) -> Work:
    """Any other move to a new base comes with its own prompt."""
    if work.phase is not Phase.PROVING:
        return work
    return tripwire.resolve_conflict(loop, work, wording.conflict(work, ", ".join(paths)))


def watch(loop: MutableLoop) -> None:
    """Follow the target for as long as a task waits for it, and say once of each commit that it is red."""
    waiting = [work for work in loop.live() if work.red_base]
    if not waiting and loop.landing.tip:
        loop.landing = replace(loop.landing, tip="")
    for job in list(loop.jobs.values()):
        if isinstance(job.effect, WatchTarget) and (not waiting or job.effect.commit != loop.landing.tip):
            del loop.jobs[job.effect.id]
    if waiting and not loop.doing(WatchTarget):
        loop.do(WatchTarget(loop.new_id(), loop.landing.tip))
    red, told = next((work.red_base for work in waiting if is_stuck(loop, work)), None), loop.landing.red
    if red and not (told and told.commit == red.commit):
        loop.landing = replace(loop.landing, red=red)
        loop.decide("trouble", described(red))


def shown(loop: MutableLoop) -> RedBase | None:
    """What the owner has been told of, for as long as it holds a task."""
    red = loop.landing.red
    bases = {work.red_base.commit for work in loop.live() if work.red_base and holds(loop, work)}
    return red if red and red.commit in bases else None


def described(red: RedBase) -> str:
    return f"the gate fails on {red.commit[:12]}, without any lane's work: {wording.line(gates.names(red.reds))}"


def try_again(loop: MutableLoop) -> None:
    """The owner's word, for a cause that lay outside the repository."""
    checks.forget_reds(loop)
    loop.landing = replace(loop.landing, red=None)


def on_lost(loop: MutableLoop, trouble: str) -> None:
    """The target cannot be followed."""
    for work in loop.live():
        if work.red_base:
            loop.save(phases.park(loop, work, Park(ParkReason.DEFECT, trouble, "that is put right")))


def _tip(loop: MutableLoop) -> str:
    """What a batch would be composed on; empty when that is not known."""
    return loop.landing.staged.commit if loop.landing.staged else loop.landing.tip
