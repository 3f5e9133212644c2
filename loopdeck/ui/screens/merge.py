"""Merging a single agent's work: the commands before they run, and their output while they do."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static

from loopdeck.model.errors import Refusal
from loopdeck.model.figures import plural, span
from loopdeck.model.merge import MergeOutcome, MergePlan
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.plain_words import plain
from loopdeck.ui.screens.base import Popup, frame
from loopdeck.ui.screens.live import OutputPage
from loopdeck.ui.screens.prompts import ProgressPopup
from loopdeck.ui.widgets.card import GUARD_S
from loopdeck.ui.widgets.fields import field

LOOKS = {
    MergeOutcome.RUNNING: ("▶", "$text-primary", {"x": "stop", "esc": "let it run"}),
    MergeOutcome.MERGED: ("✓", look.GOOD, {"esc": "back"}),
    MergeOutcome.OPENED: ("✓", look.GOOD, {"esc": "back"}),
    MergeOutcome.FAULTY: ("✗ Not merged.", look.BAD, {"s": "send it to the agent", "esc": "back"}),
    MergeOutcome.HELD: ("‖ Not merged.", look.WARN, {"esc": "back"}),
}


async def merge(app: DeckApp, name: str, seen: str = "", *, by_pull: bool = False) -> None:
    """`seen` is the tree of the diff that the owner has read."""
    merges = app.deck.merges
    if not merges.is_running(name):
        planning = merges.pull_plan(name) if by_pull else merges.plan(name)
        plan = await ProgressPopup(_heading(name, by_pull)).during(app, planning)
        if plan and seen and plan.tree != seen:
            raise Refusal(f"The files of {name} have changed since this diff. Read it again, then merge.")
        if not (plan and (plan := await app.ask(MergeForm(plan, len(app.deck.comments.held(name)))))):
            return
        await merges.start(plan)
    await app.ask(MergeRun(name, by_pull))


def _heading(name: str, by_pull: bool) -> str:
    return f"Pull request of {name}" if by_pull else f"Merge {name}"


def will_run(gate: str, source: str, setup: str, required: str) -> Content:
    if not gate:
        return look.line("No test command is known here. Type one.", look.MUTED)
    commands = [look.text(f"$ {command}") for command in dict.fromkeys((setup, gate, required)) if command]
    return look.joined(
        [look.line(f"This will run{f' (from {plain(source)})' if source else ''}:", look.MUTED), *commands], "\n"
    )


class MergeForm(Popup[MergePlan]):
    def __init__(self, plan: MergePlan, unsent: int = 0) -> None:
        super().__init__()
        self._unsent = unsent
        self._plan, self._shown_at = plan, time.monotonic()
        self._gate = Input(plan.gate, "A test command, such as make test", compact=True, select_on_focus=False)
        self._message = Input(plan.message, compact=True)
        self._commands = Static(classes="status")

    def compose(self) -> ComposeResult:
        plan = self._plan
        about = "Your tests run on the merge in a clean checkout. Only a pass lands."
        rows = {"Tests": self._gate} | ({"Commit": self._message} if plan.message else {})
        title = f"Merge {plural(plan.files, 'file')} of {plan.agent} into {plan.target}"
        if plan.pull:
            what = f"Add a commit to pull request #{plan.pull_number}" if plan.pull_number else "Open a pull request"
            title = f"{what}: {plan.agent} into {plan.target}"
            about = f"Your tests run in a clean checkout. Only a pass is pushed, as one commit for {plan.target}."
        yield frame(
            title,
            {"enter": "test and push" if plan.pull else "test and merge", "tab": "next field", "esc": "back"},
            Static(look.text(about, look.MUTED), classes="about"),
            *(field(label, widget) for label, widget in rows.items()),
            self._commands,
        )

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        """Repeat the commands in full below, since a long one does not fit its field."""
        plan, gate = self._plan, self._gate.value.strip()
        commands = will_run(gate, plan.source if gate == plan.gate else "", plan.setup, plan.required)
        cautions = [look.line(f"! The work {each}", look.WARN) for each in plan.cautions.splitlines()]
        if self._unsent:
            cautions.append(look.line(f"! You have not sent {plural(self._unsent, 'comment')} on it.", look.WARN))
        self._commands.update(look.joined([commands, *cautions], "\n"))

    def on_input_submitted(self) -> None:
        # An Enter that was typed ahead must not approve a command that the owner has not read.
        if self._gate.value.strip() and time.monotonic() - self._shown_at >= GUARD_S:
            self.dismiss(replace(self._plan, gate=self._gate.value.strip(), message=self._message.value.strip()))


class MergeRun(OutputPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x", "stop"), Binding("s", "send")]

    def __init__(self, name: str, by_pull: bool = False) -> None:
        super().__init__(_heading(name, by_pull))
        self._agent, self._outcome = name, MergeOutcome.RUNNING

    async def update_page(self) -> None:
        view, output = await self.app.deck.merges.progress(self._agent)
        self._outcome = view.outcome
        glyph, style, keys = LOOKS[view.outcome]
        took = f" · {span(time.time() - view.at)}" if view.outcome is MergeOutcome.RUNNING else ""
        self.status.show(look.text(f"{glyph} {view.said}{took}", f"bold {style}"))
        self.box.show_keys(keys)
        self.show_output(output if _shows(output, view.evidence) else view.evidence)

    def action_stop(self) -> None:
        self.app.deck.merges.cancel(self._agent)

    def action_send(self) -> None:
        if self._outcome is MergeOutcome.FAULTY:
            self.app.attempt(self._send())

    async def _send(self) -> None:
        await self.app.deck.merges.send_back(self._agent)
        self.app.tell(f"{self._agent} gets it as soon as it can be typed.")
        self.dismiss(None)


def _shows(output: str, evidence: str) -> bool:
    """Of several commands, the one that failed may not be the last."""
    return not evidence or (evidence.startswith("$ ") and evidence.splitlines()[-1] in output)
