"""What `land: pr` means for a loop's tasks."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing.proposals import Author, DoneMark, Proposal, PullReport, PullSeen
from loopdeck.loop import checks, landing, lanes, phases, review, tripwire, wording
from loopdeck.loop.effects import RemoveWorkspace, TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors, ending
from loopdeck.loop.state import Loop, Work
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase
from loopdeck.model.task_versions import merged_note


def on_seen(loop: MutableLoop, event: PullSeen) -> None:
    report = event.report
    if not authors.hear(loop, report) or (work := loop.works.get(report.shown.subject)) is None:
        return
    loop.questions.pop(work.id, None)
    if not report.is_merged:
        loop.save(phases.park(loop, work, ending.closed_park(report.shown.number)))
        return
    if work.phase not in (Phase.LANDING, Phase.IN_PULL):
        later = "What its lane has done since is kept under refs/loopdeck/kept/"
        loop.decide("trouble", f"{report.shown.name} was merged while the task was {work.phase}. {later}", work.id)
    elif work.candidate and work.candidate.tree != report.candidate.tree:
        kept = "That is kept under refs/loopdeck/kept/"
        loop.decide("trouble", f"{report.shown.name} was merged before its last repair was pushed. {kept}", work.id)
    note = merged_note(report.shown.number, report.merged_as)
    loop.save(
        landing.finish(
            loop, replace(work, candidate=report.candidate, park=None, comments=()), report.merged_as, note, report.done
        )
    )
    checks.forget_landed(loop)


def is_told_of(state: Loop, report: PullReport) -> bool:
    tie = state.pulls.get(report.shown.subject)
    return report.author is Author.TASK and (report.is_open or (tie is not None and tie.key == report.key))


def marks_the_board(state: Loop, key: str, task: str) -> bool:
    """The loop has heard that this pull request has ended, and tells the board itself."""
    tie = state.pulls.get(task)
    return task in state.works and tie is not None and tie.key == key and not (tie.report is None or tie.report.is_open)


def advance(loop: MutableLoop) -> None:
    if loop.policy.land is not Land.PR:
        return
    _take_over(loop)
    for work in loop.live():
        if work.phase is Phase.LANDING:
            loop.save(_advance_task(loop, work))
        elif work.phase is Phase.QUEUED and not work.workspace and (report := authors.open_report(loop, work.id)):
            # The owner has called back or retried a task whose pull request an earlier loop opened.
            prompt = authors.repair_prompt(report, report.repair) if report.repair else work.prompt
            loop.save(replace(authors.bring_up_to_date(loop, work, report), prompt=prompt, untouched=False))


def _take_over(loop: MutableLoop) -> None:
    """Go on with the pull requests that earlier loops left open."""
    for task in loop.pulls if not loop.controls.closing else ():
        ticket, report = (loop.tickets or {}).get(task), authors.open_report(loop, task)
        if ticket and report and task not in (*loop.works, *loop.held) and not ticket.parked:
            if not ticket.started:
                phases.mark_task(loop, ticket, "started")
            loop.save(Work(ticket, Phase.LANDING, loop.now, ticket.role, candidate=report.candidate))


def _advance_task(loop: MutableLoop, work: Work) -> Work:
    if not authors.is_proposed(loop, work):
        is_free = not work.blocked or loop.due(work.retry_at)
        is_ready = is_free and not (landing.waits_for(loop, work) or loop.doing(TakeCandidate, work.id))
        if is_ready and work.id in (loop.tickets or {}) and not (loop.controls.paused or loop.halted):
            authors.stack(loop, work.ticket)
            authors.propose(loop, work, _proposal(loop, work))
            return replace(work, blocked="")
        return work
    report = authors.current_report(loop, work)
    if report is None or (repair := report.repair) is None or loop.halted or work.id not in (loop.tickets or {}):
        return work
    work, prompt = authors.bring_up_to_date(loop, work, report), authors.repair_prompt(report, repair)
    if repair.kind == "conflict":
        return tripwire.resolve_conflict(loop, work, prompt)
    if repair.kind == "comments":
        # A reviewer's wish is no failure, so the tripwire does not count it.
        return phases.send_back(loop, replace(work, repairs=work.repairs + 1), prompt)
    return tripwire.repair(loop, work, repair.failure, prompt)


def _proposal(loop: MutableLoop, work: Work) -> Proposal:
    ticket, policy = work.ticket, loop.policy
    assert work.candidate is not None
    return Proposal(
        "",
        work.candidate,
        ticket.title,
        policy.gate,
        (ticket.check,) if ticket.check else (),
        policy.red_at_base,
        summary=wording.clip(work.reply),
        criteria=ticket.criteria,
        evidence=_evidence(work),
        done=DoneMark(landing.shown_criteria(work), ticket.origin, ticket.revision, policy.name),
    )


def _evidence(work: Work) -> tuple[str, ...]:
    found = []
    if check := work.ticket.check:
        before = "failed before this change" if work.shown_by_check else "was not seen to fail before this change"
        found.append(f"The task's check `{check}` {before}, and passes with it.")
    if work.review and (verdict := work.review.verdict):
        by = {review.COMMANDS: "the review commands", review.OWNER: "the owner"}.get(work.review.by, "another agent")
        found.append(f"{'A security review' if work.review.security else 'A review'} by {by}: PASS.")
        found += [wording.line(f"Its {each.grade} finding: {each.where} {each.text}", 400) for each in verdict.findings]
    elif work.shown_by_check:
        found.append("No agent reviewed it, since its check shows the change.")
    return tuple(found)


def is_moving(loop: MutableLoop, work: Work) -> bool:
    report = authors.current_report(loop, work)
    if report is None:
        return True
    # A loop that is closing does not sit out an outage.
    return report.is_moving and not (loop.controls.closing and report.shown.needs_owner)


def leave(loop: MutableLoop, work: Work) -> None:
    """The loop closes, and the pull request goes on without it."""
    authors.steer(loop)
    work = phases.enter(loop, lanes.stop_worker(loop, work), Phase.IN_PULL)
    if work.workspace:
        loop.do(RemoveWorkspace(loop.new_id(), work.workspace, work.candidate), track=work.id)
    loop.save(work)
