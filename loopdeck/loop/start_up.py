"""A dialog before a lane's first turn. It is its provider's question, so it is one card and costs no task anything.

The lanes that show it are ended, and the provider gets no new ones. Its CLI is launched once for a trial, with no
prompt and no sandbox, so that it can record the owner's answer itself. When that launch is past its dialogs, lanes
start again. One that is asked the very same gets the owner's own answer. If lanes are asked something that a trial
was not, the first of them stays open and has the card.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from loopdeck.loop import lanes, phases, queue, routes, wording
from loopdeck.loop.effects import AnswerStartUp, RemoveWorkspace, StartTrial, StopLane
from loopdeck.loop.events import LaneClosed, LaneEvent, LaneSeen
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Lane, StartUpHold, StartUpQuestion, Work
from loopdeck.model.loop import LaneRole, Phase
from loopdeck.model.reading import Role
from loopdeck.model.start_up import given_option
from loopdeck.model.states import State

SETTLE_S = 2.0
"""A CLI may show its input box for a moment before its next dialog, and needs time to save an answer."""
PATIENCE_S = 90.0
_ANSWER_S = 30.0
_NOT_YET_UP = (State.STARTING, State.UNKNOWN)
_MAX_TRIALS = 3
"""For each provider. A dialog whose words change at every launch would otherwise never reach a lane's own card."""


def on_lane_event(loop: MutableLoop, event: LaneEvent) -> None:
    if not isinstance(event, LaneSeen | LaneClosed):
        return
    trial, lane = loop.trial(event.lane), loop.lanes.get(event.lane)
    if (launch := trial or lane) is None:
        return
    state, dialog = (event.state, event.start_up) if isinstance(event, LaneSeen) else (State.EXITED, None)
    before = loop.asking.get(event.lane)
    if dialog and (before is None or before.dialog.wording != dialog.wording):
        loop.asking[event.lane] = StartUpQuestion(launch.route.provider, dialog, loop.now, on_card=trial is not None)
    elif before and (dialog or (before.answered and state in _NOT_YET_UP)):
        loop.asking[event.lane] = replace(before, shown=dialog is not None)
    elif before:
        del loop.asking[event.lane]
        if before.answered and state is State.EXITED:
            # It may have been an option that quits.
            _forget(loop, before)
    if trial and state is State.EXITED:
        _on_trial_ended(loop, trial)
    elif trial:
        trial = replace(trial, title=dialog.title, has_asked=True) if dialog else trial
        _save(loop, replace(trial, seen=state, since=loop.now, restarted=False))


def _forget(loop: MutableLoop, asking: StartUpQuestion) -> None:
    about = (asking.provider, asking.dialog.question)
    loop.answers = tuple(each for each in loop.answers if (each.provider, each.question) != about)


def _on_trial_ended(loop: MutableLoop, trial: StartUpHold) -> None:
    if trial.restarted:
        _end_trial(loop, trial)
        _begin_trial(loop, trial)
    elif trial.has_asked:
        _leave_out(loop, trial, f'it ended at its question "{trial.title}"')
    else:
        _release(loop, trial)


def discount_downtime(loop: MutableLoop) -> None:
    """After a restart or a suspend every wait begins again, and a trial that is gone was not ended by the owner."""
    loop.asking = {name: replace(asking, since=loop.now) for name, asking in loop.asking.items()}
    for held in list(loop.start_ups.values()):
        _save(loop, replace(held, since=loop.now, restarted=True))


def advance(loop: MutableLoop) -> None:
    loop.asking = {name: each for name, each in loop.asking.items() if name in loop.lanes or loop.trial(name)}
    for name in list(loop.asking):
        _attend(loop, name)
    for held in list(loop.start_ups.values()):
        if held.agent:
            _follow(loop, held)


