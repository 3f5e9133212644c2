"""Preparing a loop, and adding to the board."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, FieldKind, Form, FormField, Prepared
from loopdeck.model.task import NewTask
from loopdeck.ui.main_screen import MainScreen
from loopdeck.ui.screens.form import FormScreen, fill_in
from loopdeck.ui.screens.prompts import Confirm, ProgressPopup

TASK = Form(
    "Add a task",
    (
        FormField("title", "", "Title", ""),
        FormField("description", "", "Description", "", "Say what, not how.", FieldKind.LINES),
        FormField(
            "criteria", "", "Criteria", "", "One a line. A reviewer judges them if there is no check.", FieldKind.LINES
        ),
        FormField("check", "", "Done when", "", "A command that fails now, and passes once the task is done."),
        FormField("labels", "", "Labels", "", "Separated by commas."),
        FormField("needs", "", "Needs", "", "The ids of tasks that must land first, separated by commas."),
    ),
)


async def _has_board(screen: MainScreen) -> bool:
    prepare = screen.deck.prepare
    if await prepare.board():
        return True
    offer = Confirm("Create a board?", "This repository has no Backlog.md board. Its tasks would be files in backlog/.")
    return bool(await screen.app.ask(offer) and await prepare.create_board())


def _listed(text: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(separator))))


async def add_task(screen: MainScreen) -> None:
    async def add(given: Answers) -> None:
        lists = _listed(given["labels"], ","), _listed(given["needs"], ",")
        new = NewTask(given["title"], given["description"], _listed(given["criteria"], "\n"), given["check"], *lists)
        task = await screen.deck.prepare.add_task(new)
        screen.app.tell(f"Added {task.id} ({task.title}).")

    if await _has_board(screen):
        await fill_in(screen.app, TASK, "add", add)


async def prepare_loop(screen: MainScreen) -> Prepared | None:
    """Ask the form until a charter is written. What the owner has typed survives a refusal."""
    app, prepare = screen.app, screen.deck.prepare
    form = (
        await ProgressPopup("Reading the repository").during(app, prepare.open()) if await _has_board(screen) else None
    )
    given: Answers = {}
    problem = ""
    while form and (
        reply := await app.ask(FormScreen(form, given, done="write", other="ask a scout", problem=problem))
    ):
        button, answers = reply
        given = {spec.key: answers[spec.key] for spec in form.fields if answers[spec.key] != spec.recommended}
        problem, waiting = (
            "",
            ProgressPopup("Writing the charter" if button == "done" else "A scout reads the first tasks"),
        )
        try:
            if button != "done":
                form = await waiting.during(app, prepare.scout(answers)) or form
            elif prepared := await waiting.during(app, prepare.write(answers, waiting.say)):
                return prepared
        except Refusal as refusal:
            problem = str(refusal)
    return None
