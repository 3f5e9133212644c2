"""Who has to read a proved candidate before it lands, and what follows from the verdict."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.values import Candidate, CheckPurpose
from loopdeck.loop import blame, checks, lanes, phases, routes, start_up, tripwire, wording
from loopdeck.loop.effects import RunReview, StartReviewer
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Review, Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase
from loopdeck.model.runfiles import Verdict

COMMANDS = "commands"
OWNER = "owner"


def advance(loop: MutableLoop, work: Work) -> Work:
    if work.helper or loop.doing(RunReview, _track(work)):
        return work
    review = _covering(work)
    current = review if review and review.candidate.tree == _candidate(work).tree else None
    if current and current.verdict and not work.disputed:
        return _follow(loop, work, current.verdict)
    routine = work.shown_by_check and not work.guarded
    # Work may become routine after a reviewer has failed it, and what was found then still has to be answered.
    if routine and not loop.policy.review_commands and work.review is None:
        return phases.enter(loop, work, Phase.LANDING)
    if loop.controls.paused or blame.is_open(work):
        return work
    for_commands = not current and not work.disputed and work.repairs < 2 and (not review or review.by == COMMANDS)
    if routine and for_commands:
        effect = RunReview(loop.new_id(), work.id, work.workspace, loop.policy.review_commands, _candidate(work))
        loop.do(effect, track=_track(work))
        return work
    return _call_reviewer(loop, work)


def prepare(loop: MutableLoop, work: Work) -> None:
    """A task without a check is sure to need a reviewer, so what that is told can be measured beside the gate."""
    review = _covering(work)
    is_read = review is not None and review.candidate.tree == _candidate(work).tree
    if not (work.ticket.check or is_read) and loop.policy.routes_for(LaneRole.REVIEWER):
        _evidence(loop, work)


def carry_over(work: Work) -> Work:
    """A review that passed still holds for the same change on a new base. One that failed may not."""
    review, candidate = work.review, _candidate(work)
    if review and review.verdict and _passes(review.verdict) and candidate.same_as == review.candidate.commit:
        return replace(work, review=replace(review, candidate=candidate))
    return work


def on_commands(work: Work, candidate: Candidate, verdict: Verdict | None) -> Work:
    return replace(work, review=Review(candidate, verdict, COMMANDS)) if work.phase is Phase.REVIEW else work


def on_verdict(loop: MutableLoop, work: Work, verdict: Verdict | None) -> Work:
    """A reviewer has ended its turn."""
    if verdict and (earlier := _earlier(work)) and earlier.verdict:
        # It has read only the change, so what it does not mention stands.
        met = {*earlier.verdict.met, *verdict.met} - {*verdict.unmet}
        verdict = replace(verdict, met=tuple(sorted(met)))
    unjudged = not work.shown_by_check and not set(_positions(work)) <= set(verdict.met if verdict else ())
    if verdict is None or (_passes(verdict) and unjudged):
        if not work.missed_verdicts:
            lanes.tell(loop, loop.lanes[work.helper], wording.NO_VERDICT)
            return replace(work, missed_verdicts=1)
        return no_verdict(loop, work)
    verdict = replace(verdict, text=wording.clip(verdict.text))
    review = Review(_candidate(work), verdict, work.helper, work.guarded, not work.shown_by_check)
    return replace(lanes.stop_helper(loop, work), review=review, disputed=False, missed_verdicts=0)


def no_verdict(loop: MutableLoop, work: Work) -> Work:
    if work.missed_verdicts:
        why = Park(ParkReason.DEFECT, "a reviewer twice gave no verdict", "a reviewer can judge it")
        return phases.park(loop, work, why)
    return replace(lanes.stop_helper(loop, work), missed_verdicts=1)


def approve(loop: MutableLoop, work: Work) -> Work:
    loop.decide("answer", "the owner has reviewed it, and it may land", work.id)
    verdict = Verdict(True, met=_positions(work), text="PASS, by the owner")
    review = Review(_candidate(work), verdict, OWNER, security=True, criteria=True)
    return phases.enter(loop, replace(work, review=review, disputed=False, merge_approved=False), Phase.LANDING)


def reject(loop: MutableLoop, work: Work, text: str) -> Work:
    loop.decide("answer", f"the owner sends it back: {text}", work.id)
    return phases.send_back(loop, work, wording.owner_rejected(work, text))


def _follow(loop: MutableLoop, work: Work, verdict: Verdict) -> Work:
    if _passes(verdict):
        return phases.enter(loop, work, Phase.LANDING)
    unmet = f": criteria {', '.join(map(str, verdict.unmet))} unmet" if verdict.unmet else ""
    return tripwire.repair(loop, work, f"the review fails{unmet}", wording.rejected(work, verdict))


def _call_reviewer(loop: MutableLoop, work: Work) -> Work:
    if routes.next_room(loop, LaneRole.REVIEWER) is None and not start_up.may_free(loop, LaneRole.REVIEWER):
        return phases.enter(loop, work, Phase.APPROVAL)
    author = work.route.provider if work.route and work.guarded else ""
    route = routes.choose(loop, LaneRole.REVIEWER, rather_not=author)
    if route is None or (evidence := _evidence(loop, work)) is None:
        return work
    name = lanes.register(loop, work, LaneRole.REVIEWER, route)
    earlier = _earlier(work)
    effect = StartReviewer(
        loop.new_id(),
        name,
        work.id,
        route,
        _candidate(work),
        security=work.guarded,
        judge_criteria=not work.shown_by_check,
        evidence=evidence,
        since=earlier.candidate if earlier else None,
        earlier=earlier.verdict if earlier else None,
    )
    loop.do(effect, track=work.id)
    return replace(work, helper=name)


def _evidence(loop: MutableLoop, work: Work) -> str | None:
    """What loopdeck has measured, for the reviewer. None while it is still measuring."""
    candidate = _candidate(work)
    facts = ["The gate runs after your review." if work.shares_gate else "The gate passes on this candidate."]
    if candidate.guarded:
        facts.append(f"It is guarded because of: {'; '.join(candidate.guarded)}.")
    if work.ticket.check:
        before = "fails" if work.shown_by_check else "proves nothing, as it was not seen to fail"
        facts.append(f"The task's check passes on it, and {before} on the base.")
    gate = loop.policy.lane_gate or loop.policy.gate
    if not work.shown_by_check and candidate.tests_commit and gate:
        if _leaves_trial_to_reviewer(loop, work):
            facts.append("Its new tests were not tried on the base. Run them without the rest of the change yourself.")
        elif (probe := checks.of_work(loop, work, CheckPurpose.TESTS_AT_BASE, gate)) is None:
            return None
        elif probe.reds:
            facts.append(f"Its new tests fail on the base: {wording.line(gates.names(probe.reds), 600)}.")
        elif not probe.error:
            facts.append("Its new tests pass on the base too, so they do not show the change.")
    if work.disputed and work.review and work.review.verdict:
        facts.append(f"The author was told this:\n{wording.rejected(work, work.review.verdict)}")
        facts.append(f"The author disputes it:\n{work.reply}")
    return "\n".join(facts)


def _leaves_trial_to_reviewer(loop: MutableLoop, work: Work) -> bool:
    """Trying the new tests costs loopdeck a whole gate, while a reviewer in a sandbox can run just those."""
    others = sum(each.phase is Phase.PROVING and not each.red_base for each in loop.live() if each.id != work.id)
    wanted = others + (work.phase is Phase.PROVING) + len(loop.landing.in_flight)
    is_busy = work.shares_gate or wanted >= loop.policy.gates_at_once
    return loop.policy.reviewers_run_tests and is_busy and not checks.has_begun(loop, work, CheckPurpose.TESTS_AT_BASE)


def _covering(work: Work) -> Review | None:
    """The task's last review, unless more is asked now than was asked then."""
    review = work.review
    if review is None or review.outdated:
        return None
    return review if (review.security or not work.guarded) and (review.criteria or work.shown_by_check) else None


def _earlier(work: Work) -> Review | None:
    """A reviewer's verdict on an earlier tree, after which only the change needs reading."""
    review = _covering(work)
    if review and review.by != COMMANDS and review.candidate.tree != _candidate(work).tree and not work.disputed:
        return review
    return None


def _passes(verdict: Verdict) -> bool:
    return verdict.passed and not verdict.unmet and all(remark.grade == "minor" for remark in verdict.findings)


def _positions(work: Work) -> tuple[int, ...]:
    return tuple(range(1, len(work.ticket.criteria) + 1))


def _candidate(work: Work) -> Candidate:
    assert work.candidate is not None
    return work.candidate


def _track(work: Work) -> str:
    return f"review {work.id}"