def _follow(loop: MutableLoop, held: StartUpHold) -> None:
    if held.agent in loop.asking:
        return
    if not held.is_trial:
        del loop.start_ups[held.route.provider]
    elif loop.doing(StartTrial, _track(held)):
        _save(loop, replace(held, launched=False))
    elif not held.launched:
        _save(loop, launched := replace(held, launched=True, since=loop.now))
        _follow(loop, launched)
    elif loop.due(held.since + (PATIENCE_S if held.seen in _NOT_YET_UP else SETTLE_S)):
        _release(loop, held)


def _attend(loop: MutableLoop, name: str) -> None:
    asking = loop.asking[name]
    if asking.answered:
        if not loop.due(asking.since + _ANSWER_S):
            return
        if not asking.shown:
            del loop.asking[name]
            return
        # The answer has had no effect, so the question is the owner's again.
        _forget(loop, asking)
        asking = loop.asking[name] = replace(asking, answered=False, on_card=name not in loop.lanes)
    if (option := given_option(loop.answers, asking.provider, asking.dialog)) is not None:
        _press(loop, name, option)
    elif (lane := loop.lanes.get(name)) and not (asking.on_card and _is_first(loop, name)):
        _on_new_dialog(loop, lane, asking)


def _is_first(loop: MutableLoop, name: str) -> bool:
    """No other launch of its provider has a better claim to the card."""
    held = loop.start_ups.get(loop.asking[name].provider)
    return held is None or held.agent == name


def _on_new_dialog(loop: MutableLoop, lane: Lane, asking: StartUpQuestion) -> None:
    provider, dialog = asking.provider, asking.dialog
    held = StartUpHold(lane.route, dialog.title, dialog.wording, loop.now)
    tried = [each for name, each in loop.tried if name == provider]
    first = next((name for name, each in waiting(loop) if each.provider == provider), "")
    if not _is_first(loop, lane.name):
        pass
    elif first:
        # A second lane is asked, so the cause is not in one task's files.
        _save(loop, replace(held, agent=first, title=loop.asking[first].dialog.title))
    elif dialog.wording in tried or len(tried) >= _MAX_TRIALS or provider in loop.start_ups:
        loop.asking[lane.name] = replace(asking, on_card=True)
        return
    else:
        loop.decide("route", f'{provider} takes no work until you answer its question "{dialog.title}"')
        _begin_trial(loop, held)
    del loop.asking[lane.name]
    loop.save(_end_lane(loop, lane))


def _end_lane(loop: MutableLoop, lane: Lane) -> Work:
    work = loop.works[lane.task]
    if lanes.is_helper(lane):
        return lanes.stop_helper(loop, work)
    if work.phase is not Phase.WORKING:
        return lanes.stop_worker(loop, work)
    work = phases.hand_off(loop, work)
    if not work.untouched or work.candidate:
        return work
    # Nothing was done there, and by the time of the answer the target may have moved far.
    loop.do(RemoveWorkspace(loop.new_id(), work.workspace, None), track=work.id)
    return replace(work, workspace="")


def _begin_trial(loop: MutableLoop, held: StartUpHold) -> None:
    trial = StartUpHold(held.route, held.title, held.wording, loop.now, loop.name("t"), is_trial=True)
    loop.do(StartTrial(loop.new_id(), trial.agent, trial.route), track=_track(trial))
    _save(loop, trial)


def _end_trial(loop: MutableLoop, held: StartUpHold) -> None:
    if held.is_trial and held.agent:
        loop.asking.pop(held.agent, None)
        loop.do(StopLane(loop.new_id(), held.agent), track=_track(held))
        loop.do(RemoveWorkspace(loop.new_id(), held.agent, None), track=_track(held))


def _release(loop: MutableLoop, trial: StartUpHold) -> None:
    _end_trial(loop, trial)
    del loop.start_ups[trial.route.provider]
    loop.tried += ((trial.route.provider, trial.wording),)
    loop.decide("route", f"{trial.route.provider} takes work again")


def _leave_out(loop: MutableLoop, held: StartUpHold, why: str) -> None:
    _end_trial(loop, held)
    _save(loop, replace(held, agent="", left_out=why))
    loop.decide("route", f"{held.route.provider} is left out: {why}")


