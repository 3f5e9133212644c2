"""The board, and planning tasks for it."""

from __future__ import annotations

from loopdeck.ui.actions.loop import prepare
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.board import BoardPage
from loopdeck.ui.screens.plan import open_plan


async def board(screen: MainScreen, select: str = "") -> None:
    await screen.app.ask(BoardPage(lambda: prepare(screen), select))


async def plan(screen: MainScreen) -> None:
    if task := await open_plan(screen.app):
        await board(screen, task.id)


ACTIONS = (
    Action("board", "b", "Read, edit and order the board", board),
    Action("plan", "B", "Plan: turn an idea into tasks", plan),
)
