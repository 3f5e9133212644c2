"""What the loop has in the inbox, and what each answer does. It follows from the state, so it cannot go stale."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from loopdeck.landing import push
from loopdeck.landing.values import Composition, RedBase
from loopdeck.loop import admission, landing, questions, queue, red_base, review, routes, start_up, wording
from loopdeck.loop.effects import StageCommit, TakeCandidate, WriteCloseout
from loopdeck.loop.events import Answered
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Loop, Outage, Work
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card
from loopdeck.model.loop import Phase, Question
from loopdeck.model.reading import Option, Role

Action = Callable[[str], object]
"""Takes the owner's words."""


@frozen
class _LoopCard:
    key: str
    """Names what is shown, so that an answer never applies to anything else."""
    card: Card
    choices: list[tuple[Option, Action]]
    diff: tuple[str, str] | None = None


def cards(state: Loop) -> dict[str, Card]:
    offers = _offers(MutableLoop(state, state.now))
    return {offer.key: replace(offer.card, options=tuple(option for option, _ in offer.choices)) for offer in offers}


def diffs(state: Loop) -> dict[str, tuple[str, str]]:
    """The two commits whose difference a card should show."""
    return {offer.key: offer.diff for offer in _offers(MutableLoop(state, state.now)) if offer.diff}


def on_answer(loop: MutableLoop, event: Answered) -> None:
    offer = next((offer for offer in _offers(loop) if offer.key == event.key), None)
    if offer is None:
        raise Refusal("That no longer waits for an answer. Look at the inbox again.")
    if not 0 <= event.option < len(offer.choices):
        raise Refusal(f"There is no option {event.option + 1}. Choose from 1 to {len(offer.choices)}.")
    option, action = offer.choices[event.option]
    if option.role is Role.TEXT and not event.text.strip():
        raise Refusal(f'"{option.label}" needs your words.')
    action(event.text.strip())


def _offers(loop: MutableLoop) -> Iterator[_LoopCard]:
    if loop.controls.closed or loop.halted or loop.doing(WriteCloseout):
        return
    for name, outage in routes.needing_owner(loop).items():
        yield _outage(loop, name, outage)
    yield from _start_ups(loop)
    if loop.remote.held and not loop.remote.declined:
        yield _push(loop)
    if loop.landing.staged and not loop.landing.merging and not loop.doing(StageCommit):
        yield _merge(loop, loop.landing.staged)
    if red := red_base.shown(loop):
        yield _red_base(loop, red)
    for question in loop.questions.values():
        work = loop.works[question.task]
        if not loop.controls.overnight or _waits_overnight(loop, work):
            yield _question(loop, work, question)
    for work in loop.live():
        if admission.waits_for_owner(loop, work):
            yield _LoopCard(*admission.card(work), admission.choices(loop, work))
    if loop.controls.overnight:
        return
    for work in loop.live():
        if work.phase is Phase.APPROVAL:
            yield _approval(loop, work)
        elif work.blocked and not landing.cannot_be_withdrawn(loop, work):
            yield _blocked(loop, work)


def _start_ups(loop: MutableLoop) -> Iterator[_LoopCard]:
    def chooses(name: str, option: int) -> Action:
        return lambda _: start_up.answer(loop, name, option)

    def asks_again(provider: str) -> Action:
        return lambda _: start_up.ask_again(loop, provider)

    for name, asking in start_up.waiting(loop):
        card = asking.dialog.card(asking.provider, name)
        choices = [(option, chooses(name, index)) for index, option in enumerate(card.options)]
        yield _LoopCard(f"start:{name}:{asking.dialog.digest}", card, choices)
    for provider, held in loop.start_ups.items():
        if held.left_out and not loop.controls.closing:
            card = Card("escalation", "", f"{provider} is left out", f"No work goes to {provider}: {held.left_out}.")
            yield _LoopCard(f"left-out:{provider}", card, [(Option("Ask me again", Role.YES), asks_again(provider))])


def _waits_overnight(loop: MutableLoop, work: Work) -> bool:
    """A loop parks such a task in the same step. A goal has nothing else to go on with, and waits."""
    settled = work.phase is not Phase.ASKING or loop.doing(TakeCandidate, work.id)
    return not settled and bool(questions.why_owner_must_answer(loop, work))


