"""The main screen's lists of agents, goals and tasks, and the usage below them."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from loopdeck.deck.deck import Deck
from loopdeck.model.states import State
from loopdeck.ui import look
from loopdeck.ui.main.sizes import WIDE_COLS
from loopdeck.ui.main.snapshot import DeckSnapshot
from loopdeck.ui.widgets.agent_rows import agent_rows
from loopdeck.ui.widgets.goal_rows import goal_rows
from loopdeck.ui.widgets.limits import LimitsPanel
from loopdeck.ui.widgets.progress import progress_bar
from loopdeck.ui.widgets.queue_rows import QueueRows
from loopdeck.ui.widgets.root_rows import root_lane_rows
from loopdeck.ui.widgets.rows import Rows

CLOCKS_PER_S = 7
"""Each working agent's row has a clock, and Textual takes half a millisecond a row. Many clocks tick more slowly."""


class DeckLists(Container):
    def __init__(self, deck: Deck) -> None:
        super().__init__(id="lists", classes="-empty")
        self._deck = deck
        self.agents = Rows(id="agents")
        self.goals = Rows(id="goals")
        self.queue = Rows(id="queue", empty="No task is waiting.")
        self._limits = LimitsPanel(id="limits")
        self._queue_rows = QueueRows()
        self._row_time = 0.0
        self._shown: list[Rows] = []
        self.focus_is_default = True
        """Until the owner's next key, the focus goes to whichever list is first."""

    def compose(self) -> ComposeResult:
        self.agents.border_title, self.goals.border_title = "Agents", "Goals"
        self._limits.border_title = "Usage left, and when it resets"
        yield from (self.agents, self.goals, self.queue, self._limits)

    def draw(self, snapshot: DeckSnapshot) -> None:
        deck, loop, now, (cols, rows) = self._deck, snapshot.loop, snapshot.now, self.app.size
        if abs(now - self._row_time) >= sum(view.state is State.WORKING for view in snapshot.agents) // CLOCKS_PER_S:
            self._row_time = now
        wide = cols >= WIDE_COLS
        width = min(max(cols * 3 // 10, 40), 56) if wide else cols
        goals, tasks = goal_rows(snapshot.goals, now), self._queue_rows.of(loop, deck.pulls.of_tasks(), now)
        has_more = bool(loop or goals or tasks)
        share = (0.6 if has_more else 0.85) if wide else 0.34 if has_more else 0.42
        self.styles.width = width
        self.agents.styles.max_height = rows if wide and not has_more else int(rows * share)
        room = width - 2, int(rows * share) - 2
        agents = agent_rows(snapshot.agents, snapshot.items, loop, self._row_time, room, deck.pulls.of_agents())
        agents |= root_lane_rows(deck.loop.root_agent, loop)
        self.agents.show(agents)
        # Unless the owner is in the queue, its cursor stays at the top and does not follow a task that lands.
        self.queue.show(tasks, keep_place=self.screen.focused not in (self.queue, None))
        if self.queue.border_title != (caption := look.joined([Content("Tasks"), progress_bar(loop)], " ")).markup:
            self.queue.border_title = caption
        self.goals.show(goals)
        self._limits.draw(deck.usage.windows(), filter(None, (view.spec.provider for view in snapshot.agents)), now)
        self._show_only({self.agents: bool(agents), self.goals: bool(goals), self.queue: bool(loop or tasks)})

    def _show_only(self, filled: dict[Rows, bool]) -> None:
        self._shown = [each for each in filled if filled[each]]
        for each in filled:
            each.display = filled[each]
            each.set_class(self._shown[-1:] == [each], "-last")
        self.set_class(not self._shown, "-empty")

    def keep_focus(self) -> None:
        """A list loses the focus when it is hidden, and `j` and `k` would then do nothing."""
        if self._shown:
            self.focus_is_default |= self.screen.focused not in self._shown
            if self.focus_is_default:
                self.screen.set_focus(self._shown[0], scroll_visible=False)

    def neighbour(self, name: str, step: int) -> str:
        """The agent that is `step` places further down the list, going round."""
        names = [key for key in self.agents.keys if "/" not in key] or [""]
        return names[(names.index(name) + step) % len(names) if name in names else 0]
