"""Setting a goal, and steering one."""

from __future__ import annotations

import time

from textual.content import Content

from loopdeck.model.form import Answers, FieldKind, Form, FormField, Pick
from loopdeck.model.goal import ENDED, GoalStage, GoalView
from loopdeck.ui import look
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.form import fill_in
from loopdeck.ui.screens.prompts import Confirm, MenuPopup, Page
from loopdeck.ui.widgets.goal_rows import counts, criterion_row

ANY = "first ready"


async def new_goal(screen: MainScreen) -> None:
    deck = screen.deck
    picks = (Pick(ANY), *(Pick(name) for name in deck.providers.labels()))
    usual = deck.settings().provider
    fields = (
        FormField("text", "", "Goal", "", "Say what you want, not how.", FieldKind.LINES),
        FormField(
            "checks", "", "Checks", "", "Commands, one a line. With none, an agent proposes criteria.", FieldKind.LINES
        ),
        FormField("provider", "", "Provider", usual if Pick(usual) in picks else ANY, "", FieldKind.ONE, picks),
    )

    async def set_it(given: Answers) -> None:
        checks = [row for row in given["checks"].split("\n") if row.strip()]
        await deck.goals.new(given["text"], checks, provider="" if given["provider"] == ANY else given["provider"])

    await fill_in(screen.app, Form("New goal", fields), "set it", set_it)


async def steer(screen: MainScreen) -> None:
    """The menu of the goal that is selected, or of one that the owner picks."""
    goals = screen.deck.goals
    name: str | None = (screen.goals.selected or "").partition("/")[0]
    if screen.focused is not screen.goals:
        name = await screen.app.ask(
            MenuPopup("Goals", {each.name: f"{each.name} {each.text}" for each in goals.views()})
        )
    if not name:
        return
    goal = goals.view(name)
    rows = {"show": "Show its criteria and counts"}
    rows |= {"ask": "Ask about the merge again"} if goal.stage is GoalStage.HELD else {}
    rows |= {"agent": "Show its agent"} if goal.agent else {}
    rows |= {} if goal.stage in ENDED else {"stop": "Stop it"}
    match await screen.app.ask(MenuPopup(f"{name} is {goal.stage}", rows)):
        case "show":
            screen.app.push_screen(Page(name, _described(goals.view(name))))
        case "ask":
            await goals.ask_again(name)
        case "agent":
            screen.select(goal.agent)
        case "stop":
            if await screen.app.ask(Confirm(f"Stop {name}?", "Its agent is closed. Its work stays where it is.")):
                await goals.end(name)


def _described(goal: GoalView) -> Content:
    where = f"On {goal.branch}, for {goal.target}, in {goal.worktree}" if goal.branch else "In place, with no merge"
    below = (look.text(words, look.MUTED) for words in (where, counts(goal, time.time()), goal.note))
    return look.joined([look.text(goal.text), *map(criterion_row, goal.criteria), *below], "\n")


ACTIONS = (
    Action("new_goal", "G", "Set a goal", new_goal),
    Action("goal_menu", "", "Show, stop or merge a goal", steer, lambda screen: bool(screen.deck.goals.views())),
)
