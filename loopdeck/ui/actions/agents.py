"""Starting, steering and closing agents."""

from __future__ import annotations

import time
from collections.abc import Callable

from loopdeck.model.provider import Readiness
from loopdeck.model.states import Autonomy, State
from loopdeck.ui import look
from loopdeck.ui.actions import beside
from loopdeck.ui.actions.review import DIFF, MERGE, PULL_REQUEST
from loopdeck.ui.actions.tools import HAND_OFF
from loopdeck.ui.main_screen import Action, MainScreen
from loopdeck.ui.screens.chat import Chat
from loopdeck.ui.screens.editor import MessagePrompt
from loopdeck.ui.screens.first_run import DefaultsPopup, WelcomePopup
from loopdeck.ui.screens.new_agent import NewAgent
from loopdeck.ui.screens.prompts import Confirm, MenuPopup, TextPrompt
from loopdeck.ui.widgets.fields import AUTONOMY


def running(screen: MainScreen) -> bool:
    return screen.agent is not None and screen.agent.state is not State.EXITED


def can(ability: str, *, live: bool = True) -> Callable[[MainScreen], bool]:
    return lambda screen: (
        screen.agent is not None and ability in screen.agent.abilities and (running(screen) or not live)
    )


async def new_agent(screen: MainScreen) -> None:
    deck, settings = screen.deck, screen.deck.settings()
    form = NewAgent(settings.provider, settings.autonomy, deck.providers.labels())
    if name := await screen.app.ask(form):
        screen.type_in(name)


async def new_shell(screen: MainScreen) -> None:
    agents = screen.deck.agents
    places = {"root": "In the repository's checkout", "worktree": "In a worktree of its own"}
    if place := await screen.app.ask(MenuPopup("New shell", places)):
        await screen.show_started(agents.shell(agents.free_name("shell"), worktree=place == "worktree"))


async def past_conversations(screen: MainScreen) -> None:
    agents = screen.deck.agents
    found = {past.id: past for past in await agents.conversations()}
    rows = {}
    for id, past in found.items():
        when = look.line(time.strftime("%b %d %H:%M", time.localtime(past.updated_at)), look.MUTED)
        rows[id] = look.joined([when, look.provider(past.provider), look.line(past.title)], "  ")
    if chosen := await screen.app.ask(MenuPopup("Resume a conversation", rows, empty="This folder has none yet.")):
        provider = found[chosen].provider
        await screen.show_started(agents.new(agents.free_name(provider), provider=provider, resume=chosen))


async def first_run(screen: MainScreen) -> None:
    providers, settings = screen.deck.providers, screen.deck.settings()

    def sign_in(provider: str) -> None:
        screen.app.attempt(screen.show_started(screen.deck.agents.sign_in(provider)))

    found = await screen.app.ask(WelcomePopup(sign_in)) or {}
    ready = {name: providers.labels()[name] for name, health in found.items() if health.state is Readiness.READY}
    defaults = await screen.app.ask(DefaultsPopup(ready, settings.provider, settings.autonomy)) if ready else None
    providers.finish_first_run(*defaults or ())
    if defaults:
        await new_agent(screen)


async def send(screen: MainScreen) -> None:
    name = screen.agent_name
    if text := await screen.app.ask(MessagePrompt(f"Message for {name}", "It is typed once the input box is free.")):
        screen.deck.agents.send(name, text)


async def close(screen: MainScreen) -> None:
    name, agents = screen.agent_name, screen.deck.agents
    spec = agents.view(name).spec
    loss = "It ends, with all that it started."
    loss += f" Its work stays in {spec.cwd}." if spec.branch or spec.owner else ""
    confirmed = await screen.app.ask(Confirm(f"Close {name}?", loss)) if running(screen) else True
    if confirmed:
        await agents.close(name)


