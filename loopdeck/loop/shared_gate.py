"""When a candidate is gated only in its batch, and not first by itself.

Its own gate finds a failure early and says whose it is, but the batch has to be gated again when other work lands
first. So while lanes keep handing in green work, that first run costs more than it saves.

A slow gate sets the pace of the whole loop, so it is shared from the start and after a red too. When such a batch is
red, its tasks leave the queue and are gated by themselves, side by side, while the work behind them goes on.
"""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches
from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import checks, phases
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase

GREEN_IN_A_ROW = 3
MAX_SHARING = 4
"""In one batch, once a slow gate has been red. If one candidate in ten is red, this size needs the fewest runs."""
_ON_THE_WAY = (Phase.PROVING, Phase.REVIEW, Phase.LANDING)


def is_enough(loop: MutableLoop, work: Work) -> bool:
    policy = loop.policy
    # Without a sandbox, lanes and reviewers may not have been allowed to run any test.
    if not policy.reviewers_run_tests or policy.lane_gate or policy.land is Land.PR:
        return False
    if work.repairs or work.trips or work.conflicts or work.red_base or work.was_in_red_batch:
        return False
    goes_well = loop.green_in_a_row >= GREEN_IN_A_ROW and not loop.landing.suspects
    if not (goes_well or checks.gate_is_slow(loop)):
        return False
    return _is_busy(loop, work) and not checks.has_begun(loop, work, CheckPurpose.GATE)


def leave_red_batch(loop: MutableLoop, work: Work) -> Work | None:
    """The task on its way to a gate of its own, if it is to have one now."""
    if not (work.shares_gate and loop.policy.gates_at_once > 1 and batches.is_in_red_batch(loop, work.id)):
        return None
    if not (checks.gate_is_slow(loop) and _is_busy(loop, work)):
        return None
    loop.green_in_a_row = 0
    return replace(phases.enter(loop, work, Phase.PROVING), shares_gate=False, was_in_red_batch=True)


def left_for_later(loop: MutableLoop, ready: list[str]) -> list[str]:
    """Those of the tasks that the next batch has no room for."""
    sharing = [task for task in ready if loop.works[task].shares_gate]
    if len(sharing) <= MAX_SHARING or not any(work.was_in_red_batch for work in loop.works.values()):
        return []
    return sorted(sharing, key=lambda task: loop.works[task].since)[MAX_SHARING:]


def _is_busy(loop: MutableLoop, work: Work) -> bool:
    return any(each.phase in _ON_THE_WAY for each in loop.live() if each.id != work.id)
