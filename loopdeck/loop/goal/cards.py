"""What a goal has in the inbox, and what each answer does. It follows from the state, so it cannot go stale."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loopdeck.loop import cards as loop_cards
from loopdeck.loop import phases
from loopdeck.loop.events import Answered
from loopdeck.loop.goal import criteria, defining, halts, merging, summary, wording
from loopdeck.loop.goal.state import Goal, Halt, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.wording import clip
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.goal import GoalStage
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role

Choice = tuple[Option, Callable[[str], Goal]]
"""An option, and what it makes of the goal, given the owner's words."""
_HOW_TO_WRITE = "To edit them, give one a line: `$ COMMAND`, or a sentence for one that you sign off."


@frozen
class _GoalCard:
    key: str
    card: Card
    choices: list[Choice]
    shows_diff: bool = False


def cards(goal: Goal) -> dict[str, Card]:
    """With the lanes' own: a question, or a provider that is out."""
    if goal.end:
        return {}
    found = loop_cards.cards(goal.loop)
    if offer := _offer(MutableLoop(goal.loop, goal.loop.now), goal):
        found[offer.key] = replace(offer.card, options=tuple(option for option, _ in offer.choices))
    return {key: replace(card, agent=card.agent and goal.agent(card.agent)) for key, card in found.items()}


def diffs(goal: Goal) -> dict[str, tuple[str, str]]:
    """The two commits whose difference a card should show."""
    offer, work = _offer(MutableLoop(goal.loop, goal.loop.now), goal), goal.loop.works.get(goal.name)
    if offer and offer.shows_diff and work and work.candidate and work.candidate.commit:
        return {offer.key: (work.candidate.base, work.candidate.commit)}
    return {}


def on_answer(loop: MutableLoop, goal: Goal, event: Answered) -> Goal:
    offer = _offer(loop, goal)
    if offer is None or offer.key != event.key:
        loop_cards.on_answer(loop, event)
        return goal
    if not 0 <= event.option < len(offer.choices):
        raise Refusal(f"There is no option {event.option + 1}. Choose from 1 to {len(offer.choices)}.")
    return offer.choices[event.option][1](event.text.strip())


def _offer(loop: MutableLoop, goal: Goal) -> _GoalCard | None:
    work = loop.works.get(goal.name)
    if goal.end or goal.held:
        return None
    if work is None:
        if goal.halt:
            return _undefined(loop, goal, goal.halt)
        return _confirmation(loop, goal) if defining.awaits_owner(loop, goal) else None
    if goal.halt:
        return _escalation(loop, goal, work, goal.halt)
    if work.phase is not halts.WITH_OWNER or work.candidate is None:
        return None
    if goal.unsigned:
        return _sign_off(loop, goal, work, work.candidate.tree)
    return _merge(loop, goal, work, work.candidate.tree) if goal.in_worktree and work.candidate.paths else None


def _stop(loop: MutableLoop, goal: Goal, label: str) -> Choice:
    return Option(label, Role.NO), lambda _: halts.end(loop, goal, GoalStage.STOPPED)


def _write(loop: MutableLoop, goal: Goal, label: str) -> Choice:
    return Option(label, Role.TEXT), lambda text: defining.define(loop, goal, criteria.from_text(text, goal.criteria))


def _confirmation(loop: MutableLoop, goal: Goal) -> _GoalCard:
    def confirm(words: str) -> Goal:
        if words:
            raise Refusal("Nothing was confirmed, because your words would be lost. To edit the criteria, answer 3.")
        return defining.confirm(goal)

    choices = [
        (Option("Confirm and start", Role.YES), confirm),
        _stop(loop, goal, "Drop the goal"),
        _write(loop, goal, "Edit the criteria"),
    ]
    if goal.place.branch:
        other = "Work in place instead" if goal.in_worktree else "Use a worktree instead"
        choices.append((Option(other), lambda _: defining.relocate(loop, goal)))
    title = f"{goal.name}: confirm what done means"
    card = Card("criteria", "", title, summary.plan(goal), note=_HOW_TO_WRITE, draft=criteria.as_text(goal.criteria))
    return _GoalCard("criteria", card, choices)