def _question(loop: MutableLoop, work: Work, question: Question) -> _LoopCard:
    def says(answer: str) -> Action:
        return lambda text: loop.save(questions.answer(loop, work, f"{answer}\n{text}".strip()))

    recommended = question.recommendation
    choices = (
        [(Option(f"As recommended: {wording.line(recommended)}", Role.YES), says(recommended))] if recommended else []
    )
    choices += [(Option(label), says(label)) for label in question.options if label != recommended]
    choices.append((Option("Answer in your own words", Role.TEXT), says("")))
    choices.append((Option("No", Role.NO), says("No.")))
    choices.append((Option("Stop the task"), lambda text: loop.save(queue.set_aside(loop, work, text))))
    text = f"{question.text}\n\nRecommendation: {recommended}" if recommended else question.text
    card = Card("question", work.lane, f"{wording.named(work.ticket)} asks", text, takes_reason=True)
    return _LoopCard(f"question:{question.id}", card, choices)


def _approval(loop: MutableLoop, work: Work) -> _LoopCard:
    def refuse(text: str) -> None:
        loop.save(review.reject(loop, work, text) if text else queue.set_aside(loop, work))

    candidate = work.candidate
    assert candidate is not None
    gate = "is tested before it lands" if work.shares_gate else "passes the tests"
    lines = [f"{wording.named(work.ticket)} {gate}, and you are its reviewer."]
    if work.guarded:
        lines.append(f"It is guarded: {'; '.join(candidate.guarded) or 'by its scope or the tier'}.")
    if not work.shown_by_check:
        lines.append("No check shows that it is done.")
    lines += [f"{number}. {text}" for number, text in enumerate(work.ticket.criteria, 1)]
    choices: list[tuple[Option, Action]] = [
        (Option("Land it", Role.YES), lambda _: loop.save(review.approve(loop, work))),
        (Option("Stop the task", Role.NO), refuse),
        (Option("Send it back, and say why", Role.TEXT), refuse),
    ]
    card = Card("merge", work.lane, f"Review {work.id}", "\n".join(lines), takes_reason=True)
    return _LoopCard(f"review:{work.id}:{candidate.tree}", card, choices, (candidate.base, candidate.commit))


def _merge(loop: MutableLoop, staged: Composition) -> _LoopCard:
    works = [loop.works[task] for task in staged.commits]

    def park(text: str) -> None:
        for work in works:
            loop.save(queue.set_aside(loop, work, text or "the owner declined to merge it"))

    text = "\n".join(["These have passed the tests together:", *(wording.named(work.ticket) for work in works)])
    choices: list[tuple[Option, Action]] = [
        (Option("Merge", Role.YES), lambda _: landing.merge(loop, staged)),
        (Option("Stop these tasks", Role.NO), park),
    ]
    card = Card("merge", "", f"Merge {', '.join(staged.commits)}", text)
    return _LoopCard(f"merge:{staged.commit}", card, choices, (staged.base, staged.commit))


def _blocked(loop: MutableLoop, work: Work) -> _LoopCard:
    text = f"{wording.named(work.ticket)} cannot land: {work.blocked}"
    choices: list[tuple[Option, Action]] = [
        (Option("Try again now", Role.YES), lambda _: loop.save(replace(work, blocked=""))),
        (Option("Stop the task", Role.NO), lambda _: loop.save(queue.set_aside(loop, work, work.blocked))),
    ]
    card = Card("escalation", work.lane, f"{work.id} cannot land", text, note="loopdeck also tries again by itself.")
    return _LoopCard(f"blocked:{work.id}", card, choices)


def _push(loop: MutableLoop) -> _LoopCard:
    foreign = loop.remote.foreign
    text = "\n".join((f"The work has landed here, and its push is held: {loop.remote.held}", *foreign))
    choices: list[tuple[Option, Action]] = [
        (Option("Push them too" if foreign else "Try again", Role.YES), lambda _: push.release(loop)),
        (Option("Leave pushing to me", Role.NO), lambda _: push.decline(loop)),
    ]
    return _LoopCard(
        ":".join(("push", *foreign[:1], str(len(foreign)))), Card("escalation", "", "Push held", text), choices
    )


def _red_base(loop: MutableLoop, red: RedBase) -> _LoopCard:
    text = f"Nothing lands: {red_base.described(red)}\n\n{wording.evidence(red.reds)}"
    note = "No task is blamed, and tasks go on by themselves when the branch moves. A new task may mend it."
    card = Card("escalation", "", "The target branch is red", text, note=note)
    again = Option("The cause lay elsewhere: run the tests again", Role.YES)
    return _LoopCard(f"red:{red.commit}", card, [(again, lambda _: red_base.try_again(loop))])


def _outage(loop: MutableLoop, name: str, outage: Outage) -> _LoopCard:
    title = "Lanes cannot start" if name == routes.MACHINE else f"{name} is out"
    note = "No task is charged for it." + ("" if outage.until is None else " loopdeck also tries again by itself.")
    card = Card("escalation", "", title, routes.described(name, outage), note=note)
    again = Option("That is put right: use it again", Role.YES)
    return _LoopCard(f"provider:{name}", card, [(again, lambda _: routes.mark_fixed(loop, name))])
