"""The morning's page: what needs the owner after a loop, each with the key that settles it, and then what landed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from loopdeck.model.form import Answers
from loopdeck.model.morning import LandedTask, Morning, Need, NeedKind
from loopdeck.model.pulls import PullView
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, Scroller, frame
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.screens.list_page import ListPage, PageRow, paragraphs, section, spread
from loopdeck.ui.screens.prompts import GuardedConfirm, ProgressPopup
from loopdeck.ui.screens.story import StoryPage
from loopdeck.ui.screens.undo import undo
from loopdeck.ui.widgets import morning_rows as shown
from loopdeck.ui.widgets.fields import CheckboxList

AGAIN, NOTES = "again", "notes"


class MorningPage(ListPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("r,n", "reply"),
        Binding("d", "diff"),
        Binding("S", "story"),
        Binding("U", "undo"),
    ]

    def __init__(self, morning: Morning, prepare: Callable[[Answers], Awaitable[object]]) -> None:
        """`prepare` opens the preparing of a loop, with some answers filled in."""
        super().__init__()
        self._morning, self._prepare = morning, prepare

    def _need(self, key: str) -> Need | None:
        return next((need for need in self._morning.needs if key == f"need {need.id}"), None)

    def _landed(self, key: str) -> LandedTask | None:
        return next((task for task in self._morning.landed if key == f"landed {task.task}"), None)

    def _pull(self, key: str) -> PullView | None:
        return next((pull for pull in self._morning.pulls if key == f"pull {pull.subject}"), None)

    @property
    def _task_id(self) -> str:
        if pull := self._pull(self.selected):
            return pull.subject
        row = self._need(self.selected) or self._landed(self.selected)
        return row.task if row else ""

    def heading(self) -> tuple[Content, Content]:
        return shown.heading(self._morning)

    def rows(self, width: int) -> list[PageRow]:
        morning = self._morning
        needs = [PageRow(shown.need_row(need, width), f"need {need.id}") for need in morning.needs]
        if morning.again and not self.app.deck.loop.view():
            words = look.line(f"○ To do again: {', '.join(morning.again)}")
            needs.append(PageRow(spread(words, look.keyed("enter", "run"), width), AGAIN))
        rows = section("Needs you" if any(not need.outcome for need in morning.needs) else "Settled", needs, first=True)
        pulls = [PageRow(shown.pull_row(pull, width), f"pull {pull.subject}") for pull in morning.pulls]
        rows += section("Pull requests", pulls, first=not rows)
        landed = zip(morning.landed, shown.landed_rows(morning.landed, width), strict=True)
        rows += section("Landed", [PageRow(text, f"landed {task.task}") for task, text in landed], first=not rows)
        notes = [
            PageRow(spread(look.line(f"· {note}", look.MUTED), Content(), width), f"{NOTES}{number}")
            for number, note in enumerate(morning.notes)
        ]
        return rows + section("Notes", notes, first=not rows)

    def detail(self, key: str) -> tuple[str, Content]:
        if need := self._need(key):
            return shown.need_detail(need)
        if task := self._landed(key):
            return task.task, shown.landed_detail(task)
        if pull := self._pull(key):
            return pull.name, shown.pull_detail(pull)
        if key == AGAIN:
            about = "Enter prepares a loop of just these, with your answers and what you have allowed."
            return "To do again", paragraphs(", ".join(self._morning.again), about)
        note = self._morning.notes[int(key.removeprefix(NOTES))] if key else "This loop did nothing."
        text = look.naming(look.text(note), self.app.deck.providers.labels())
        return "Note", paragraphs(text, the_whole_report=look.text(self._morning.report.path, look.MUTED))

    def keys(self, key: str) -> Mapping[str, str]:
        need, task = self._need(key), self._landed(key)
        keys = shown.need_keys(need) if need else {"enter": "run them"} if key == AGAIN else {}
        keys |= {"d": "diff", "S": "story"} if self._task_id else {}
        return keys | ({"U": "undo"} if task and not task.is_undone else {}) | {"j/k": "move"}

    def _settle(self, work: Awaitable[str | None]) -> None:
        """The selection stays, so that a second press cannot settle a row that was not read."""

        async def then_read_again() -> None:
            if said := await work:
                self.app.tell(said)
            morning = await self.app.deck.morning.page()
            if morning.report.path == self._morning.report.path:
                self._morning = morning
                self.draw()

        self.app.attempt(then_read_again())

    def on_option_list_option_selected(self) -> None:
        need = self._need(self.selected)
        if self.selected == AGAIN:
            self.if_meant(lambda: self._settle(self._run_again()))
        elif need and "enter" in shown.need_keys(need):
            self.if_meant(lambda: self._settle(self._push()))
        else:
            self.action_story()

    def action_agree(self) -> None:
        if (need := self._need(self.selected)) and "y" in shown.need_keys(need):
            self.if_meant(partial(self._agree, need))

    def _agree(self, need: Need) -> None:
        deck, report = self.app.deck, self._morning.report
        if need.item:
            self._settle(deck.answer(need.item, "yes"))
        elif need.kind is NeedKind.PARKED:
            self._settle(self._allow(need) if need.grants else deck.morning.retry(report, need.task))
        else:
            self._settle(deck.morning.ratify(report, need.id))

    def action_reply(self) -> None:
        if (need := self._need(self.selected)) and "r" in shown.need_keys(need):
            self.if_meant(lambda: self._settle(self._reply(need)))

    async def _reply(self, need: Need) -> str:
        morning, report = self.app.deck.morning, self._morning.report
        titles = {NeedKind.QUESTION: "Your answer", NeedKind.DECISION: "What holds instead?"}
        title = f"{need.task or need.id}: {titles.get(need.kind, 'What should the next agent know?')}"
        text = await self.app.ask(MessagePrompt(title, need.text, draft_key=f"{self._morning.name} {need.id}"))
        if text is None:
            return ""
        if need.kind is NeedKind.PARKED:
            return await morning.retry(report, need.task, note=text)
        return await morning.overrule(report, need.id, text)

    async def _allow(self, need: Need) -> str:
        grants = await self.app.ask(AllowPopup(need))
        return "" if grants is None else await self.app.deck.morning.retry(self._morning.report, need.task, grants)

    async def _push(self) -> str:
        morning = self.app.deck.morning
        offer = await ProgressPopup("Asking the remote").during(self.app, morning.push_offer())
        if offer is None:
            return ""
        if offer.foreign:
            commits = "\n".join(f"{line[:10]} {line.partition(' ')[2]}" for line in offer.foreign)
            about = paragraphs("These would go too. loopdeck did not make or test them:", commits)
            if not await self.app.ask(GuardedConfirm(f"Push {offer.where}?", about)):
                return ""
        self.app.tell(f"Pushing {offer.where}…")
        return await morning.push(offer)

    async def _run_again(self) -> None:
        only = " > ".join(f"id:{task}" for task in self._morning.again)
        await self._prepare({**dict(self._morning.carried), "priorities": only})
        if self.app.deck.loop.view() and self.is_active:
            self.dismiss(None)

    def action_diff(self) -> None:
        if self._task_id:
            self.app.push_screen(DiffScreen(partial(self.app.deck.review.task_diff, self._task_id)))

    def action_story(self) -> None:
        if self._task_id:
            self.app.push_screen(StoryPage(self._task_id))

    def action_undo(self) -> None:
        if (task := self._landed(self.selected)) and not task.is_undone:
            self.if_meant(lambda: self._settle(undo(self.app, task.task)))


class AllowPopup(Popup[tuple[str, ...]]):
    """Ends with those of a task's refused commands and hosts that the owner allows."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree"), Binding("n", "back")]

    def __init__(self, need: Need) -> None:
        super().__init__()
        self._need, self._whole = need, Static()
        self._list = CheckboxList(*((look.line(shown.grant(each)), each, True) for each in need.grants), compact=True)
        # A single one needs no list.
        self._list.display = len(need.grants) > 1

    def compose(self) -> ComposeResult:
        hints = {"y": "allow", "n": "no"} | ({"space": "tick"} if self._list.display else {})
        yield frame(f"Allow this, and retry {self._need.task}?", hints, self._list, Scroller(self._whole))

    def on_mount(self) -> None:
        self.on_selection_list_selected_changed()

    def on_selection_list_selected_changed(self) -> None:
        """Repeat them in full, since the list cuts a long command."""
        ticked = "\n".join(f"· {shown.grant(each)}" for each in self._list.selected) or "· do no more than before"
        lasts = look.text("This holds until you take it out when you prepare a loop.", look.MUTED)
        self._whole.update(paragraphs(f"From the next loop on, every agent may:\n{ticked}", lasts))

    def action_agree(self) -> None:
        if self.takes_keys:
            self.dismiss(tuple(self._list.selected))
