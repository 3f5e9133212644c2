"""What one step adds to the stories of its tasks. The state keeps only the present, so this is stored beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from loopdeck.loop import dialogs, landing
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.jobs import is_news
from loopdeck.loop.state import LaneMode, Loop, Review, Work
from loopdeck.model.loop import Phase
from loopdeck.model.story import StoryEntry

PURPOSES = {
    "gate": "The gate",
    "lane-gate": "The lane gate",
    "check": "The task's check",
    "check-at-base": "The task's check, without the work,",
    "tests-at-base": "The gate, with only its new tests,",
    "gate-at-base": "The gate, without the work,",
}


LogOf = Callable[[fx.RunCheck, int], object]
"""Gives the path of the log of a check's nth command."""


def story_entries(before: Loop, event: ev.Event, after: Loop, log_of: LogOf) -> list[StoryEntry]:
    found: list[StoryEntry] = []
    if isinstance(event, ev.Result) and is_news(before, event):
        found += _result(before, event, after.now, log_of)
    for batch, below in landing.thrown_away(before, after):
        heading = f"Batch {batch.number}, on top of batch {below.number}, is thrown away"
        found += (StoryEntry(after.now, task, heading) for task in batch.tasks)
    for work in after.works.values():
        if (earlier := before.works.get(work.id)) is not work:
            found += _learned(earlier, work, after.now)
    for each in after.decisions[len(before.decisions) :]:
        if each.task:
            found.append(StoryEntry(after.now, each.task, f"{each.id} {each.kind}", each.text))
    for work in after.works.values():
        found += _moved(before, work, after)
    for id, job in after.jobs.items():
        if id not in before.jobs:
            found += _prompted(job.effect, after)
    return found


def _result(before: Loop, result: ev.Result, now: float, log_of: LogOf) -> Iterator[StoryEntry]:
    effect = before.jobs[result.id].effect
    if isinstance(effect, fx.RunCheck) and isinstance(result, ev.Checked):
        what = PURPOSES[effect.purpose] + (f" on batch {effect.batch}" if effect.batch else "")
        # A run without the work is meant to fail, so its colour is no verdict on the work.
        ok = None if effect.purpose.endswith("at-base") else not result.reds
        if below := before.landing.below(effect.batch):
            # Nor is a red that may come from the batch below.
            what, ok = f"{what}, on top of batch {below.number},", ok or None
        failed = {red.command: red.output for red in result.reds}
        for task in effect.tasks:
            for command, output in failed.items():
                yield StoryEntry(now, task, f"{what} fails", f"$ {command}\n{output}".strip(), ok)
            for number, command in enumerate(effect.commands):
                # When `setup` is what failed, no command has run.
                if command not in failed and failed.keys() <= set(effect.commands):
                    yield StoryEntry(now, task, f"{what} passes", f"$ {command}", ok, log=str(log_of(effect, number)))
    elif isinstance(result, ev.Composed):
        for each in result.rejected:
            yield StoryEntry(now, each.task, f"Left out of the batch: {each.kind}", each.detail, False)


def _learned(earlier: Work | None, work: Work, now: float) -> Iterator[StoryEntry]:
    if work.reply and work.reply != (earlier and earlier.reply):
        yield StoryEntry(now, work.id, f"{work.lane or 'The lane'} says", work.reply)
    candidate = work.candidate
    if candidate and candidate.tree != (earlier and earlier.candidate and earlier.candidate.tree):
        count = len(candidate.paths)
        paths = ", ".join(candidate.paths[:12]) + (", …" if count > 12 else "")
        body = "\n".join([paths, *(f"Guarded: {why}" for why in candidate.guarded)])
        yield StoryEntry(
            now, work.id, f"Candidate {candidate.commit[:10]}, {count} file{'s' if count != 1 else ''}", body
        )
    if work.review and work.review != (earlier and earlier.review):
        yield _verdict(work, work.review, now)


def _verdict(work: Work, review: Review, now: float) -> StoryEntry:
    verdict = review.verdict
    if verdict is None:
        return StoryEntry(now, work.id, f"No verdict from the {review.by}")
    marks = {**dict.fromkeys(verdict.met, "met"), **dict.fromkeys(verdict.unmet, "NOT met")}
    lines = [f"{marks[n]}: {text}" for n, text in enumerate(work.ticket.criteria, 1) if n in marks]
    lines += [" ".join(filter(None, (f"{each.grade}:", each.where, each.text))) for each in verdict.findings]
    heading = f"Verdict of {review.by}: {'PASS' if verdict.passed else 'FAIL'}"
    return StoryEntry(now, work.id, heading, "\n".join(lines) or verdict.text, verdict.passed)


def _spent_on(state: Loop, work: Work) -> Phase:
    """Its phase, but that time at a dialog or at a limit is not time at work."""
    lane = state.lanes.get(work.helper or work.lane)
    if lane is None or work.phase not in (Phase.WORKING, Phase.REVIEW, Phase.TRIPPED):
        return work.phase
    if dialogs.is_open(lane):
        return Phase.ASKING
    return Phase.QUEUED if lane.mode in (LaneMode.ASLEEP, LaneMode.BACKOFF) else work.phase


def _moved(before: Loop, work: Work, state: Loop) -> Iterator[StoryEntry]:
    earlier, phase = before.works.get(work.id), _spent_on(state, work)
    if earlier and (_spent_on(before, earlier), earlier.phase, earlier.lane) == (phase, work.phase, work.lane):
        return
    heading, body, ok = "", "", None
    if work.phase is Phase.LANDED:
        heading, ok = f"Landed as {work.commit[:10]}", True
    elif work.phase is Phase.ASKING and (question := state.questions.get(work.id)):
        heading, body = f"{work.lane or 'The lane'} asks", question.text
    yield StoryEntry(state.now, work.id, heading, body, ok, phase=phase, lane=work.lane)


def _prompted(effect: fx.Effect, state: Loop) -> Iterator[StoryEntry]:
    if isinstance(effect, fx.StartLane | fx.StartReviewer):
        route, writes = effect.route, state.works[effect.task].lane == effect.lane
        role = effect.role if isinstance(effect, fx.StartLane) else "reviewer"
        heading = f"{effect.lane} starts as {role} with {f'{route.provider} {route.model}'.strip()}"
        note = effect.note if isinstance(effect, fx.StartLane) and writes else ""
        yield StoryEntry(state.now, effect.task, heading, note, round=writes, lane=effect.lane)
    elif isinstance(effect, fx.Tell) and (lane := state.lanes.get(effect.lane)):
        writes = state.works[lane.task].lane == lane.name
        yield StoryEntry(state.now, lane.task, f"{lane.name} is told", effect.text, round=writes)
