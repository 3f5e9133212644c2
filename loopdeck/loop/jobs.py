"""Handing effects to the runner in order, and taking its answers."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import push
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.proposals import ProposeWork, ResumePull
from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import blame, findings, landing, lane_failures, phases, proof, red_base, review, wording
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.effects import Effect
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.state import Job, Loop, Work
from loopdeck.model.loop import Park, ParkReason

_RETRY_S = (1.0, 5.0)


def release(loop: MutableLoop) -> list[Effect]:
    """The effects that can start now: the first of each track."""
    effects, busy = [], set()
    for job in list(loop.jobs.values()):
        if job.started_at is None and job.track not in busy and loop.due(job.not_before):
            loop.jobs[job.effect.id] = Job(job.effect, job.track, loop.now, 0.0, job.failures, job.replayed)
            effects.append(job.effect)
        busy.add(job.track)
    return effects


def replay(loop: MutableLoop) -> list[Effect]:
    """The effects that were under way. Any may have been carried out, so none may be dropped as unsent."""
    started = [job for job in loop.jobs.values() if job.started_at is not None]
    for job in started:
        loop.jobs[job.effect.id] = replace(job, started_at=loop.now, replayed=True)
    return [job.effect for job in started]


def is_news(before: Loop, event: ev.Result) -> bool:
    """It answers an effect, and does not just say a second time that a check fails without the work, as it should."""
    if (job := before.jobs.get(event.id)) is None:
        return False
    check = job.effect
    again = (
        isinstance(check, do.RunCheck)
        and check.purpose is CheckPurpose.CHECK_AT_BASE
        and check.key in before.check_results
    )
    return not (again and isinstance(event, ev.Checked) and event.reds)


def on_result(loop: MutableLoop, event: ev.Result) -> None:
    job = loop.jobs.get(event.id)
    if job is None or job.started_at is None:
        return
    if isinstance(event, ev.Failed) and job.failures < len(_RETRY_S):
        later = loop.now + _RETRY_S[job.failures]
        loop.jobs[event.id] = replace(job, started_at=None, not_before=later, failures=job.failures + 1)
        return
    del loop.jobs[event.id]
    if isinstance(job.effect, LandingEffect):
        landing.on_answer(loop, job.effect, event, loop.now - job.started_at)
    elif isinstance(event, ev.Failed):
        _on_failed(loop, job, event)
    else:
        _on_answer(loop, job.effect, event)


def _on_answer(loop: MutableLoop, effect: Effect, event: ev.Result) -> None:
    match event, effect:
        case ev.Done(), do.WriteCloseout():
            loop.controls = replace(loop.controls, closed=True)
        case ev.Done(), _:
            pass
        case ev.CandidateTaken(candidate=candidate), do.TakeCandidate(task=task):
            loop.save(proof.on_candidate(loop, loop.works[task], candidate))
        case ev.ReviewRan(verdict=verdict), do.RunReview(task=task, candidate=candidate):
            loop.save(review.on_commands(loop.works[task], candidate, verdict))
        case ev.TargetAt(commit=commit), do.WatchTarget():
            loop.landing = replace(loop.landing, tip=commit)
        case ev.Conflicted(paths=paths), do.Rebase(task=task):
            loop.save(red_base.on_conflict(loop, loop.works[task], paths))
        case ev.PushRefused() as refused, do.Push():
            push.on_refused(loop, refused)
        case ev.CiEnded() as ended, do.WatchCi() as watch:
            findings.on_ci(loop, watch, ended)
        case _:
            raise TypeError(f"{type(event).__name__} does not answer {type(effect).__name__}")


def _on_failed(loop: MutableLoop, job: Job, event: ev.Failed) -> None:
    """The effect has failed three times. Whatever depends on it is held or parked, and the rest goes on."""
    effect, work, reason = job.effect, loop.works.get(job.track), event.reason
    trouble = f"{effect.type.replace('_', ' ')} failed: {wording.line(reason, 400)}"
    if isinstance(effect, ResumePull):
        authors.on_not_resumed(loop, effect)
    match effect:
        case do.RunReview():
            loop.save(review.on_commands(loop.works[effect.task], effect.candidate, None))
        case do.WatchTarget():
            red_base.on_lost(loop, trouble)
        case do.WriteCloseout():
            loop.decide("trouble", trouble)
            loop.controls = replace(loop.controls, closed=True)
        case do.StartLane() | do.StartReviewer() if work and effect.lane in loop.lanes:
            lane = loop.lanes[effect.lane]
            loop.save(blame.on_fault(loop, work, lane, reason, at_start=True, of_machine=event.of_machine))
        case do.TakeCandidate() | do.Rebase() if work and event.of_machine and lane_failures.can_start_over(work):
            loop.save(lane_failures.on_worktree_gone(loop, work, reason))
        case do.StopLane() | do.TakeCandidate() | do.Rebase() | ResumePull() if work and work.phase in phases.UNPROVED:
            loop.save(phases.park(loop, work, Park(ParkReason.DEFECT, trouble, "that is put right")))
        case do.TakeCandidate() if work and not event.of_machine and _is_proved_task(loop, work):
            # Its lane has gone on since the proof, so the candidate may lack work. A deleted worktree has none to lack.
            loop.save(phases.park(loop, work, Park(ParkReason.DEFECT, trouble, "that is put right")))
        case do.Tell() if effect.lane in loop.lanes:
            lane_failures.on_undelivered(loop, loop.lanes[effect.lane], reason)
        case do.AnswerStartUp():
            # Either the dialog has gone, or it is put to the owner again.
            pass
        case ProposeWork():
            if authors.on_not_proposed(loop, effect):
                loop.save(landing.block(loop, loop.works[effect.subject], trouble))
        case do.MarkTask():
            loop.decide("trouble", f"the board does not show it as {effect.stage}: {wording.line(reason)}", effect.task)
        case _:
            loop.decide("trouble", trouble, work.id if work else "")


def _is_proved_task(loop: MutableLoop, work: Work) -> bool:
    """A task that can still be held back. A goal has no board, and its own rule for this."""
    return loop.tickets is not None and work.phase in phases.PROVED and not landing.cannot_be_withdrawn(loop, work)
