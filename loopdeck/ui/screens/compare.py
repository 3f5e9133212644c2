"""The work of several agents on one prompt, side by side: their diffs, their tests, and the choice of one."""

from __future__ import annotations

import time
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import DescendantFocus, Resize
from textual.widgets import Input, Static

from loopdeck.deck.comparisons import MAX_AGENTS, OfferedGate
from loopdeck.model.comparison import ComparisonView, Contender, TrialState
from loopdeck.model.diff import DiffLine
from loopdeck.model.figures import plural
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, frame
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.live import RefreshingPage
from loopdeck.ui.screens.merge import will_run
from loopdeck.ui.screens.prompts import Confirm, Page
from loopdeck.ui.widgets.bars import Bar
from loopdeck.ui.widgets.card import GUARD_S
from loopdeck.ui.widgets.code import DiffLines
from loopdeck.ui.widgets.files import counts
from loopdeck.ui.widgets.text import Text

LEAST_COLUMN = 40
MAX_FILES = 40
LOOKS = {
    TrialState.PASSED: ("✓", f"bold {look.GOOD}"),
    TrialState.FAILED: ("✗", f"bold {look.BAD}"),
    TrialState.RUNNING: ("▶", "$text-primary"),
    TrialState.NO_RESULT: ("!", look.WARN),
    TrialState.OUT_OF_DATE: ("!", look.WARN),
}
KEYS = {
    "tab 1-6": "Choose an agent",
    "t": "Test the work of each",
    "e": "Show the tests' output",
    "x": "Stop the tests",
    "enter": "Keep it; discard the others",
    "d": "Open its diff, to comment",
    "j k": "Next and previous line",
    "] [": "Next and previous hunk",
    "h l": "Move sideways",
    "space": "Next page",
    "esc": "Back",
}


def _tests(agent: Contender, label: str = "tests ") -> Content:
    glyph, style = LOOKS.get(agent.gate.state, ("○", look.MUTED))
    return look.line(f"{glyph} {label}{agent.gate.said if label else agent.gate.state}", style)


def _size(agent: Contender) -> Content:
    return look.joined([Content(plural(len(agent.files), "file")), counts(agent.added, agent.removed)], " ")


class ContenderColumn(Vertical):
    def __init__(self) -> None:
        self.facts, self.code = Text(), DiffLines()
        super().__init__(self.facts, self.code)
        self.shown_tree = ""

    def show(self, number: int, agent: Contender) -> None:
        self.border_title = look.joined([look.line(f"{number} {agent.name}", "bold"), look.provider(agent.provider)])
        glyph, word, style = look.STATES[agent.state]
        last = look.line(agent.last_words, look.MUTED)
        if agent.cautions:
            last = look.line(f"! The work {agent.cautions[0]}", look.WARN)
        elif agent.gate.state in (TrialState.FAILED, TrialState.NO_RESULT):
            last = look.line(agent.gate.output.strip().rpartition("\n")[2], look.BAD)
        state = look.joined([Content.styled(f"{glyph} {word}", style), _size(agent)])
        self.facts.show(Content("\n").join([state, _tests(agent), last]))


