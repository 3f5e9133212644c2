"""When a candidate is gated only in its batch, and not first by itself.

Its own gate finds a failure early and says whose it is, but the batch has to be gated again when other work lands
first. So while lanes keep handing in green work, that first run costs more than it saves.
"""

from __future__ import annotations

from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import checks
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase

GREEN_IN_A_ROW = 3
_ON_THE_WAY = (Phase.PROVING, Phase.REVIEW, Phase.LANDING)


def is_enough(loop: MutableLoop, work: Work) -> bool:
    policy = loop.policy
    # Without a sandbox, lanes and reviewers may not have been allowed to run any test.
    if not policy.reviewers_run_tests or policy.lane_gate or policy.land is Land.PR:
        return False
    has_failed = work.repairs or work.trips or work.conflicts or work.red_base
    if has_failed or loop.green_in_a_row < GREEN_IN_A_ROW or loop.landing.suspects:
        return False
    is_busy = any(each.phase in _ON_THE_WAY for each in loop.live() if each.id != work.id)
    return is_busy and not checks.has_begun(loop, work, CheckPurpose.GATE)
