"""Says in plain lines what a step changed, for `loopdeck log` and `run --headless`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from loopdeck.landing.proposals import PullSeen
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.jobs import is_news
from loopdeck.loop.landing import thrown_away
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.view import undone
from loopdeck.model.loop import Phase
from loopdeck.model.text import printable

PHASES = {
    Phase.QUEUED: "waits for a lane",
    Phase.PROVING: "is being proved",
    Phase.TRIPPED: "has hit the tripwire",
    Phase.REVIEW: "is in review",
    Phase.APPROVAL: "waits for your review",
    Phase.LANDING: "waits to land",
    Phase.IN_PULL: "is left to its pull request",
    Phase.STAGED: "is gated and waits for your word",
}


def narrate(before: Loop, event: ev.Event, after: Loop) -> list[str]:
    return [printable(line) for line in _lines(before, event, after)]


def _lines(before: Loop, event: ev.Event, after: Loop) -> Iterator[str]:
    if isinstance(event, ev.Restarted):
        yield "The loop goes on from its journal."
    if isinstance(event, ev.Result) and is_news(before, event):
        yield from _result(before.jobs[event.id].effect, event)
    for batch, below in thrown_away(before, after):
        yield f"batch {batch.number}, on top of batch {below.number}, is thrown away."
    for below, batch in pairwise(after.landing.in_flight):
        if all(batch.number != each.number for each in before.landing.in_flight):
            yield f"batch {batch.number} ({', '.join(batch.tasks)}) goes on top of batch {below.number}."
    if isinstance(event, PullSeen):
        yield from _pull(before, event)
    for work in after.works.values():
        earlier = before.works.get(work.id)
        if not earlier or earlier.phase is not work.phase:
            yield from _phase(earlier, work, after)
    for decision in after.decisions[len(before.decisions) :]:
        yield " ".join(filter(None, (decision.id, f"{decision.kind}:", decision.task, decision.text)))
    if after.controls.closed and not before.controls.closed:
        yield from undone(after).values()
        yield f"{after.policy.name} has closed out."


def _pull(before: Loop, event: PullSeen) -> Iterator[str]:
    shown, tie = event.report.shown, before.pulls.get(event.report.shown.subject)
    earlier = tie.report.shown if tie and tie.report else None
    if shown.url and shown.url != (earlier and earlier.url):
        yield f"{shown.subject} has {shown.name}: {shown.url}"
    if shown.note != (earlier and earlier.note):
        yield f"{shown.name} of {shown.subject}: {shown.note}."


def _result(effect: fx.Effect, result: ev.Result) -> Iterator[str]:
    if isinstance(result, ev.Failed):
        yield f"Could not {effect.type.replace('_', ' ')}: {result.reason}"
    elif isinstance(effect, fx.RunCheck) and isinstance(result, ev.Checked):
        what = f"batch {effect.batch}" if effect.batch else ", ".join(effect.tasks)
        failed = "; ".join(red.command for red in result.reds)
        yield f"{what}: {effect.purpose} is " + (f"red ({failed})." if failed else "green.")
    elif isinstance(result, ev.Composed):
        for rejection in result.rejected:
            yield f"{rejection.task} is left out of the batch ({rejection.kind}): {rejection.detail}"
    elif isinstance(result, ev.TargetMoved):
        yield "The target branch has moved, so the batch is composed and gated again."
    elif isinstance(result, ev.Collided):
        yield f"Landing collides with your uncommitted edits: {', '.join(result.paths)}"
    elif isinstance(result, ev.PushRefused):
        yield f"Not pushed: {result.reason}"
    elif isinstance(effect, fx.Push):
        yield f"Pushed {effect.commit[:10]}."
    elif isinstance(effect, fx.StartTrial):
        yield f"{effect.lane} has started {effect.route.provider} with no task, to put its start-up question to you."
    elif isinstance(effect, fx.StartLane | fx.StartReviewer):
        yield f"{effect.lane} has started on {effect.task} with {effect.route.provider}."


def _phase(earlier: Work | None, work: Work, state: Loop) -> Iterator[str]:
    name = f"{work.id} ({work.ticket.title})"
    if work.phase is Phase.LANDED:
        yield f"{name} landed as {work.commit[:10]}."
    elif work.phase is Phase.WORKING:
        yield f"{name} goes {'back ' if earlier and earlier.lane == work.lane else ''}to {work.lane}."
    elif work.phase is Phase.ASKING and (question := state.questions.get(work.id)):
        yield f"{name} asks: {question.text}"
    elif work.phase in PHASES:
        yield f"{name} {PHASES[work.phase]}."
