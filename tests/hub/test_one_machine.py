"""The decks of one machine: in the hub, on each other's top line, and for scripts."""

import asyncio
import json
import os
import time
from types import SimpleNamespace

import pytest

from loopdeck.api.control import control_socket
from loopdeck.deck.status import ItemStatus
from loopdeck.hub import machine
from loopdeck.hub.local import LocalMachine
from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.states import State
from tests.hub.machines import at_the_hub, post, served
from tests.support import loopdeck
from tests.ui.driving import at_the_deck, type_at_once


async def ready_for_a_key(owner, words):
    card = owner.app.main.card
    await owner.until(lambda: card.item and words in card.item.card.text and card.armed and owner.app.keystrokes.quiet)


async def test_cards_of_all_decks_are_answered_in_one_place_and_never_by_typed_words(tmp_path):
    async with at_the_hub((80, 24)) as owner:
        await owner.see("No deck is running.")
        async with served(tmp_path / "shop") as shop:
            await shop.agents.new("login", provider="standin", worktree=False, prompt="[[permit touch made]]")
            await ready_for_a_key(owner, "touch made")
            async with served(tmp_path / "blog") as blog:
                answers = post(blog, "Publish [b]today[/b]?", takes_reason=True)
                posted_at = blog.inbox()[0].at
                await owner.see("2 need you")

                type_at_once(owner, "yarn")
                await owner.see("That looked like typing")
                await ready_for_a_key(owner, "touch made")
                assert len(shop.inbox()) == 1
                await owner.until(lambda: blog.phone.owner_seen_at() > posted_at)

                await owner.press("space")
                await ready_for_a_key(owner, "Publish")
                await owner.see("Publish [b]today[/b]?")
                await owner.press("r")
                await owner.see("Why not?")
                await owner.press("n", "o", "t", "enter")
                await owner.until(lambda: answers)
                assert (answers, len(shop.inbox())) == ([Choice((1,), "not")], 1)

            await ready_for_a_key(owner, "touch made")
            await owner.press("y")
            await shop.agents.wait("login", (State.IDLE,), 60)
            assert (tmp_path / "shop/made").exists()

            await owner.until(lambda: owner.deck.recent() and not owner.deck.sending)
            await owner.press("plus")
            await owner.see("Start a deck in")
            # The pilot would wait for the app, which ends at this key.
            owner.app.simulate_key("enter")
            await owner.until(lambda: owner.app.destination)
            assert owner.app.destination.repo == str((tmp_path / "blog").resolve())


async def test_a_deck_that_was_stuck_drops_the_answer_that_waited_for_it(tmp_path, monkeypatch):
    async with served(tmp_path / "shop") as shop:
        answers, here, now = post(shop, "Ship it?"), LocalMachine(), time.time()
        await machine.ask(here, machine.ITSELF, "decks")
        # The answer leaves in time, and the deck reads it a minute later.
        monkeypatch.setattr(machine, "time", SimpleNamespace(time=iter((now, now + 60)).__next__))
        with pytest.raises(Refusal, match="held up on its way"):
            await machine.ask(here, shop.paths.id, "answer", now + 5, id=shop.inbox()[0].id, option="yes")
        assert answers == []


def test_a_card_is_the_same_after_the_stream():
    options = (Option("One", Role.CHOICE, "the first", 1, True), Option("Always", Role.LASTING), Option("Submit"))
    card = Card("question", "w1", "Which?", "Pick", options, "+a", True, True, "A note", "A draft")
    sent = ItemStatus.of(InboxItem("7", "dialog:w1", card, 0)).model_dump_json()
    assert ItemStatus.model_validate_json(sent).card() == card


async def test_the_top_line_names_another_deck_that_needs_you(repo, tmp_path):
    async with at_the_deck(repo) as owner, control_socket(owner.deck):
        async with served(tmp_path / "blog") as blog:
            post(blog, "Publish?")
            post(owner.deck, "Ship it?")
            await owner.until(lambda: "? 1 needs you   ? blog needs you" in owner.text().split("\n")[0])
        await owner.until(lambda: "blog" not in owner.text())


async def test_scripts_reach_every_deck_and_an_agent_reaches_none(tmp_path):
    def run(cwd, *args, **options):
        return asyncio.to_thread(loopdeck, cwd, *args, **options)

    async with served(tmp_path / "one/shop") as one, served(tmp_path / "two/shop") as two:
        unanswered, answers = post(one, "First?"), post(two, "Second?")
        decks = json.loads((await run(tmp_path, "status", "--all", "--json")).stdout)["decks"]
        [second] = [deck for deck in decks if deck["repo"] == str(two.paths.root)]
        assert (len(decks), second["host"], second["reachable"], second["loop"]) == (2, None, True, None)
        id = second["inbox"][0]["id"]

        vague = await run(tmp_path, "answer", "--deck", "shop", id, "yes", check=False)
        assert vague.returncode == 1 and second["deck"] in vague.stderr
        agent = {**os.environ, AGENT_MARK: f"{one.paths.id}:w1"}
        for args in (("answer", id, "yes"), ("answer", "--deck", second["deck"], id, "yes")):
            assert "Only the owner" in (await run(two.paths.root, *args, env=agent, check=False)).stderr
        assert answers == []

        await run(tmp_path, "answer", "--deck", second["deck"], id, "no")
        assert (unanswered, answers) == ([], [Choice((1,))])