def _press(loop: MutableLoop, name: str, option: int) -> None:
    asking = loop.asking[name]
    track = loop.lanes[name].task if name in loop.lanes else _track(loop.start_ups[asking.provider])
    loop.do(AnswerStartUp(loop.new_id(), name, asking.dialog.wording, option), track=track)
    loop.asking[name] = replace(asking, answered=True, on_card=False, since=loop.now)
    loop.due(loop.now + _ANSWER_S)


def _save(loop: MutableLoop, held: StartUpHold) -> None:
    loop.start_ups[held.route.provider] = held


def _track(held: StartUpHold) -> str:
    return f"start-up {held.route.provider}"


# The owner


def waiting(loop: MutableLoop) -> Iterator[tuple[str, StartUpQuestion]]:
    """The launches that have a card: one for each provider at most."""
    for name, asking in loop.asking.items():
        if asking.on_card and (name in loop.lanes or loop.trial(name)):
            yield name, asking


def answer(loop: MutableLoop, name: str, option: int) -> None:
    asking = loop.asking[name]
    provider, dialog = asking.provider, asking.dialog
    chosen = dialog.card(provider, name).options[option]
    if chosen.role is Role.NO:
        held = loop.trial(name) or StartUpHold(loop.lanes[name].route, dialog.title, dialog.wording, loop.now)
        _leave_out(loop, held, f'you said no to "{dialog.title}"')
        return
    loop.decide("answer", f'{provider} asked "{dialog.title}", and the owner chose: {wording.line(chosen.label)}')
    if option not in dialog.once:
        loop.answers += (dialog.answer(provider, option),)
    _press(loop, name, option)


def ask_again(loop: MutableLoop, provider: str) -> None:
    del loop.start_ups[provider]
    loop.answers = tuple(each for each in loop.answers if each.provider != provider)


# Closing


def is_moving(loop: MutableLoop) -> bool:
    """A trial is starting or ending, or an answer is on its way."""
    trials = (held.agent for held in loop.start_ups.values() if held.is_trial and held.agent)
    return any(name not in loop.asking for name in trials) or any(each.answered for each in loop.asking.values())


def is_awaited(loop: MutableLoop) -> bool:
    """An answer would let work go on."""
    roles = {_role(work) for work in loop.live() if work.phase in (Phase.QUEUED, Phase.REVIEW)}
    roles |= set() if loop.controls.closing else {ticket.role for ticket in queue.ready(loop)}
    wanted = {route.provider for role in roles for route in loop.policy.routes_for(role)}
    return any(name in loop.lanes or asking.provider in wanted for name, asking in waiting(loop))


def holds_back(loop: MutableLoop, work: Work) -> bool:
    """Only a start-up dialog keeps the task from going on."""
    if (work.helper or work.lane) in loop.asking:
        return True
    lacks_a_lane = work.phase in (Phase.QUEUED, Phase.REVIEW, Phase.APPROVAL) and not work.helper
    held = any(route.provider in loop.start_ups for route in loop.policy.routes_for(_role(work)))
    return lacks_a_lane and held and routes.next_room(loop, _role(work)) is None


def may_free(loop: MutableLoop, role: LaneRole) -> bool:
    """One of the role's routes is only waiting for its start-up dialog to be answered."""
    held = (loop.start_ups.get(route.provider) for route in loop.policy.routes_for(role))
    return any(each and each.agent for each in held)


def _role(work: Work) -> LaneRole:
    return LaneRole.REVIEWER if work.phase in (Phase.REVIEW, Phase.APPROVAL) else work.role


def give_up(loop: MutableLoop) -> None:
    """The loop is closing, and no answer will come."""
    for name, asking in list(waiting(loop)):
        if lane := loop.lanes.get(name):
            _save(loop, StartUpHold(lane.route, asking.dialog.title, asking.dialog.wording, loop.now, name))
    for held in list(loop.start_ups.values()):
        if held.agent:
            _leave_out(loop, held, f'nobody answered its question "{held.title}" in time')
