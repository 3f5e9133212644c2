"""The morning's one page, where each ruling is ratified or reopened."""

from __future__ import annotations

from collections.abc import Awaitable, Collection
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets.option_list import Option

from loopdeck.model.morning import AnswerKind, CloseoutEntry, CloseoutReport
from loopdeck.model.runfiles import ParkedRow
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup, frame
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.widgets.rows import SelectList


def _entry(entry: CloseoutEntry) -> Content:
    row, settled = entry.row, entry.settled
    if settled:
        glyph, style = ("↺", look.WARN) if settled.word is AnswerKind.REOPENED else ("✓", look.GOOD)
        last = settled.word if settled.word is AnswerKind.RATIFIED else f"{settled.word}: {settled.text}"
    else:
        glyph, style = "?", f"bold {look.WARN}"
        last = f"Recommendation: {row.recommendation}" if row.recommendation else "No recommendation"
    head = [Content.styled(glyph, style), look.line(f"{row.id} {row.task}", "bold"), look.line(row.title, look.MUTED)]
    said = look.line(last, style if settled else look.MUTED)
    return look.joined([look.joined(head, " "), look.line(row.text), said], "\n  ")


def _parked(row: ParkedRow) -> Content:
    head = [look.line(f"‖ {row.task}", look.WARN), look.line(row.title, look.MUTED)]
    why = look.line(f"{row.reason}: {row.blocker}" if row.blocker else f"Reason: {row.reason}")
    resume = look.line(row.resume and f"Resume: {row.resume}", look.MUTED)
    return look.joined([look.joined(head, " "), why, resume], "\n  ")


def _sections(report: CloseoutReport, providers: Collection[str]) -> dict[str, list[Content]]:
    """What asks something of the owner comes first."""
    closeout = report.closeout
    landed = [
        look.joined(
            [look.line(f"✓ {row.task}", look.GOOD), look.line(row.title), look.line(row.sha[:10], look.MUTED)], " "
        )
        for row in closeout.landed
    ]
    notes = [*closeout.notes, *(f"Denied: {text}" for text in closeout.denied), report.path]
    undone = [look.joined([look.line("✗", look.BAD), look.line(text)], " ") for text in closeout.undone]
    return ({"Did not happen": undone} if undone else {}) | {
        "For ratification": [_entry(entry) for entry in report.entries],
        "Parked": [_parked(row) for row in closeout.parked],
        "Landed": landed,
        "Notes": [look.naming(look.line(f"· {note}"), providers) for note in notes],
    }


class CloseoutPage(ReadOnlyPopup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "ratify"), Binding("r,n", "overrule")]
    AUTO_FOCUS = "OptionList"

    def __init__(self, report: CloseoutReport) -> None:
        super().__init__()
        self._report, self._list = report, SelectList()
        hints = {"y": "ratify", "r": "reopen or answer"} if report.entries else {}
        hints |= {"j/k": "move", "esc": "back"}
        self._frame = frame("", hints, self._list, classes="wide")

    def compose(self) -> ComposeResult:
        yield self._frame

    def on_mount(self) -> None:
        self._draw()

    def _draw(self) -> None:
        report, place = self._report, self._list.highlighted
        self._frame.border_title = look.line(f"loop{report.closeout.number} · {report.headline}")
        options: list[Option] = []
        for heading, rows in _sections(report, self.app.deck.providers.labels()).items():
            title = ("\n" if options else "") + heading + ("" if rows else ": none")
            options += [Option(Content.styled(title, "bold $text-primary"), disabled=True), *map(Option, rows)]
        self._list.set_options(options)
        # The highlight stays, so that a second press cannot settle an entry that was not read.
        self._list.highlighted = place or next(index for index, each in enumerate(options) if not each.disabled)

    def _selected(self) -> CloseoutEntry | None:
        undone = self._report.closeout.undone
        index = (self._list.highlighted or 0) - 1 - (len(undone) + 1 if undone else 0)
        return self._report.entries[index] if 0 <= index < len(self._report.entries) else None

    def action_ratify(self) -> None:
        if entry := self._selected():
            self.app.attempt(self._record(self.app.deck.morning.ratify(self._report, entry.row.id)))

    def action_overrule(self) -> None:
        if entry := self._selected():
            self.app.attempt(self._overrule(entry))

    async def _overrule(self, entry: CloseoutEntry) -> None:
        row = entry.row
        title = f"Reopen {row.id}: what holds instead?" if entry.is_ruling else f"Answer {row.id}"
        if (text := await self.app.ask(MessagePrompt(title, row.text))) is not None:
            await self._record(self.app.deck.morning.overrule(self._report, row.id, text))

    async def _record(self, recording: Awaitable[str]) -> None:
        self.app.tell(await recording)
        report = await self.app.deck.morning.report()
        if report.path == self._report.path and self.is_attached:
            self._report = report
            self._draw()
