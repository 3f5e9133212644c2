"""The closeout, the checks that were left for later, and a model as root."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from loopdeck.model.errors import Refusal
from loopdeck.model.morning import Morning
from loopdeck.ui.actions.loop import prepare
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.morning import MorningPage
from loopdeck.ui.screens.prompts import Page, ProgressPopup, TextPrompt


async def closeout(screen: MainScreen) -> None:
    morning = await screen.deck.morning.page()
    # It may have opened by itself while it was being read.
    if not any(isinstance(each, MorningPage) for each in screen.app.screen_stack):
        await _show(screen, morning)


async def greet_with_morning(screen: MainScreen) -> None:
    """Open the page of a loop that has ended, once, unless the owner is in the middle of something."""

    def is_free() -> bool:
        return screen.is_active and screen.has_keys and screen.deck.host.attached and screen.deck.morning.is_unseen

    with suppress(Refusal):
        if is_free() and (morning := await screen.deck.morning.page()) and is_free():
            await _show(screen, morning)


async def _show(screen: MainScreen, morning: Morning) -> None:
    screen.deck.morning.mark_seen(morning.name)
    await screen.app.ask(MorningPage(morning, partial(prepare, screen)))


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
    Action("closeout", "C", "The last loop: what needs you, and what landed", closeout),
    Action("verify", "", "Verify: run the checks that were left for later", verify),
    Action("verify_later", "", "Leave a task's check for later", verify_later),
    Action("launch", "", "Have a model run a loop (launch)", launch, lambda screen: not screen.deck.loop.view()),
)
