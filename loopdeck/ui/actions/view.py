"""Changing what the screen shows, detaching, and stopping the deck."""

from __future__ import annotations

from functools import partial

from loopdeck.model.states import State
from loopdeck.ui.chat_scrollback import as_scrollback
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.grid import PaneGrid
from loopdeck.ui.screens.prompts import Confirm, Page, TextPrompt
from loopdeck.ui.screens.usage import UsageScreen
from loopdeck.ui.widgets.rows import Rows


def _has_agent(screen: MainScreen) -> bool:
    return screen.agent is not None


def _has_panes(screen: MainScreen) -> bool:
    return bool(screen.deck.agents.views())


def type_in_neighbour(screen: MainScreen, step: int) -> None:
    screen.type_in(screen.lists.neighbour(screen.agent_name, step))


def type_in_last(screen: MainScreen) -> None:
    """The pane that was typed in before this one, or the one that was typed in last if that is not selected."""
    others = [name for name in screen.typed_in if name != screen.agent_name and screen.deck.agents.find(name)]
    screen.type_in(others[-1] if others else screen.agent_name)


def browse(screen: MainScreen, *, search: bool) -> None:
    name, agents = screen.agent_name, screen.deck.agents
    if not ("chat" in agents.view(name).abilities and agents.terminal(name).emulator.screen.alternate):
        screen.pane.browse(search)
        return
    # It opens at once, so that the keys typed next reach it, though the last reply may not have been read yet.
    entries = agents.conversation(name)
    screen.pane.browse(search, as_scrollback(entries, agents.capture(name)))

    async def catch_up() -> None:
        latest, _ = await agents.chat_after(name, 0)
        if latest != entries and screen.agent_name == name:
            screen.pane.browse_instead(as_scrollback(latest, agents.capture(name)))

    screen.app.attempt(catch_up())


def zoom(screen: MainScreen) -> None:
    screen.toggle_class("-zoomed")
    if screen.has_class("-zoomed"):
        screen.set_focus(None)
    screen.redraw()


def show_help(screen: MainScreen) -> None:
    screen.app.push_screen(Page("Keys", screen.keymap.help, classes="broad"))


async def grid(screen: MainScreen) -> None:
    if name := await screen.app.ask(PaneGrid(screen.agent_name)):
        screen.select(name)


def _list_has_focus(screen: MainScreen) -> bool:
    return isinstance(screen.focused, Rows)


async def filter_list(screen: MainScreen) -> None:
    rows = screen.focused
    if isinstance(rows, Rows):
        typed = await screen.app.ask(
            TextPrompt(f"Filter the {'tasks' if rows is screen.queue else rows.id}", value=rows.filter)
        )
        rows.filter = typed or ""
        screen.redraw()


def _is_filtered(screen: MainScreen) -> bool:
    return any(rows.filter for rows in screen.query(Rows))


def unfilter(screen: MainScreen) -> None:
    for rows in screen.query(Rows):
        rows.filter = ""
    screen.redraw()


async def detach(screen: MainScreen) -> None:
    if screen.can_detach:
        screen.deck.host.detach()
    elif screen.deck.host.keeper_pid:
        screen.deck.host.stop()  # This is the demo, which has no work to lose, so it stops unasked.
    else:
        await stop(screen)


async def stop(screen: MainScreen) -> None:
    names = [view.spec.name for view in screen.deck.agents.views() if view.state is not State.EXITED]
    loss = f"This ends {', '.join(names)}. Their files stay." if names else "No agent is running."
    if await screen.app.ask(Confirm("Stop the deck?", loss)):
        screen.deck.host.stop()


ACTIONS = (
    Action(
        "next_pane",
        "greater_than_sign,full_stop",
        "Type in the next pane",
        partial(type_in_neighbour, step=1),
        _has_panes,
    ),
    Action(
        "previous_pane",
        "less_than_sign,comma",
        "Type in the previous pane",
        partial(type_in_neighbour, step=-1),
        _has_panes,
    ),
    Action("last_pane", "semicolon", "Type in the pane that you typed in before", type_in_last, _has_panes),
    Action("zoom", "z", "Zoom the pane", zoom, _has_agent),
    Action("grid", "g", "Show all panes in a grid", grid, _has_agent),
    Action("scrollback", "left_square_bracket", "Scroll back and copy", partial(browse, search=False), _has_agent),
    Action("search", "", "Search the scrollback", partial(browse, search=True), _has_agent),
    Action("filter", "slash", "Filter the list that has the focus", filter_list, _list_has_focus),
    Action("unfilter", "escape", "Clear the filter", unfilter, _is_filtered),
    Action("usage", "u", "Show limits and usage", lambda screen: screen.app.ask(UsageScreen())),
    Action("palette", "colon", "Find any action by name", lambda screen: screen.app.action_command_palette()),
    Action("help", "question_mark", "List the keys", show_help),
    Action("detach", "q", "Detach: the work goes on (a demo or --foreground ends)", detach),
    Action("stop", "Q", "Stop the deck and its agents", stop),
)
