import os

import pytest
from textual.events import Resize
from textual.geometry import Size

from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.providers import registry
from loopdeck.terminal.host import LocalHost
from loopdeck.ui.actions import GROUPS
from loopdeck.ui.keymap import Keymap
from tests.harness import paths_at
from tests.runner.loops import configure, landed
from tests.ui.driving import at_the_deck


@pytest.fixture(autouse=True)
def only_the_standin(monkeypatch):
    monkeypatch.setattr(registry, "names", lambda: ("standin",))


async def test_the_first_run_leads_to_a_first_agent_in_its_own_worktree(repo):
    async with at_the_deck(repo, (80, 24), welcomed=False) as owner:
        await owner.see("✓ standin · Scripted stand-in")
        await owner.mistype("git status\r")
        await owner.press("enter")
        await owner.see("Defaults for new agents")
        await owner.press("enter")
        await owner.see("New agent")
        await owner.press(*"hi", "enter")
        await owner.see("Nothing to do.")
        [view] = owner.deck.agents.views()
        assert (view.spec.branch, view.spec.prompt) == ("loopdeck/hi", "hi")
        assert owner.deck.settings().provider == "standin"


async def test_a_refused_name_keeps_the_form(repo):
    async with at_the_deck(repo) as owner:
        await owner.press("plus")
        await owner.see("New agent")
        await owner.press(*"hi", "tab", "slash", "enter")
        await owner.see("cannot name an agent")
        await owner.press("backspace", "a", "enter")
        await owner.see("> hi")


async def test_a_shell_is_opened_typed_in_and_closed(repo, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    async with at_the_deck(repo) as owner:
        await owner.see("+  Start an agent")
        await owner.press("s")
        await owner.see("New shell")
        await owner.press("j", "enter")
        await owner.see("loopdeck/shell")
        await owner.press(*"pwd", "enter")
        await owner.see("loopdeck-shell")
        await owner.press("ctrl+backslash", "x")
        await owner.see("Close shell?")
        await owner.press("y")
        await owner.see("No agents yet")


async def test_the_conversation_is_followed_and_searched(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[write cart.py total = 1]]")
        await owner.press("c")
        await owner.see("a · conversation")
        await owner.see("+total = 1")
        owner.deck.agents.send("a", "[[say Rounded it]]")
        await owner.see("agent  Rounded it")
        await owner.press("slash", *"ROUND")
        await owner.until(lambda: "+total = 1" not in owner.text())
        assert "agent  Rounded it" in owner.text()


async def test_the_agents_menu_offers_only_what_its_provider_can_do(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[until never]]", State.WORKING)
        await owner.press("a")
        await owner.see("Interrupt the turn")
        assert "Compact" not in owner.text()
        await owner.press("j", "j", "enter")
        await owner.see("Interrupted")


async def test_the_grid_shows_every_pane_and_opens_one(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[say first pane]]")
        await owner.start("b", "[[say second pane]]")
        await owner.press("g")
        await owner.until(lambda: "first pane" in owner.text() and "second pane" in owner.text())
        await owner.pilot.resize_terminal(60, 20)
        await owner.see("page 1 of 2")
        await owner.press("j", "enter")
        await owner.until(lambda: owner.app.main.agent_name == "b")


async def test_from_no_board_to_a_landed_task_by_keys_alone(repo, home):
    (repo / "LOOP.md").write_text("# Loop: shop\ntier: routine\ngate: test -f README.md\n")
    async with at_the_deck(repo) as owner:
        await owner.press("t")
        await owner.see("Create a board?")
        await owner.press("y")
        await owner.see("Add a task")
        await owner.press("A", "tab", *"[[write f 1]]", "tab", "tab", *"test -f f", "ctrl+s")
        await owner.see("Added")
        await owner.press("l")
        await owner.see("Prepare a loop")
        await owner.press("enter")
        await owner.see("1 task will run")
        await owner.press("ctrl+s")
        await owner.see("Run this loop now?")
        await owner.mistype("yarn\r")
        await owner.press("y")
        await owner.see("1 landed")
        assert len(landed(repo)) == 1


async def test_keys_can_be_rebound_and_the_help_follows(repo, home):
    configure(home, '[keys]\nhelp = "f1"\nnew_shell = "q"')
    async with at_the_deck(repo) as owner:
        await owner.see("f1 help")
        await owner.press("q")
        await owner.see("New shell")
        await owner.press("escape", "f1")
        await owner.see("q  Open a shell pane")
    with pytest.raises(Refusal, match=r"keys\.hepl in the settings names no action"):
        Keymap(GROUPS, {"hepl": "h"}, ["f12"])


async def test_a_list_is_filtered_and_esc_clears_it(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("cart")
        await owner.start("login")
        await owner.press("slash")
        await owner.see("Filter the agents")
        await owner.press(*"LOG", "enter")
        await owner.until(lambda: "/LOG" in owner.text() and "cart" not in owner.text())
        assert owner.app.main.agent_name == "login"
        await owner.press("escape")
        await owner.see("cart")


async def test_two_sizes_in_quick_succession_settle_on_the_newer(repo, monkeypatch):
    async with at_the_deck(repo) as owner:
        screen, layouts = owner.app.main, []
        reflow = screen._compositor.reflow

        def counted(parent, size):
            # The fault is a loop that never yields, so it has to be ended from within.
            layouts.append(size)
            return reflow(parent, size if len(layouts) < 50 else owner.app.size)

        monkeypatch.setattr(screen._compositor, "reflow", counted)
        for size in (Size(80, 24), owner.app.size):
            screen.post_message(Resize(size, size))
            screen.call_later(lambda: None)
        await owner.press("question_mark")
        await owner.see("Moving")
        assert set(layouts) == {owner.app.size}


@pytest.mark.parametrize(("is_demo", "word", "done"), [(False, "q detach", "detach"), (True, "q quit", "stop")])
async def test_the_footer_says_what_q_does(repo, monkeypatch, is_demo, word, done):
    asked = []
    monkeypatch.setattr(LocalHost, "keeper_pid", os.getpid())
    for name in ("detach", "stop"):
        monkeypatch.setattr(LocalHost, name, lambda host, name=name: asked.append(name))
    if is_demo:
        paths_at(repo).demo_mark.touch()
    async with at_the_deck(repo) as owner:
        await owner.see(word)
        await owner.press("q")
        assert await owner.until(lambda: asked) == [done]


async def test_a_terminal_that_is_greeted_twice_at_once_gets_one_welcome(repo, monkeypatch):
    async with at_the_deck(repo) as owner:
        monkeypatch.delattr(owner.deck.providers, "needs_first_run")
        owner.app.call_later(owner.app._greet)
        owner.app.call_later(owner.app._greet)
        await owner.until(lambda: not owner.app.main.is_active)
        await owner.pilot.pause()
        assert len(owner.app.screen_stack) == 2
