"""A question holds its own task and nothing else."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import phases, tripwire, wording
from loopdeck.loop.effects import TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.loop import Park, ParkReason, Phase, Question

_MAX_RULINGS = 8


def ask(
    loop: MutableLoop,
    work: Work,
    text: str,
    recommendation: str,
    options: tuple[str, ...] = (),
    *,
    guarded: bool = False,
) -> Work:
    text, recommendation = wording.clip(text), wording.clip(recommendation)
    loop.questions[work.id] = Question(loop.name("Q"), work.id, text, recommendation, options, guarded, loop.now)
    # Whether the work is guarded depends on what it has touched by now.
    phases.take_candidate(loop, work)
    return phases.enter(loop, work, Phase.ASKING)


def advance(loop: MutableLoop, work: Work) -> Work:
    if loop.controls.overnight:
        return work if loop.doing(TakeCandidate, work.id) else _settle_overnight(loop, work)
    if work.has_slot and loop.due(work.since + loop.policy.slot_wait_s):
        return replace(work, has_slot=False)
    return work


def answer(loop: MutableLoop, work: Work, text: str) -> Work:
    question = close(loop, work, text)
    prompt = wording.answer(question, text)
    return phases.unpark(loop, work, prompt) if work.phase is Phase.PARKED else phases.send_back(loop, work, prompt)


def close(loop: MutableLoop, work: Work, text: str) -> Question:
    question = loop.questions.pop(work.id)
    loop.decide("answer", f"{question.id} {question.text} → {text}", work.id)
    return question


def park(loop: MutableLoop, work: Work, why: str) -> Work:
    """The question stays open, and its answer unparks the task."""
    question = loop.questions[work.id]
    blocker = f"{why}: {wording.line(question.text)}"
    return phases.park(loop, work, Park(ParkReason.OWNER, blocker, f"{question.id} is answered"))


def why_owner_must_answer(loop: MutableLoop, work: Work) -> str:
    """Why the task's question cannot be settled by its recommendation; empty if it can."""
    question = loop.questions[work.id]
    if question.guarded or work.guarded:
        return "a question on guarded work"
    if not question.recommendation:
        return "a question with no recommendation"
    if work.rulings >= _MAX_RULINGS:
        return f"yet another question after {_MAX_RULINGS} were settled without the owner"
    return ""


def _settle_overnight(loop: MutableLoop, work: Work) -> Work:
    question = loop.questions[work.id]
    if work.denied and (not question.recommendation or any(denied in question.text for denied in work.denied)):
        return tripwire.park_for_authority(loop, work)
    if why := why_owner_must_answer(loop, work):
        return park(loop, work, why)
    del loop.questions[work.id]
    loop.decide("ruling", f"{question.text} → {question.recommendation}", work.id, ratify=True)
    return phases.send_back(loop, replace(work, rulings=work.rulings + 1), wording.ruling(question))
