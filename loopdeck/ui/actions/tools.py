"""Hand-offs, agents' notes, and adding the deck's tools to a provider."""

from __future__ import annotations

import shlex
from typing import ClassVar

from textual.binding import Binding, BindingType

from loopdeck.model.form import Answers, FieldKind, Form, FormField, Pick
from loopdeck.ui import look
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.form import fill_in
from loopdeck.ui.screens.prompts import Confirm, MenuPopup, Page

EXPECTED = (
    Pick("review", "it only reads"),
    Pick("answer", "it only reads"),
    Pick("implement", "it takes over the worktree"),
)


def _hand_off_form(screen: MainScreen, name: str) -> Form:
    deck = screen.deck
    providers, own = deck.tools.providers(), deck.agents.view(name).spec.provider
    other = next((each for each in providers if each != own), own)
    readers = [name, "owner", *(view.spec.name for view in deck.agents.views() if view.spec.provider)]
    return Form(
        f"Hand off the work of {name}",
        (
            FormField(
                "provider", "", "To", other, "A fresh agent.", FieldKind.ONE, tuple(map(Pick, providers or [own]))
            ),
            FormField(
                "expected", "", "Expected", "review", f"After implement, {name} can only read.", FieldKind.ONE, EXPECTED
            ),
            FormField("reply_to", "", "Reply to", name, "", FieldKind.ONE, tuple(map(Pick, dict.fromkeys(readers)))),
            FormField("goal", "", "Goal", deck.tools.goal(name)[:4000], "What it is to do or answer.", FieldKind.LINES),
            FormField(
                "notes", "", "Notes", "", f"It also gets the last reply of {name}, and the diff.", FieldKind.LINES
            ),
            FormField("files", "", "Files", "", "Besides the changed ones; one a line.", FieldKind.LINES),
        ),
    )


async def hand_off(screen: MainScreen) -> None:
    name = screen.agent_name

    async def send(given: Answers) -> str:
        files = list(filter(str.strip, given["files"].split("\n")))
        provider, expected, goal, notes = given["provider"], given["expected"], given["goal"], given["notes"]
        return (await screen.deck.tools.hand_off(name, provider, expected, goal, notes, files, given["reply_to"])).name

    receiver = await fill_in(screen.app, _hand_off_form(screen, name), "hand off", send)
    if receiver and not screen.pane.has_keyboard:
        screen.select(receiver)


class NotePage(Page):
    """Ends with True if the note is to be forgotten."""

    HINTS: ClassVar[dict[str, str]] = {"x": "forget it", "esc": "back"}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x", "dismiss(True)")]


async def notes(screen: MainScreen) -> None:
    tools = screen.deck.tools
    while True:
        found = {note.key: note for note in tools.notes()}
        width = max(map(len, found), default=0)
        rows = {
            key: look.joined(
                [look.line(key, "bold").pad_right(width - len(key)), look.line(note.text, look.MUTED)], "  "
            )
            for key, note in found.items()
        }
        key = await screen.app.ask(MenuPopup("Agents' notes", rows, empty="No agent has kept a note yet."))
        if not key:
            return
        if await screen.app.ask(NotePage(f"{key} · kept by {found[key].author}", found[key].text)):
            tools.forget_note(key)


async def register(screen: MainScreen) -> None:
    tools, labels = screen.deck.tools, screen.deck.providers.labels()
    rows = {name: look.provider_in_full(name, labels[name]) for name in tools.registrable()}
    if provider := await screen.app.ask(MenuPopup("Add the deck's tools to", rows)):
        command = tools.register_command(provider)
        what = f"This changes the provider's own settings, for every repository:\n\n{shlex.join(command)}"
        if await screen.app.ask(Confirm("Run this command?", what)):
            screen.app.tell(await tools.register(command) or "Added.")


HAND_OFF = Action(
    "hand_off", "f", "Hand its work to another agent", hand_off, lambda s: bool(s.agent and s.agent.spec.provider)
)
ACTIONS = (
    Action("notes", "", "Read the agents' notes", notes),
    Action("register", "", "Add the deck's tools to agy or an IDE's agent", register),
)
