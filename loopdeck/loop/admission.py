"""What is withheld from a candidate goes back to its lane once, and then to the owner. Nothing runs it meanwhile."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace

from loopdeck.landing import concerns
from loopdeck.landing.concerns import Concern, OwnersWord
from loopdeck.landing.values import Candidate
from loopdeck.loop import phases, wording
from loopdeck.loop.effects import TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.inbox import Card
from loopdeck.model.loop import Park, ParkReason, Phase
from loopdeck.model.reading import Option, Role

LEFT_OUT = "left out"
ALLOWED = "allowed by the owner"
WAITING = "holds files that need your word"
FOR_THE_AGENT = "Your work holds files that only the owner can let land, and the owner has been asked."
_MAX_WARNINGS = 3
"""For a lane that brings something new each time."""


def is_same(one: Candidate | None, other: Candidate) -> bool:
    return one is not None and (one.tree, one.concerns) == (other.tree, other.concerns)


def waits_for_owner(loop: MutableLoop, work: Work) -> bool:
    return work.phase is Phase.PROVING and bool(_for_owner(work)) and not loop.doing(TakeCandidate, work.id)


def hold(loop: MutableLoop, work: Work) -> Work | None:
    """None when the candidate may go on to its proof."""
    candidate = work.candidate
    assert candidate is not None
    paths = tuple(concern.path for concern in candidate.concerns)
    if len(work.warned_of) < _MAX_WARNINGS and set(paths).difference(*work.warned_of):
        found = concerns.listed(candidate.concerns)
        prompt = f"{work.id} cannot land with these as they are:\n\n{found}\n\n{concerns.ADVICE}"
        return phases.send_back(loop, replace(work, warned_of=(*work.warned_of, paths)), prompt)
    if candidate.left_out:
        _note(loop, work, f"{concerns.named(candidate.left_out)}.")
    if ignored := [concern.path for concern in candidate.concerns if not concern.needs_owner]:
        _note(loop, work, f"{concerns.named(ignored)}, which git ignores. A copy is kept under refs/loopdeck/kept/.")
    return replace(work, has_slot=False) if _for_owner(work) else None


def park_reason(work: Work) -> Park:
    found = "; ".join(concerns.sentences(_for_owner(work)))
    return Park(ParkReason.OWNER, f"only the owner can let it land: {found}", "the owner retries it and decides")


def card(work: Work) -> tuple[str, Card]:
    """With its key, which changes with anything that the card names."""
    candidate, found = work.candidate, _for_owner(work)
    assert candidate is not None
    parts = [f"{wording.named(work.ticket)} holds what lands only on your word.", concerns.listed(found)]
    if candidate.left_out:
        parts.append(f"Left out in any case: {concerns.named(candidate.left_out)}.")
    note = "A file that is left out lands with none of its edits. The checks and the review follow your answer."
    key = f"admit:{work.id}:{hashlib.sha256(ascii((found, candidate.left_out)).encode()).hexdigest()[:16]}"
    return key, Card("escalation", work.lane, f"{work.id} needs your word", "\n\n".join(parts), note=note)


def choices(loop: MutableLoop, work: Work) -> list[tuple[Option, Callable[[str], object]]]:
    """No choice has the role of a yes, so the key that answers other cards cannot let a secret land."""
    found, word = _for_owner(work), work.owners_word
    paths = tuple(concern.path for concern in found)

    def go_on(decided: OwnersWord, said: str) -> None:
        loop.decide("answer", said, work.id)
        loop.save(decided_on := replace(work, owners_word=decided))
        phases.take_candidate(loop, decided_on)

    def leave_out(_: str) -> None:
        go_on(replace(word, left_out=(*word.left_out, *paths)), f"the owner leaves out {concerns.named(paths)}")

    def allow(_: str) -> None:
        loop.decide(ALLOWED, f"{concerns.named(paths)}.", work.id)
        go_on(replace(word, allowed=(*word.allowed, *found)), f"the owner lets {concerns.named(paths)} land")

    def send_back(text: str) -> None:
        loop.save(phases.send_back(loop, work, wording.owner_rejected(work, f"{concerns.listed(found)}\n\n{text}")))

    offered: list[tuple[Option, Callable[[str], object]]] = [
        (Option("Go on without these"), leave_out),
        (Option("Send it back, and say why", Role.TEXT), send_back),
    ]
    return [*offered, (Option("Let these land too"), allow)] if all(each.can_land for each in found) else offered


def _for_owner(work: Work) -> tuple[Concern, ...]:
    return concerns.for_owner(work.candidate.concerns) if work.candidate else ()


def _note(loop: MutableLoop, work: Work, text: str) -> None:
    if not any((each.task, each.text) == (work.id, text) for each in loop.decisions):
        loop.decide(LEFT_OUT, text, work.id)
