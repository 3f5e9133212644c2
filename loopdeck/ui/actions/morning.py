"""The closeout, the checks that were left for later, and a model as root."""

from __future__ import annotations

from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.closeout import CloseoutPage
from loopdeck.ui.screens.prompts import Page, ProgressPopup, TextPrompt


async def closeout(screen: MainScreen) -> None:
    await screen.app.ask(CloseoutPage(await screen.deck.morning.report()))


async def verify(screen: MainScreen) -> None:
    waiting = ProgressPopup("Verifying")
    results = await waiting.during(screen.app, screen.deck.morning.verify(waiting.say))
    if results is not None:
        body = "\n".join(result.line for result in results) or "No finished task awaits evidence."
        await screen.app.ask(Page("Evidence", body))


async def verify_later(screen: MainScreen) -> None:
    ask = screen.app.ask
    task = await ask(TextPrompt("Verify which task later?", "Its id.", screen.queue.selected or ""))
    when = task and await ask(TextPrompt(f"Verify {task} from", "YYYY-MM-DD, or a number of days.", "7d"))
    if task and when:
        command = await ask(TextPrompt(f"Verify {task} with", "A command, or nothing for the task's own check."))
        if command is not None:
            screen.app.tell(await screen.deck.morning.defer(task, when, command))


async def launch(screen: MainScreen) -> None:
    about = "Its launch file. loopdeck does not check or land this work."
    if file := await screen.app.ask(
        TextPrompt("Host a model as the root", about, await screen.deck.loop.newest_launch())
    ):
        hosted = await screen.deck.loop.launch(file)
        for notice in hosted.notices:
            screen.app.warn(notice)
        screen.select(screen.deck.loop.root_agent)


ACTIONS = (
    Action("closeout", "C", "Read the closeout; ratify or reopen its rulings", closeout),
    Action("verify", "", "Verify: run the evidence-later checks that are due", verify),
    Action("verify_later", "", "Leave a task's evidence for later", verify_later),
    Action("launch", "", "Host a model as the root of a loop", launch, lambda screen: not screen.deck.loop.view()),
)
