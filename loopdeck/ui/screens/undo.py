"""Undoing a landed task: what will run, and its output while it does."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergeOutcome, MergePlan, Undo
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.screens.base import Popup, Scroller, frame
from loopdeck.ui.screens.editor import MessageEditor
from loopdeck.ui.screens.list_page import paragraphs
from loopdeck.ui.screens.live import OutputPage
from loopdeck.ui.screens.prompts import ProgressPopup


async def undo(app: DeckApp, task: str) -> None:
    merges = app.deck.merges
    plan = await ProgressPopup(f"Undo {task}").during(app, app.deck.morning.undo_plan(task))
    if not (plan and plan.undo):
        return
    if not merges.is_running(plan.agent):
        if not plan.gate:
            raise Refusal(f"No test command is known here. Run `loopdeck undo {task} --gate 'make test'`.")
        if (why := await app.ask(UndoPopup(plan, plan.undo))) is None:
            return
        await merges.start(replace(plan, undo=replace(plan.undo, why=why)))
    await app.ask(UndoRun(plan.agent, plan.undo.task))


class UndoPopup(Popup[str]):
    """Ends with the owner's reason, which may be empty."""

    AUTO_FOCUS = "MessageEditor"

    def __init__(self, plan: MergePlan, undo: Undo) -> None:
        super().__init__()
        self._plan, self._undo = plan, undo
        self._why = MessageEditor(plan.agent, placeholder="Why? The next agent reads this. It may be empty.")

    def compose(self) -> ComposeResult:
        plan, undo = self._plan, self._undo
        text = paragraphs(
            look.line(undo.title, "bold"),
            f"{plan.undo_sentence} First this has to pass without it:",
            "\n".join(f"$ {command}" for command in (plan.setup, plan.gate) if command),
            look.text("\n".join(f"! {each}" for each in plan.cautions.splitlines()), look.WARN),
        )
        about = Scroller(Static(text), classes="spaced")
        yield frame(f"Undo {undo.task}?", {"enter": "undo", "esc": "back"}, about, self._why)

    def on_message_editor_submitted(self) -> None:
        if self.is_active and self.takes_keys:
            self.dismiss(self._why.take())


class UndoRun(OutputPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x", "stop")]

    def __init__(self, merge: str, task: str) -> None:
        super().__init__(f"Undo {task}")
        self._merge = merge

    async def update_page(self) -> None:
        view, output = await self.app.deck.merges.progress(self._merge)
        if view.outcome is MergeOutcome.MERGED:
            # The deck's notice says so, and the page below shows it.
            if self.is_active:
                self.dismiss(None)
            return
        runs = view.outcome is MergeOutcome.RUNNING
        said = look.text(f"▶ {view.said}", "bold") if runs else look.text(f"✗ Not undone. {view.said}", look.BAD)
        self.status.show(said)
        self.box.show_keys({"x": "stop", "esc": "let it run"} if runs else {"esc": "back"})
        self.show_output(view.evidence or output)

    def action_stop(self) -> None:
        self.app.deck.merges.cancel(self._merge)
