"""A plan: the tasks that an agent proposes for an idea, to read and change before they reach the board."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from loopdeck.deck.plans import PLANNER
from loopdeck.model.plan import Plan, ProposedTask
from loopdeck.model.task import BoardConfig, NewTask, Task
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.screens.list_page import ListPage, PageRow, paragraphs, spread
from loopdeck.ui.screens.prompts import Confirm, GuardedConfirm
from loopdeck.ui.screens.task_form import edit_task

IDEA = " idea"
"""The key of the first row."""
ABOUT = "An agent reads the code and proposes tasks. Nothing reaches the board until you accept them."
LAST_LINES = 12


async def open_plan(app: DeckApp) -> Task | None:
    """Show the plan that waits, or else ask for an idea. Returns the first task, if the owner accepts the plan."""
    if app.deck.plans.current() is None:
        if not (idea := await app.ask(MessagePrompt("What do you want built?", ABOUT))):
            return None
        await app.deck.plans.begin(idea)
    await app.ask(page := PlanPage())
    return next(iter(page.added), None)


class PlanPage(ListPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "accept"),
        Binding("r", "revise"),
        Binding("t,plus", "add"),
        Binding("x", "drop"),
        Binding("K,shift+up", "move(-1)"),
        Binding("J,shift+down", "move(1)"),
        Binding("n", "discard"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.added: list[Task] = []

    @property
    def _plan(self) -> Plan:
        return self.app.deck.plans.current() or Plan("", "This plan has been accepted or discarded.")

    @property
    def _can_change(self) -> bool:
        return bool(self._plan.id) and not self._plan.working

    def _proposed(self, key: str) -> ProposedTask | None:
        return next((each for each in self._plan.tasks if each.name == key and self._can_change), None)

    def on_mount(self) -> None:
        # The agent's screen changes without an event of the deck.
        self.set_interval(0.5, lambda: self.draw() if self.app.deck.host.attached else None)

    def heading(self) -> tuple[Content, Content]:
        plan, count = self._plan, len(self._plan.tasks)
        if plan.working:
            state = look.joined([Content.styled("▶", look.GOOD), look.provider(plan.provider)], " ") + " is reading"
        elif plan.failure:
            state = Content.styled("✗ the agent gave no plan", look.BAD)
        else:
            state = Content.styled(f"{count} task{'' if count == 1 else 's'}, not on the board yet", look.WARN)
        return Content.styled("Plan", "bold"), state

    def rows(self, width: int) -> list[PageRow]:
        plan = self._plan
        if plan.working or not plan.tasks:
            return []
        rows = [PageRow(spread(look.line(plan.idea, "bold"), Content(), width), IDEA)]
        name_cols = max(len(each.name) for each in plan.tasks)
        for each in plan.tasks:
            task = each.task
            title = look.text(f"{each.name:{name_cols}} ", look.MUTED) + look.line(task.title)
            needs = f"needs {', '.join(task.dependencies)}" if task.dependencies and not self.is_narrow else ""
            check = look.text(" " * (name_cols + 1) + (f"$ {task.check}" if task.check else "no check"), look.MUTED)
            lines = [spread(title, look.line(needs, look.WARN), width), spread(check, Content(), width)]
            rows.append(PageRow(look.joined(lines, "\n"), each.name))
        return rows

    def detail(self, key: str) -> tuple[str, Content]:
        plan = self._plan
        if each := self._proposed(key):
            task, titles = each.task, {one.name: one.task.title for one in plan.tasks}
            return each.name, paragraphs(
                look.line(task.title, "bold"),
                task.description,
                criteria="\n".join(f"○ {text}" for text in task.criteria),
                done_when=f"$ {task.check}" if task.check else look.text("a reviewer agrees", look.MUTED),
                needs="\n".join(f"{need} {titles.get(need, 'on the board')}" for need in task.dependencies),
                labels=", ".join(task.labels),
                priority=task.priority,
            )
        trouble = look.text(plan.failure, look.BAD)
        return "The idea", paragraphs(trouble, plan.idea, self._progress(), approach=plan.summary)

    def _progress(self) -> Content:
        deck = self.app.deck
        if not self._plan.working:
            return Content()
        if any(item.card.agent == PLANNER for item in deck.inbox()):
            return look.text("? The agent has a question for you. Press esc to answer it.", f"bold {look.WARN}")
        waiting = look.text("This can take some minutes. It goes on if you leave, and tells you when it is done.")
        shown = deck.agents.capture(PLANNER) if deck.agents.find(PLANNER) else ""
        last = [line for line in shown.split("\n") if any(map(str.isalnum, line))][-LAST_LINES:]
        return paragraphs(waiting, its_screen=look.text("\n".join(last), look.MUTED))

    def keys(self, key: str) -> Mapping[str, str]:
        if not self._can_change:
            return {"n": "stop it"} if self._plan.working else {}
        if not self._plan.tasks:
            return {"r": "try again", "n": "discard"}
        of_task = {"enter": "edit", "x": "drop", "K": "up", "J": "down"} if self._proposed(key) else {}
        return {"y": "accept all", **of_task, "t": "add", "r": "ask for changes", "n": "discard"}

    def draw(self, select: str = "") -> None:
        super().draw(select)
        if self.list.display and self.focused is None:
            self.list.focus()

    async def _save(self, plan: Plan, select: str = "") -> bool:
        await self.app.deck.plans.edit(plan)
        self.draw(select)
        return True

    def on_option_list_option_selected(self) -> None:
        if each := self._proposed(self.selected):
            self.app.attempt(self._edit(each))

    def action_add(self) -> None:
        if self._can_change:
            taken = {each.name for each in self._plan.tasks}
            name = next(name for number in range(1, len(taken) + 2) if (name := f"new-{number}") not in taken)
            self.app.attempt(self._edit(ProposedTask(name, NewTask(""))))

    async def _edit(self, each: ProposedTask) -> None:
        async def save(task: NewTask) -> bool:
            tasks = {one.name: one for one in self._plan.tasks} | {each.name: replace(each, task=task)}
            return await self._save(replace(self._plan, tasks=tuple(tasks.values())), each.name)

        board = await self.app.deck.board.read()
        title = f"{each.name} of plan {self._plan.id}"
        await edit_task(self.app, title, each.task, board.config if board else BoardConfig(), save)

    def action_drop(self) -> None:
        if each := self._proposed(self.selected):
            self.app.attempt(self._drop(each))

    async def _drop(self, each: ProposedTask) -> None:
        if await self.app.ask(Confirm(f"Drop {each.name} from the plan?", each.task.title)):
            await self._save(self._plan.without(each.name))

    def action_move(self, step: int) -> None:
        tasks = list(self._plan.tasks)
        if each := self._proposed(self.selected):
            place = max(tasks.index(each) + step, 0)
            tasks.remove(each)
            tasks.insert(place, each)
            self.app.attempt(self._save(replace(self._plan, tasks=tuple(tasks))))

    def action_revise(self) -> None:
        if self._can_change:
            self.app.attempt(self._revise(self._plan))

    async def _revise(self, plan: Plan) -> None:
        if plan.tasks:
            if change := await self.app.ask(MessagePrompt("What should be different?", "An agent rewrites the plan.")):
                await self.app.deck.plans.revise(change)
        elif idea := await self.app.ask(MessagePrompt("What do you want built?", ABOUT, plan.idea)):
            await self.app.deck.plans.begin(idea, plan.provider)
        self.draw()

    def action_accept(self) -> None:
        if self._can_change and self._plan.tasks:
            self.app.attempt(self._accept(self._plan))

    async def _accept(self, plan: Plan) -> None:
        checks = "\n".join(f"$ {check}" for check in dict.fromkeys(each.task.check for each in plan.tasks) if check)
        about = "A loop will run these commands to check them:" if checks else "None has a command as its check."
        count = f"{len(plan.tasks)} task{'' if len(plan.tasks) == 1 else 's'}"
        if await self.app.ask(GuardedConfirm(f"Add {count} to the board?", paragraphs(about, checks))):
            self.added = await self.app.deck.plans.accept(plan)
            self.app.tell(f"On the board: {', '.join(task.id for task in self.added)}.")
            self._close()

    def action_discard(self) -> None:
        self.app.attempt(self._discard())

    async def _discard(self) -> None:
        lost = "Its tasks are lost. Your idea stays in the editor's history."
        if await self.app.ask(Confirm("Discard this plan?", lost)):
            await self.app.deck.plans.discard()
            self._close()

    def _close(self) -> None:
        if self.is_active:
            self.dismiss(None)
