"""Reading work, and merging it."""

from __future__ import annotations

import time
from functools import partial

from loopdeck.model import figures
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.gate import GateOutput
from loopdeck.ui.screens.merge import merge
from loopdeck.ui.screens.prompts import Confirm, Page
from loopdeck.ui.screens.story import StoryPage
from loopdeck.ui.screens.timeline import TimelinePage
from loopdeck.ui.widgets.progress import news_page


def _queued(screen: MainScreen) -> str:
    """The queue's selected task, if the queue has the focus or no agent is selected."""
    return (screen.queue.selected or "") if screen.focused is screen.queue or not screen.agent else ""


def _task(screen: MainScreen) -> str:
    return _queued(screen) or (screen.agent.spec.task if screen.agent else "")


def _agent(screen: MainScreen) -> str:
    if screen.focused is screen.goals and screen.goals.selected:
        return screen.deck.goals.view(screen.goals.selected.partition("/")[0]).agent
    return screen.agent_name if screen.agent else ""


def _has_card_diff(screen: MainScreen) -> bool:
    return bool(screen.card.item and screen.card.item.card.diff)


def diff(screen: MainScreen) -> None:
    review = screen.deck.review
    if task := _queued(screen):
        screen.app.push_screen(DiffScreen(partial(review.task_diff, task)))
    elif name := _agent(screen):
        screen.app.push_screen(DiffScreen(partial(review.agent_diff, name)))
    else:
        card_diff(screen)


def card_diff(screen: MainScreen) -> None:
    if item := screen.card.item:
        screen.app.push_screen(DiffScreen(partial(screen.deck.review.card_diff, item)))


def story(screen: MainScreen) -> None:
    screen.app.push_screen(StoryPage(_task(screen)))


def timeline(screen: MainScreen) -> None:
    screen.app.push_screen(TimelinePage())


def gate_output(screen: MainScreen) -> None:
    screen.app.push_screen(GateOutput())


def news(screen: MainScreen) -> None:
    found = screen.deck.news.read()
    screen.app.push_screen(Page(f"Since you left at {figures.moment(found.since, time.time())}", news_page(found)))


def _is_single(screen: MainScreen) -> bool:
    return bool(screen.agent and screen.agent.spec.branch and not screen.agent.spec.owner)


def _goal(screen: MainScreen) -> str:
    """The selected goal, or the one that the selected agent works on."""
    if screen.focused is screen.goals:
        return (screen.goals.selected or "").partition("/")[0]
    return next((goal.name for goal in screen.deck.goals.views() if goal.agent and goal.agent == screen.agent_name), "")


async def pull_request(screen: MainScreen) -> None:
    if not (name := _goal(screen)):
        await merge(screen.app, screen.agent_name, by_pull=True)
    elif await screen.app.ask(
        Confirm(f"Open a pull request for {name}?", "Its work is tested, and pushed if it passes.")
    ):
        await screen.deck.goals.open_pull(name)


DIFF = Action(
    "diff",
    "d",
    "Show the diff, and comment on it",
    diff,
    lambda screen: bool(_queued(screen) or _agent(screen) or _has_card_diff(screen)),
)
MERGE = Action(
    "merge", "M", "Test its work and merge it", lambda screen: merge(screen.app, screen.agent_name), _is_single
)
PULL_REQUEST = Action(
    "pull_request",
    "#",
    "Test its work and open a pull request",
    pull_request,
    lambda screen: _is_single(screen) or bool(_goal(screen)),
)
STORY = Action("story", "S", "Show the task's story", story, lambda screen: bool(_task(screen)))
TIMELINE = Action("timeline", "L", "Show the timeline of the loop", timeline, lambda screen: bool(screen.loop))
GATE_OUTPUT = Action(
    "gate_output",
    "e",
    "Watch the tests that run (the gate)",
    gate_output,
    lambda screen: bool(screen.loop and screen.loop.state != "closed"),
)
ACTIONS = (
    DIFF,
    Action("card_diff", "D", "Show the card's diff", card_diff, _has_card_diff),
    MERGE,
    PULL_REQUEST,
    STORY,
    TIMELINE,
    GATE_OUTPUT,
    Action("news", "W", "Show what has happened since you left", news),
)