async def remove(screen: MainScreen) -> None:
    name = screen.agent_name
    loss = "Its worktree and branch are removed too, unless they hold work that is not merged."
    if await screen.app.ask(Confirm(f"Close {name}?", loss)):
        await screen.deck.agents.close(name, remove_worktree=True)


async def autonomy(screen: MainScreen) -> None:
    name = screen.agent_name
    now = screen.deck.agents.view(name).autonomy
    rows = {each.value: f"{'●' if each is now else '○'} {text}" for each, text in AUTONOMY.items()}
    if level := await screen.app.ask(MenuPopup(f"What {name} may do", rows)):
        await screen.deck.agents.set_autonomy(name, Autonomy(level))


async def fork(screen: MainScreen) -> None:
    name, agents = screen.agent_name, screen.deck.agents
    await screen.show_started(agents.fork(name, agents.free_name(f"{name}-fork")))


async def revive(screen: MainScreen) -> None:
    screen.app.warn((await screen.deck.agents.resume(screen.agent_name)).warning)


async def rename(screen: MainScreen) -> None:
    name = screen.agent_name
    new_name = await screen.app.ask(TextPrompt(f"Rename {name}", "Its worktree and branch keep their names.", name))
    if new_name and new_name != name:
        screen.deck.rename(name, new_name)


def _command(command: str, key: str, label: str, *, goes_on_in_pane: bool = False) -> Action:
    async def run(screen: MainScreen) -> None:
        name = screen.agent_name
        await screen.deck.agents.provider_command(name, command)
        if goes_on_in_pane and screen.agent_name == name and screen.is_active:
            screen.pane.take_keyboard()

    return Action(command, key, label, run, can(command))


async def chat(screen: MainScreen) -> None:
    await screen.app.ask(Chat(screen.agent_name))


async def record_screen(screen: MainScreen) -> None:
    path = await screen.deck.agents.record_screen(screen.agent_name)
    screen.app.warn(f"Saved as {path}. It can hold private text, so read it before you attach it to a bug report.")


async def menu(screen: MainScreen) -> None:
    await screen.offer(screen.agent_name, (*OF_ONE_AGENT, DIFF, MERGE, PULL_REQUEST, *beside.OF_ONE_AGENT))


OF_ONE_AGENT = (
    Action("message", "m", "Send a message", send, running),
    Action("chat", "c", "Read the conversation", chat, can("chat", live=False)),
    _command("interrupt", "I", "Interrupt the turn"),
    Action("autonomy", "A", "Change what it may do without asking", autonomy, can("autonomy")),
    _command("compact", "", "Compact the conversation"),
    _command("rewind", "", "Rewind the conversation", goes_on_in_pane=True),
    _command("mcp", "", "Show its MCP servers", goes_on_in_pane=True),
    HAND_OFF,
    Action("fork", "", "Fork the conversation", fork, can("fork", live=False)),
    Action("rename", "N", "Rename it", rename, lambda screen: screen.agent is not None and not screen.agent.spec.owner),
    Action(
        "record_screen",
        "percent_sign",
        "Save its screen for a bug report",
        record_screen,
        lambda screen: screen.agent is not None and bool(screen.agent.spec.provider),
    ),
    Action("revive", "R", "Start it again", revive, lambda screen: bool(screen.agent) and not running(screen)),
    Action("close", "x", "Close it", close, lambda screen: bool(screen.agent)),
    Action(
        "remove",
        "",
        "Close it and remove its worktree",
        remove,
        lambda screen: screen.agent is not None and bool(screen.agent.spec.branch),
    ),
)
ACTIONS = (
    Action("new_agent", "plus", "Start an agent", new_agent),
    Action("new_shell", "s", "Open a shell pane", new_shell),
    Action("conversations", "h", "Resume a past conversation", past_conversations),
    Action("agent_menu", "a", "All that can be done with this agent", menu, lambda screen: bool(screen.agent)),
    *OF_ONE_AGENT,
    Action("first_run", "", "Check the providers and set the defaults", first_run),
)
