"""The board: every task to read, search, change and put in order, with or without a loop."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from loopdeck.model.errors import Refusal
from loopdeck.model.listing import ListedBoard, ListedTask, TaskGroup
from loopdeck.model.task import Board, BoardConfig, NewTask, Task
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.list_page import ListPage, PageRow, paragraphs, section, spread
from loopdeck.ui.screens.plan import open_plan
from loopdeck.ui.screens.prompts import Confirm
from loopdeck.ui.screens.story import StoryPage
from loopdeck.ui.screens.task_form import edit_task
from loopdeck.ui.screens.undo import undo

GLYPHS = {
    TaskGroup.STARTED: ("▶", look.GOOD),
    TaskGroup.TODO: ("○", ""),
    TaskGroup.PARKED: ("‖", look.WARN),
    TaskGroup.DONE: ("✓", look.GOOD),
}
PLAN, PROBLEM = " plan", " problem"
"""Begin the keys of the rows that are no tasks."""
ABOUT = (
    "A task is a piece of work for one agent. A loop gives each task to an agent, tests what comes back, "
    "and lands it on your branch."
)


async def board_or_new(app: DeckApp) -> Board | None:
    """None if there is no board, and the owner wants none."""
    if board := await app.deck.board.read():
        return board
    offer = Confirm("Create a board?", "This repository has no Backlog.md board. Its tasks would be files in backlog/.")
    return await app.deck.board.read() if await app.ask(offer) and await app.deck.board.create() else None


async def add_task(app: DeckApp) -> Task | None:
    board = await board_or_new(app)
    task = await edit_task(app, "Add a task", NewTask(""), board.config, app.deck.board.add) if board else None
    if task:
        app.tell(f"Added {task.named}.")
    return task


class BoardPage(ListPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search"),
        Binding("t,plus", "add"),
        Binding("B", "plan"),
        Binding("K,shift+up", "move(-1)"),
        Binding("J,shift+down", "move(1)"),
        Binding("T", "reopen"),
        Binding("d", "diff"),
        Binding("S", "story"),
        Binding("U", "undo"),
        Binding("l", "prepare"),
    ]

    def __init__(self, prepare: Callable[[], Awaitable[object]], select: str = "") -> None:
        """`prepare` opens the preparing of a loop."""
        super().__init__()
        self._prepare, self._first = prepare, select
        self._board: Board | None = None
        self._tasks: dict[str, ListedTask] = {}
        self._is_read, self._trouble = False, ""
        self._search = Input(placeholder="Words in a task's title, labels or text", compact=True)
        self._search.display = False
        self._moving = asyncio.Lock()
        self._seen: object = None

    def compose(self) -> ComposeResult:
        *above, keys = super().compose()
        yield from (*above, self._search, keys)

    def on_mount(self) -> None:
        self.run_worker(self.app.guarded(self._follow()))
        self._stop_listening = self.app.deck.subscribe(self._deck_changed)

    def on_unmount(self) -> None:
        self._stop_listening()

    async def _follow(self) -> None:
        await self._reread()
        await self.app.deck.board.follow(self._show)

    async def _reread(self, select: str = "") -> None:
        try:
            self._show(await self.app.deck.board.listed(), select)
        except Refusal as refusal:
            self._show(refusal)

    def _show(self, found: ListedBoard | Refusal | None, select: str = "") -> None:
        """While the board cannot be read, what was last known of it stays."""
        if isinstance(found, Refusal):
            self._trouble = str(found)
        else:
            self._board, self._trouble, self._tasks = found.board if found else None, "", {}
            for row in found.rows if found else ():
                self._tasks[row.task.id if row.task.id not in self._tasks else row.task.path] = row
        select, self._first, self._is_read = select or self._first, "", True
        self.draw(select)

    def _deck_changed(self) -> None:
        if self.app.deck.host.attached and (now := (self.app.deck.plans.current(), self._in_loop())) != self._seen:
            self._seen = now
            self.call_later(self.draw)

    def _in_loop(self) -> dict[str, str]:
        """What the running loop is doing with each task."""
        loop = self.app.deck.loop.view()
        notes = {task.id: task.note for task in (*loop.hold, *loop.landing, *loop.parked)} if loop else {}
        return notes | {lane.task: f"{lane.activity} · {lane.provider}" for lane in (loop.lanes if loop else ())}

    def heading(self) -> tuple[Content, Content]:
        counts = Counter(row.group for row in self._tasks.values())
        right = [Content(f"{counts[group]} {group.lower()}") for group in TaskGroup if counts[group]]
        if self._trouble:
            right = [look.line(f"✗ {self._trouble}", look.BAD)]
        return look.joined([Content.styled("Board", "bold"), look.line(self.app.deck.paths.root.name)]), look.joined(
            right
        )

    def _matching(self, group: TaskGroup) -> list[str]:
        return [key for key, row in self._tasks.items() if row.group is group and row.matches(self._search.value)]

    def rows(self, width: int) -> list[PageRow]:
        rows, notes = [], self._in_loop()
        if plan := self.app.deck.plans.current():
            state = "being written" if plan.working else "waits for you" if plan.tasks else "failed"
            rows.append(PageRow(spread(look.line(f"? Plan: {plan.idea}"), look.line(state, look.WARN), width), PLAN))
        problems = [
            PageRow(spread(look.line(f"✗ {each.path}", look.BAD), Content(), width), f"{PROBLEM}{number}")
            for number, each in enumerate(self._board.problems if self._board else ())
        ]
        id_cols = max((len(row.task.id) for row in self._tasks.values()), default=0)
        for group in TaskGroup:
            found = [PageRow(self._row(self._tasks[key], notes, id_cols, width), key) for key in self._matching(group)]
            rows += section(f"{group} · {len(found)}", found, first=not rows)
        return rows + section(self._problems_title, problems, first=not rows)

    @property
    def _problems_title(self) -> str:
        return "Problems" if self._board and self._board.is_on_a_forge else "Cannot be read"

    def _lacks_ready(self, row: ListedTask) -> bool:
        """An issue, such as a finding, that waits only for someone to mark it ready."""
        offers = self._board.offers if self._board else ()
        return bool(row.task.hold) and all(offer.task != row.task.id for offer in offers)

    def _row(self, row: ListedTask, notes: Mapping[str, str], id_cols: int, width: int) -> Content:
        task, note = row.task, notes.get(row.task.id) or row.hold
        glyph, style = ("·", look.MUTED) if row.hold else GLYPHS[row.group]
        left = Content.assemble((glyph, style), " ", (task.id.ljust(id_cols), look.MUTED), " ", look.line(task.title))
        filing = [] if self.is_narrow else [look.line(", ".join(task.labels), look.MUTED)]
        right = look.joined([look.line(note, look.WARN), *filing, look.line(task.priority, "$text-primary")])
        return spread(left, right.truncate(max(width - left.cell_length - 2, width // 4), ellipsis=True), width)

    def detail(self, key: str) -> tuple[str, Content]:
        if key == PLAN and (plan := self.app.deck.plans.current()):
            titles = "\n".join(f"· {each.task.title}" for each in plan.tasks)
            return "Plan", paragraphs(plan.idea, plan.failure, not_on_the_board_yet=titles)
        if key.startswith(PROBLEM) and self._board:
            problem = self._board.problems[int(key.removeprefix(PROBLEM))]
            return self._problems_title, paragraphs(problem.path, problem.message)
        if row := self._tasks.get(key):
            return row.task.id, self._task_text(row)
        if not self._is_read or self._trouble:
            return "", look.text(self._trouble or "Reading the board…")
        if self._tasks:
            return "", look.line(f"No task has the words: {self._search.value}")
        steps = [look.hint("B", "Describe an idea, and an agent proposes tasks", "  ")]
        steps.append(look.hint("t", "Write a task yourself", "  "))
        return "No tasks yet", paragraphs(look.joined(steps, "\n"), look.text(ABOUT, look.MUTED))

    def _task_text(self, row: ListedTask) -> Content:
        task, words = row.task, row.written
        note = self._in_loop().get(task.id) or row.hold
        facts = (task.status, task.priority and f"{task.priority} priority", ", ".join(task.labels), task.milestone)
        facts_line = " · ".join(filter(None, (*facts, task.issue)))
        head = [look.line(task.title, "bold"), look.line(facts_line, look.MUTED)]
        needed_by = [each.task.id for each in self._tasks.values() if task.id in each.task.dependencies]
        return paragraphs(
            look.joined([*head, look.line(note, look.WARN)], "\n"),
            words.description,
            criteria="\n".join(f"{'✓' if item.checked else '○'} {item.text}" for item in task.criteria),
            done_when=f"$ {task.check}" if task.check else look.text("a reviewer agrees", look.MUTED),
            needs=self._named(task.dependencies),
            needed_by=self._named(tuple(needed_by)),
            comments=task.comments,
            plan=task.plan,
            notes=task.notes,
        )

    def _named(self, ids: tuple[str, ...]) -> str:
        rows = ((name, self._tasks.get(name)) for name in ids)
        return "\n".join(f"{GLYPHS[row.group][0]} {name} {row.task.title}" if row else name for name, row in rows)

    def keys(self, key: str) -> Mapping[str, str]:
        if self.focused is self._search:
            return {"enter": "go to the list"}
        row, keys = self._tasks.get(key), {"enter": "open"} if key == PLAN else {}
        if row:
            keys["enter"] = "edit"
            keys |= {"K": "up", "J": "down"} if row.group is TaskGroup.TODO else {"T": "to do again"}
            keys |= {} if row.group is TaskGroup.TODO else {"d": "diff", "S": "story"}
            keys |= {"U": "undo"} if row.group is TaskGroup.DONE else {}
            keys |= {"T": "mark ready"} if self._lacks_ready(row) else {}
        keys |= {"t": "add", "B": "plan"} | ({"/": "search"} if self._tasks else {})
        return keys | ({"l": "run a loop"} if self._tasks and not self.app.deck.loop.view() else {})

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def on_descendant_focus(self) -> None:
        self.draw()

    def on_input_changed(self) -> None:
        self.draw()

    def on_input_submitted(self) -> None:
        self.list.focus()

    def action_back(self) -> None:
        if not self._search.display:
            self.dismiss(None)
            return
        self._search.value, self._search.display = "", False
        self.draw()
        self.list.focus()

    def on_option_list_option_selected(self) -> None:
        if self.selected == PLAN:
            self.action_plan()
        elif row := self._tasks.get(self.selected):
            self.app.attempt(self._edit(row.task, row.written))

    async def _edit(self, task: Task, before: NewTask) -> None:
        config = self._board.config if self._board else BoardConfig()
        save = partial(self.app.deck.board.rewrite, task.id, before)
        if await edit_task(self.app, f"Edit {task.id}", before, config, save):
            await self._reread()

    def action_add(self) -> None:
        self.app.attempt(self._then_select(add_task(self.app)))

    def action_plan(self) -> None:
        self.app.attempt(self._then_select(open_plan(self.app)))

    async def _then_select(self, adding: Awaitable[Task | None]) -> None:
        if task := await adding:
            self._search.value = ""
            await self._reread(task.id)
            self.list.focus()

    def action_move(self, step: int) -> None:
        self.app.attempt(self._move(self.selected, step))

    async def _move(self, key: str, step: int) -> None:
        # A second press waits for the first, and so moves the task from its new place.
        async with self._moving:
            order = self._matching(TaskGroup.TODO)
            if key in order and 0 <= (place := order.index(key) + step) < len(order):
                if said := await self.app.deck.board.move(key, order[place], step < 0):
                    self.app.tell(said)
                await self._reread()

    def action_reopen(self) -> None:
        if (row := self._tasks.get(self.selected)) and (row.group is not TaskGroup.TODO or self._lacks_ready(row)):
            self.app.attempt(self._reopen(row))

    async def _reopen(self, row: ListedTask) -> None:
        loop = self.app.deck.loop.view()
        if row.group is TaskGroup.STARTED and row.task.id in self._in_loop() and loop:
            raise Refusal(f"{loop.name} is working on {row.task.id}.")
        stays = "Its work stays where it is, and a loop will give it to an agent again."
        agreed = await self.app.ask(Confirm(f"Reopen {row.task.id}?", stays)) if row.group is TaskGroup.DONE else True
        if agreed:
            self.app.tell(await self.app.deck.board.reopen(row.task.id))
            await self._reread()

    def action_diff(self) -> None:
        if row := self._tasks.get(self.selected):
            self.app.push_screen(DiffScreen(partial(self.app.deck.review.task_diff, row.task.id)))

    def action_story(self) -> None:
        if row := self._tasks.get(self.selected):
            self.app.push_screen(StoryPage(row.task.id))

    def action_undo(self) -> None:
        if (row := self._tasks.get(self.selected)) and row.group is TaskGroup.DONE:
            self.app.attempt(undo(self.app, row.task.id))

    def action_prepare(self) -> None:
        if not self.app.deck.loop.view():
            self.app.attempt(self._run_loop())

    async def _run_loop(self) -> None:
        await self._prepare()
        if self.app.deck.loop.view() and self.is_active:
            self.dismiss(None)
