"""Running and steering the loop, and its queue."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from loopdeck.model.clock import next_time
from loopdeck.model.form import Answers
from loopdeck.ui import look
from loopdeck.ui.actions.prepare import prepare_loop
from loopdeck.ui.actions.rehearse import RunOrRehearse, rehearse
from loopdeck.ui.actions.review import DIFF, GATE_OUTPUT, STORY, TIMELINE
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.plain_words import plain
from loopdeck.ui.screens.board import add_task
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.screens.prompts import Confirm, GuardedConfirm, TextPrompt


def _in(*states: str) -> Callable[[MainScreen], bool]:
    return lambda screen: (screen.loop.state if screen.loop else "closed") in states


def _or_a_goal(of_loop: Callable[[MainScreen], bool], paused: bool | None = None) -> Callable[[MainScreen], bool]:
    def applies(screen: MainScreen) -> bool:
        goals = screen.deck.goals.views()
        return of_loop(screen) or any(goal.ended_at is None and paused in (None, goal.paused) for goal in goals)

    return applies


def _task_in(*sections: str) -> Callable[[MainScreen], bool]:
    def applies(screen: MainScreen) -> bool:
        tasks = (task.id for section in sections for task in getattr(screen.loop, section))
        return _open(screen) and screen.focused is screen.queue and screen.queue.selected in tasks

    return applies


_open = _in("running", "paused", "closing", "stopping")


async def prepare(screen: MainScreen, filled_in: Answers | None = None) -> None:
    if prepared := await prepare_loop(screen, filled_in):
        rows = [look.text(plain(row)) for row in prepared.summary]
        rows += [look.text(f"! {plain(each)}", look.WARN) for each in prepared.warnings]
        rows.append(look.text(f"Your choices are saved in {Path(prepared.charter).name}.", look.MUTED))
        shown = look.naming(look.joined(rows, "\n"), screen.deck.providers.labels())
        offer = RunOrRehearse("Run this loop now?", shown)
        agreed = await screen.app.ask(offer)
        if offer.wants_rehearsal and await rehearse(screen, prepared.charter):
            agreed = await screen.app.ask(GuardedConfirm("Run this loop now?", shown))
        if agreed:
            await run(screen, prepared.charter)


async def run(screen: MainScreen, charter: str = "") -> None:
    opened = await screen.deck.loop.run(charter)
    for notice in opened.notices:
        screen.app.warn(notice)
    if opened.how == "closed":
        screen.app.warn(f"{opened.name} has ended already. Prepare the next loop.")


async def pause(screen: MainScreen) -> None:
    await screen.deck.loop.pause()


async def resume(screen: MainScreen) -> None:
    await screen.deck.loop.resume()


async def overnight(screen: MainScreen) -> None:
    loop = screen.deck.loop.view()
    if (loop and loop.overnight) or any(goal.overnight for goal in screen.deck.goals.views()):
        await screen.deck.loop.overnight(False)
        return
    until = await screen.app.ask(
        TextPrompt("Overnight until", "A time as HH:MM, or nothing for until you switch it off.")
    )
    if until is not None:
        await screen.deck.loop.overnight(True, next_time(until, datetime.now()).timestamp() if until else None)


async def amend(screen: MainScreen) -> None:
    if text := await screen.app.ask(
        MessagePrompt("Add an instruction", "Every task that starts from now on is told. It is kept as a decision.")
    ):
        await screen.deck.loop.amend(text)


async def close_out(screen: MainScreen) -> None:
    if await screen.app.ask(Confirm("End the loop?", "No more tasks start. Those at work finish and land.")):
        await screen.deck.loop.close_out()


async def emergency_stop(screen: MainScreen) -> None:
    if await screen.app.ask(
        Confirm("Stop the loop and every goal now?", "Their agents halt, and tasks and goals stop. All work is kept.")
    ):
        await screen.deck.loop.emergency_stop()


def _task(screen: MainScreen) -> str:
    return screen.queue.selected or ""


async def move(screen: MainScreen, step: int) -> None:
    ready = [task.id for task in screen.loop.ready] if screen.loop else []
    if _task(screen) in ready:
        await screen.deck.loop.reorder(_task(screen), max(ready.index(_task(screen)) + step, 0))


async def park(screen: MainScreen) -> None:
    task = screen.agent.spec.task if screen.focused is not screen.queue and screen.agent else _task(screen)
    if (
        why := await screen.app.ask(MessagePrompt(f"Stop {task}", "Why? It goes on the board and in the report."))
    ) is not None:
        await screen.deck.loop.park(task, why)


def _can_park(screen: MainScreen) -> bool:
    of_lane = screen.focused is not screen.queue and screen.agent is not None and bool(screen.agent.spec.task)
    return _task_in("ready", "hold", "landing")(screen) or (_open(screen) and of_lane)


OF_THE_LOOP = (
    Action("prepare", "", "Prepare a loop over the board", prepare, _in("closed")),
    Action("rehearse", "E", "Rehearse: try what the night needs", rehearse, _in("closed")),
    Action("run", "", "Run the loop that was prepared last", run, _in("closed")),
    Action("add_task", "t", "Add a task to the board", lambda screen: add_task(screen.app)),
    Action("pause", "p", "Pause: start nothing new", pause, _or_a_goal(_in("running"), paused=False)),
    Action("resume", "P", "Resume what is paused", resume, _or_a_goal(_in("paused"), paused=True)),
    Action("overnight", "O", "Switch overnight on or off", overnight, _or_a_goal(_open)),
    Action("amend", "", "Add an instruction for the loop (amend)", amend, _open),
    Action("close_out", "", "End the loop once its running tasks finish", close_out, _in("running", "paused")),
    Action("emergency_stop", "", "Emergency stop", emergency_stop, _or_a_goal(_in("running", "paused", "closing"))),
)
OF_ONE_TASK = (
    Action("earlier", "K", "Move the task up", lambda screen: move(screen, -1), _task_in("ready")),
    Action("later", "J", "Move the task down", lambda screen: move(screen, 1), _task_in("ready")),
    Action("hold", "H", "Hold the task", lambda screen: screen.deck.loop.hold(_task(screen)), _task_in("ready")),
    Action("park", "", "Stop the task and keep its work (park)", park, _can_park),
    Action(
        "retry",
        "T",
        "Release or retry the task",
        lambda screen: screen.deck.loop.retry(_task(screen)),
        _task_in("hold", "parked"),
    ),
)
ACTIONS = (
    Action(
        "loop_menu",
        "l",
        "Run or steer a loop over the board",
        lambda screen: screen.offer("Loop", (*OF_THE_LOOP, TIMELINE, GATE_OUTPUT)),
    ),
    *OF_THE_LOOP,
    Action(
        "task_menu",
        "",
        "All that can be done with this task",
        lambda screen: screen.offer(_task(screen), (STORY, DIFF, *OF_ONE_TASK)),
        lambda screen: bool(_task(screen)),
    ),
    *OF_ONE_TASK,
)