def _escalation_card(loop: MutableLoop, goal: Goal, halt: Halt, note: str) -> Card:
    work = halts.current(loop, goal)
    text = f"Reason: {halt.reason}\n\nHand-off\n{summary.hand_off(goal, work)}"
    return Card("escalation", work.lane if work else "", f"{goal.name}: {halt.obstacle}", text, note=note)


def _undefined(loop: MutableLoop, goal: Goal, halt: Halt) -> _GoalCard:
    def again(words: str) -> Goal:
        defining.begin_study(loop, goal, wording.study_again(halt, words))
        return replace(halts.renewed(goal), halt=None)

    def write(text: str) -> Goal:
        return defining.define(loop, halts.renewed(goal), criteria.from_text(text, ()))

    choices = [
        (Option("Have criteria proposed all the same", Role.YES), again),
        _stop(loop, goal, "Drop the goal"),
        (Option("Write the criteria yourself", Role.TEXT), write),
    ]
    note = _HOW_TO_WRITE.replace("edit", "write")
    return _GoalCard("escalation", replace(_escalation_card(loop, goal, halt, note), draft="$ "), choices)


def _escalation(loop: MutableLoop, goal: Goal, work: Work, halt: Halt) -> _GoalCard:
    def go_on(words: str) -> Goal:
        return halts.go_on(loop, goal, work, wording.go_on(halt, work, words))

    retry: Choice = (Option("Try the merge again", Role.YES), lambda _: merging.begin(loop, goal, work))
    later: Choice = (Option("Not yet", Role.NO), lambda _: replace(goal, held=True))
    note = f"{goal.place.target} is as it was, and the work is on {goal.place.branch}."
    if halt.obstacle is Obstacle.BLOCKED:
        choices = [retry, later]
    elif halt.obstacle is Obstacle.CONFLICT:
        resolve = Option("Have the agent resolve it", Role.YES)
        choices = [(resolve, lambda words: merging.hand_back(loop, goal, work, words)), later]
        choices.append((replace(retry[0], role=Role.CHOICE), retry[1]))
    else:
        label = "Go on, with as much again" if halt.obstacle is Obstacle.CAPPED else "Go on"
        choices = [(Option(label, Role.YES), go_on), _stop(loop, goal, "Stop the goal")]
        choices.append((Option("Go on, with your advice", Role.TEXT), go_on))
        note = "If you stop it, its work stays where it is."
    return _GoalCard("escalation", _escalation_card(loop, goal, halt, note), choices)


def _send_back(loop: MutableLoop, goal: Goal, work: Work, prompt: str) -> Goal:
    loop.save(phases.send_back(loop, work, prompt))
    return replace(goal, proof="")


def _sign_off(loop: MutableLoop, goal: Goal, work: Work, tree: str) -> _GoalCard:
    criterion = goal.unsigned[0]

    def refuse(words: str) -> Goal:
        return _send_back(loop, goal, work, wording.not_signed(criterion, words))

    choices: list[Choice] = [
        (Option("Sign it off", Role.YES), lambda _: replace(goal, signed=(*goal.signed, criterion.text))),
        (Option("It is not met", Role.NO), refuse),
    ]
    proof = goal.proof or clip(work.reply) or "It gave none."
    text = f"{criterion.text}\n\nThe agent's proof, which loopdeck has not checked:\n{proof}"
    title = f"{goal.name}: sign off criterion {goal.criteria.index(criterion) + 1} of {len(goal.criteria)}"
    card = Card("criteria", work.lane, title, text, takes_reason=True)
    return _GoalCard(f"sign:{tree}:{len(goal.signed)}", card, choices, shows_diff=True)


def _merge(loop: MutableLoop, goal: Goal, work: Work, tree: str) -> _GoalCard:
    def not_yet(words: str) -> Goal:
        return _send_back(loop, goal, work, wording.not_yet(words)) if words else replace(goal, held=True)

    choices: list[Choice] = [
        (Option("Merge", Role.YES), lambda _: merging.begin(loop, goal, work)),
        (Option("Not yet", Role.NO), not_yet),
    ]
    title = f"{goal.name}: merge into {goal.place.target}?"
    note = f"After Not yet, `loopdeck goals --ask-again {goal.name}` brings this back."
    card = Card("merge", work.lane, title, summary.result(goal, work), takes_reason=True, note=note)
    return _GoalCard(f"merge:{tree}", card, choices, shows_diff=True)
