import time
from types import SimpleNamespace

import pytest
from textual import events

from loopdeck.model.states import State
from loopdeck.ui.screens import base
from loopdeck.ui.widgets import bars, card
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


async def test_clicks_select_rows_open_tiles_choose_in_menus_and_answer_cards(repo):
    async with at_the_deck(repo) as owner:
        main = owner.app.main
        await owner.start("first")
        await owner.start("second", "[[permit touch made]]", State.PERMISSION)
        await owner.click("? second")
        await owner.until(lambda: main.agent_name == "second")
        await owner.press("g")
        await owner.see("enter open")
        await owner.click("stand-in · ask · ready")
        await owner.until(lambda: main.agent_name == "first" and main.is_active)
        await owner.press("a")
        await owner.click("Send a message")
        await owner.see("Message for first")
        await owner.press("escape")
        await owner.click("? second")
        await owner.until(lambda: main.is_active and main.card.armed)
        await owner.click("y Yes  ")
        await owner.until((repo / "made").exists)
        await owner.press("a")
        await owner.see("enter choose")
        await owner.press("x")
        await owner.see("Close second?")


async def test_no_wrong_key_a_click_has_the_guards_of_a_key(repo, monkeypatch):
    async with at_the_deck(repo, (80, 24)) as owner:
        view, chosen = owner.app.main.card, []

        async def choose(id, choice):
            chosen.append(choice.options)

        await owner.start("a", "[[permit touch made]]", State.PERMISSION)
        monkeypatch.setattr(owner.deck, "choose", choose)
        await owner.until(lambda: view.armed)
        with monkeypatch.context() as slow:
            slow.setattr(card, "GUARD_S", 3600)
            owner.app.post_message(events.AppBlur())
            owner.app.post_message(events.AppFocus())
            await owner.pilot.pause()
            await owner.click("y Yes  ")  # It brought the window forward.
        with monkeypatch.context() as slow:
            slow.setattr(card, "GUARD_S", 3600)
            view.disarm()
        monkeypatch.setattr(card, "GUARD_S", 0)
        await owner.click("y Yes  ")  # The card has just appeared.
        await owner.press("left_square_bracket")
        await owner.until(lambda: view.armed and "Scrollback of a" in owner.text())
        await owner.click("y Yes  ")  # The pane has the keys.
        await owner.press("escape")
        await owner.pilot.resize_terminal(40, 10)
        await owner.see("Too small: 40x10.")
        await owner.until(lambda: view.armed and owner.app.keystrokes.quiet)
        await owner.press("y")  # The card is hidden.
        assert not owner.app.keystrokes.holding
        await owner.pilot.resize_terminal(80, 24)
        await owner.until(lambda: view.armed and "allow this command   n No" in owner.text().split("\n")[21])
        await owner.click("n No  ")
        await owner.until(lambda: chosen)
        assert chosen == [(2,)]


async def test_a_click_on_a_hint_presses_its_key_but_not_on_a_screen_that_has_just_come_up(repo, monkeypatch):
    monkeypatch.setattr(base, "SETTLE_S", 0)
    async with at_the_deck(repo, (80, 24)) as owner:
        main = owner.app.main
        await owner.start("a", "[[permit touch made]]", State.PERMISSION)
        await owner.click("y yes")
        await owner.until((repo / "made").exists)
        # The hints move when the turn ends.
        await owner.until(lambda: "needs you" not in owner.text() and main.snapshot.agents[0].state is State.IDLE)
        await owner.click("a agent")
        await owner.click("Close it")
        monkeypatch.setattr(base, "SETTLE_S", 3600)
        await owner.click("y yes")
        await owner.pilot.pause()
        assert "Close a?" in owner.text()
        monkeypatch.setattr(base, "SETTLE_S", 0)
        await owner.click("y yes")
        await owner.see("No agents yet")


async def test_no_wrong_key_a_click_on_a_hint_is_never_typed_to_an_agent(repo, monkeypatch):
    monkeypatch.setattr(base, "SETTLE_S", 0)
    async with at_the_deck(repo) as owner:
        main, typed = owner.app.main, []
        monkeypatch.setattr(bars, "waiting", lambda count: main.keymap.hint("closeout", "closeout"))
        await owner.start("a")
        await owner.until(lambda: main.agent_name == "a")
        await owner.press("enter")
        await owner.see("Typing in a")
        monkeypatch.setattr(main.pane, "receive", typed.append)
        await owner.click("C closeout")
        await owner.pilot.pause()
        await owner.press("x")
        assert [each.data for each in typed if each.kind == "key"] == [b"x"]


async def test_no_wrong_key_a_click_does_not_count_on_a_yes_that_has_just_moved_under_the_pointer(repo, monkeypatch):
    async with at_the_deck(repo) as owner:
        main, chosen, now = owner.app.main, [], time.monotonic()

        async def choose(id, choice):
            chosen.append(choice.options)

        monkeypatch.setattr(owner.deck, "choose", choose)
        monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=lambda: now))
        now += 60
        await owner.start("a", "[[permit touch made]]", State.PERMISSION)
        await owner.click("y yes")
        await owner.pilot.pause()
        assert not chosen and main.card.armed
        now += base.SETTLE_S
        await owner.click("n no")
        await owner.until(lambda: chosen == [(2,)])
