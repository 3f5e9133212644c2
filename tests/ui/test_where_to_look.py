"""Unread turns, `space`, the rows, and moving between panes."""

import time
from dataclasses import replace

from loopdeck.model.inbox import Card
from loopdeck.model.states import State
from loopdeck.ui import attention
from loopdeck.ui.actions import ACTIONS
from tests.ui.driving import at_the_deck
from tests.ui.test_look import agent, stage


async def test_space_goes_to_each_card_and_then_to_each_unread_turn(repo):
    async with at_the_deck(repo) as owner:
        main = owner.app.main
        await owner.start("quiet")
        await owner.press("j")
        await owner.start("totals", "[[say Two ways. Cents or whole euros?]]")
        await owner.start("login", "[[permit make]]", State.PERMISSION)
        owner.deck._services.inbox.post("note:1", Card("escalation", "", "Push held", "The hook declined"))
        await owner.see("? 2 need you   ● 1 unread")
        await owner.see("Cents or whole euros?")
        assert main.agent_name == "quiet"
        for name, title in (("login", "Run a command"), ("", "Push held"), ("totals", None)):
            await owner.press("space")
            assert (main.agent_name, main.card.item and main.card.item.card.title) == (name, title)
        await owner.until(lambda: "unread" not in owner.text())
        assert not owner.deck.agents.view("totals").unread


async def test_after_an_answer_the_next_card_comes_with_its_agent(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[permit touch one]]", State.PERMISSION)
        await owner.start("b", "[[permit touch two]]", State.PERMISSION)
        await owner.answer("touch one", "y")
        await owner.until(lambda: owner.app.main.agent_name == "b" and "─ b · Run a command" in owner.text())


async def test_a_turn_on_the_screen_is_read_only_if_the_owner_is_there(repo, monkeypatch):
    monkeypatch.setattr(attention, "GLANCE_S", 0)
    monkeypatch.setattr(attention, "PRESENT_S", 0)
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[say Done.]] [[next]] [[until go]] [[say Again.]]")
        await owner.see("● 1 unread")
        monkeypatch.setattr(attention, "PRESENT_S", 3600)
        await owner.press("enter", "x")
        await owner.until(lambda: "unread" not in owner.text())
        await owner.press("enter")
        await owner.see("1 working")
        (repo / "go").touch()
        await owner.until(lambda: owner.deck.agents.view("a").last_words == "Again.")
        await owner.until(lambda: not owner.deck.agents.view("a").unread)


async def test_two_keys_lead_from_typing_in_one_pane_to_typing_in_another(repo):
    async with at_the_deck(repo, (80, 24)) as owner:
        for name in "abc":
            await owner.start(name)
        await owner.press("enter", "1")
        for key, letter in (("full_stop", "2"), ("greater_than_sign", "3"), ("semicolon", "4"), ("comma", "5")):
            await owner.press("ctrl+backslash", key, letter)
        for name, typed in (("a", "❯ 15"), ("b", "❯ 24"), ("c", "❯ 3\n")):
            await owner.until(lambda name=name, typed=typed: typed in owner.deck.agents.capture(name))


async def test_j_and_k_move_while_zoomed_and_afterwards(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a")
        await owner.start("b")
        await owner.press("z", "j")
        await owner.until(lambda: "─ b · " in owner.text() and "Agents" not in owner.text())
        await owner.press("z", "k")
        await owner.until(lambda: "─ a · " in owner.text() and "Agents" in owner.text())


async def test_a_prompt_is_all_that_a_new_agent_needs_and_it_can_be_renamed(repo):
    async with at_the_deck(repo, (45, 30)) as owner:
        owner.deck.providers.finish_first_run("standin")
        await owner.start("other")
        await owner.press("plus")
        await owner.see("New agent")
        await owner.press(*"Fix the login", "enter")
        await owner.see("Typing in fix-login")
        await owner.press("ctrl+backslash", "N")
        await owner.see("Rename fix-login")
        await owner.press(*"auth", "enter")
        await owner.see("─ auth · ")
        assert [view.spec.name for view in owner.deck.agents.views()] == ["other", "auth"]


async def test_the_scrollback_of_a_full_screen_agent_is_its_conversation(repo):
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.start("a", "[[say The needle is 42.]] [[say " + "hay\\n" * 60 + "]]")
        terminal, copied = owner.deck.agents.terminal("a"), []
        owner.app.main.pane._copy = copied.append
        if not terminal.emulator.screen.alternate:
            terminal.emulator.feed(b"\x1b[?1049h")
        await owner.press("left_square_bracket", "slash", *"needle", "enter")
        await owner.see("The needle is 42.")
        await owner.press("V", "y")
        assert copied == ["The needle is 42."]
        await owner.press("enter", *"live")
        await owner.see("❯ live")


async def test_the_clock_ticks_only_in_the_first_minute_of_work(repo, monkeypatch):
    working = agent("w1", "pi", "", State.WORKING)
    fresh = replace(working, since=time.time())
    async with at_the_deck(repo) as owner:
        for view, ticks in ((fresh, True), (working, False), (replace(fresh, state=State.IDLE), False)):
            stage(owner, monkeypatch, None, [view])
            assert owner.app.main._pacer._clock._active.is_set() == ticks


def test_no_action_takes_the_key_of_another():
    keys = [key for action in ACTIONS.values() for key in action.key.split(",") if key]
    assert sorted(keys) == sorted(set(keys))
