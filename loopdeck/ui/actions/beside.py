"""Working beside an agent, in its folder."""

from __future__ import annotations

from loopdeck.model.states import State
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.compare import CompareScreen
from loopdeck.ui.screens.prompts import TextPrompt
from loopdeck.ui.screens.worktrees import WorktreesScreen, confirm_discard


def _has_agent(screen: MainScreen) -> bool:
    return screen.agent is not None


async def shell(screen: MainScreen) -> None:
    await screen.show_started(screen.deck.side_panes.shell(screen.agent_name))


async def editor(screen: MainScreen) -> None:
    agent = screen.agent_name
    pane = await screen.deck.side_panes.edit(agent, screen.type_in)
    if screen.agent_name == pane:
        screen.pane.release_keyboard()
        screen.select(agent)
    if screen.deck.agents.find(pane):
        await screen.deck.agents.close(pane)


async def dev(screen: MainScreen) -> None:
    name, panes = screen.agent_name, screen.deck.side_panes
    known, command = await panes.dev_command(name), ""
    # After one that has ended, the owner may want to mend the command.
    if known.pane is State.EXITED or not (known.pane or known.agreed):
        about = f"It runs in the folder of {name}. $PORT is a port that only this worktree uses."
        typed = await screen.app.ask(TextPrompt("Dev command", about, known.command))
        if not typed:
            return
        command = typed
    started = await panes.dev(name, command)
    if not screen.pane.has_keyboard:
        screen.select(started.name)
    address = await panes.address(started.name)
    screen.app.tell(f"{started.name} is at {address.url}\n{address.note}".strip())


def _has_worktree(screen: MainScreen) -> bool:
    return bool(screen.agent and screen.agent.spec.branch and not screen.agent.spec.owner)


async def discard(screen: MainScreen) -> None:
    name, agents = screen.agent_name, screen.deck.agents
    closes = [view.spec.name for view in agents.views() if view.spec.cwd == agents.view(name).spec.cwd]
    if await confirm_discard(screen.app, name, closes):
        kept = await screen.deck.worktrees.discard(name)
        way_back = screen.keymap.shown("worktrees") or f"`loopdeck restore {kept}`"
        screen.app.tell(f"Discarded the work of {name}. {way_back} can bring it back.")


async def worktrees(screen: MainScreen) -> None:
    if name := await screen.app.ask(WorktreesScreen()):
        screen.select(name)


def _comparison(screen: MainScreen) -> str:
    return screen.deck.comparisons.of(screen.agent_name)


async def compare(screen: MainScreen) -> None:
    await screen.app.ask(page := CompareScreen(_comparison(screen), screen.agent_name))
    if page.kept:
        screen.select(page.kept)
        others = await screen.deck.comparisons.keep(page.kept)
        then = f" {key} merges it." if (key := screen.keymap.shown("merge")) else ""
        screen.app.tell(f"Kept {page.kept}, and discarded {', '.join(others)}.{then}")


OF_ONE_AGENT = (
    Action(
        "compare", "equals_sign", "Compare it with the others on its prompt", compare, lambda s: bool(_comparison(s))
    ),
    Action("shell_here", "exclamation_mark", "Open a shell in its worktree", shell, _has_agent),
    Action("editor", "V", "Open your editor in its worktree", editor, _has_agent),
    Action("dev", "at", "Run the dev server in its worktree", dev, _has_agent),
    Action("discard", "X", "Discard its work; it can be brought back", discard, _has_worktree),
)
ACTIONS = (*OF_ONE_AGENT, Action("worktrees", "w", "List, clear and bring back worktrees", worktrees))