class CompareScreen(RefreshingPage):
    """When it ends, `kept` is the agent that the owner has chosen, if any."""

    EVERY_S = 0.5
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "step(1)", priority=True),
        Binding("shift+tab", "step(-1)", priority=True),
        *(Binding(str(number + 1), f"choose({number})") for number in range(MAX_AGENTS)),
        Binding("t", "test"),
        Binding("e", "output"),
        Binding("x", "stop"),
        Binding("d,c", "diff"),
        Binding("enter", "keep"),
        Binding("R", "reload"),
        Binding("question_mark", "keys"),
    ]

    def __init__(self, comparison: str, first: str) -> None:
        super().__init__()
        self._comparison, self._chosen = comparison, first
        self._view = ComparisonView(comparison, "", ())
        self.kept = ""
        self._stamp: object = None
        self._top, self._all, self._hints = Bar(id="top"), Text(id="contenders"), Bar()
        self._columns = [ContenderColumn() for _ in range(MAX_AGENTS)]

    def compose(self) -> ComposeResult:
        yield self._top
        yield self._all
        yield Horizontal(*self._columns)
        yield self._hints

    def on_mount(self) -> None:
        self._draw()

    def on_resize(self, event: Resize) -> None:
        self._draw()

    def action_reload(self) -> None:
        self._stamp = None

    async def update_page(self) -> None:
        deck = self.app.deck
        if (stamp := deck.comparisons.stamp(self._comparison)) == self._stamp:
            return
        self._stamp, self._view = stamp, await deck.comparisons.view(self._comparison)
        self._draw()
        for agent, column in zip(self._view.agents, self._columns, strict=False):
            if column.shown_tree != agent.tree:
                column.code.show(agent.name, await self._lines(agent))
                column.code.action_move(-column.code.cursor if not column.shown_tree else 0)
                column.shown_tree = agent.tree

    async def _lines(self, agent: Contender) -> list[DiffLine]:
        rows = []
        for file in agent.files[:MAX_FILES]:
            rows += [DiffLine("F", look.line(file.path).plain), *await self.app.deck.review.lines(file)]
        if (more := len(agent.files) - MAX_FILES) > 0:
            rows.append(DiffLine("!", f"{plural(more, 'more file')}: d shows all."))
        return rows or [DiffLine("!", "Nothing has changed yet.")]

    @property
    def _place(self) -> int:
        return next((place for place, each in enumerate(self._view.agents) if each.name == self._chosen), 0)

    @property
    def _agent(self) -> Contender | None:
        return self._view.agents[self._place] if self._view.agents else None

    def _draw(self) -> None:
        view, agents, width = self._view, self._view.agents, self.app.size.width
        self._top.show([look.joined([look.line(f"Compare {view.name}", "bold"), look.line(view.prompt)])], Content())
        fit = max(width // LEAST_COLUMN, 1)
        first = max(min(self._place // fit * fit, len(agents) - fit), 0)
        for place, column in enumerate(self._columns):
            column.display = first <= place < min(first + fit, len(agents))
        for place, each in enumerate(agents):
            self._columns[place].show(place + 1, each)
        self._all.display = len(agents) > fit
        self._all.show(Content("\n").join(self._summary(place, width) for place in range(len(agents))))
        agent = self._agent
        offered = {
            ("x", "stop") if view.is_testing else ("t", "test all"): True,
            ("enter", "keep"): agent,
            ("tab", "next"): agent,
            ("e", "test output"): agent and agent.gate.output,
            ("d", "diff and comment"): agent,
            ("h/l", "sideways"): agent,
        }
        right = {"question_mark": "keys"} | ({"esc": "back"} if width >= 2 * LEAST_COLUMN else {})
        self._hints.show([look.hint(*hint) for hint, shown in offered.items() if shown], look.hints(right))
        if agent:
            self.set_focus(self._columns[self._place].code, scroll_visible=False)

    def _summary(self, place: int, width: int) -> Content:
        agents = self._view.agents
        names = [each.name.removeprefix(f"{self._view.name}-") for each in agents]
        sizes = [counts(each.added, each.removed) for each in agents]
        return Content.assemble(
            ("❯" if place == self._place else " ", look.KEY),
            look.hint(str(place + 1), ""),
            look.line(names[place]).truncate(min(max(map(len, names)), width // 3), ellipsis=True, pad=True),
            "  ",
            sizes[place].pad_right(max(each.cell_length for each in sizes) - sizes[place].cell_length),
            "  ",
            _tests(agents[place], ""),
        )

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        for place, column in enumerate(self._columns):
            if column.code is self.focused and place != self._place:
                self.action_choose(place)

    def action_choose(self, place: int) -> None:
        if place < len(self._view.agents):
            self._chosen = self._view.agents[place].name
            self._draw()

    def action_step(self, step: int) -> None:
        self.action_choose((self._place + step) % max(len(self._view.agents), 1))

    def action_keys(self) -> None:
        self.app.push_screen(Page("Keys of the comparison", look.key_table(KEYS)))

    def action_diff(self) -> None:
        if agent := self._agent:
            diff = DiffScreen(partial(self.app.deck.review.agent_diff, agent.name))
            self.app.push_screen(diff, lambda _: self.action_reload())

    def action_output(self) -> None:
        if (agent := self._agent) and agent.gate.output:
            self.app.push_screen(Page(f"Tests of {agent.name}: {agent.gate.said}", agent.gate.output))

    def action_test(self) -> None:
        if self._agent and not self._view.is_testing:
            self.app.attempt(self._test())

    async def _test(self) -> None:
        comparisons = self.app.deck.comparisons
        offered = await comparisons.gate()
        if self.is_active and (gate := await self.app.ask(TrialForm(offered))):
            await comparisons.test(self._comparison, gate)

    def action_stop(self) -> None:
        self.app.attempt(self.app.deck.comparisons.stop_tests(self._comparison))

    def action_keep(self) -> None:
        if agent := self._agent:
            self.app.attempt(self._keep(agent.name))

    async def _keep(self, name: str) -> None:
        others = ", ".join(each.name for each in self._view.agents if each.name != name)
        words = f"This closes {others}, and discards that work. It is saved first, and the list of worktrees can bring "
        if await self.app.ask(Confirm(f"Keep {name}?", f"{words}it back.\n\nNothing is merged yet.")):
            # Closed first, because the comparison ends while the others are discarded.
            self.kept = name
            self.dismiss(None)


class TrialForm(Popup[str]):
    def __init__(self, offered: OfferedGate) -> None:
        super().__init__()
        self._offered, self._shown_at = offered, time.monotonic()
        self._gate = Input(offered.command, "A test command, such as make test", compact=True, select_on_focus=False)
        self._commands = Static(classes="status")

    def compose(self) -> ComposeResult:
        about = Static(look.text("It runs on each agent's work in a clean checkout.", look.MUTED), classes="about")
        yield frame("Test them all", {"enter": "run", "esc": "back"}, about, self._gate, self._commands)

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        offered, gate = self._offered, self._gate.value.strip()
        source = offered.source if gate == offered.command else ""
        self._commands.update(will_run(gate, source, offered.setup, offered.required))

    def on_input_submitted(self) -> None:
        # An Enter that was typed ahead must not approve a command that the owner has not read.
        if self._gate.value.strip() and time.monotonic() - self._shown_at >= GUARD_S:
            self.dismiss(self._gate.value.strip())
