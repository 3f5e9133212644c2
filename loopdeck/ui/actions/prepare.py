"""Preparing a loop."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, Prepared
from loopdeck.ui.main_screen import MainScreen
from loopdeck.ui.screens.board import board_or_new
from loopdeck.ui.screens.prepare import PrepareScreen
from loopdeck.ui.screens.prompts import ProgressPopup


async def prepare_loop(screen: MainScreen, filled_in: Answers | None = None) -> Prepared | None:
    """Ask the form until a charter is written. What the owner has typed survives a refusal."""
    app, prepare = screen.app, screen.deck.prepare
    form = (
        await ProgressPopup("Reading the repository").during(app, prepare.open()) if await board_or_new(app) else None
    )
    given = filled_in or {}
    problem = ""
    while form and (reply := await app.ask(PrepareScreen(form, given, problem))):
        button, answers = reply
        given = {spec.key: answers[spec.key] for spec in form.fields if answers[spec.key] != spec.recommended}
        problem, waiting = (
            "",
            ProgressPopup("Running your tests once" if button == "done" else "An agent reads the first tasks"),
        )
        try:
            if button != "done":
                form = await waiting.during(app, prepare.scout(answers)) or form
            elif prepared := await waiting.during(app, prepare.write(answers, waiting.say)):
                return prepared
        except Refusal as refusal:
            problem = str(refusal)
    return None
