"""No agent, and nobody who waits for one, is left stuck without a word."""

import asyncio
from dataclasses import replace

import pytest

from loopdeck.agents import launch, notices
from loopdeck.demo.standin.provider import FOOTER_STATES
from loopdeck.model.agent import Delivered
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.harness import deck_at, fleet_at, turn_ended
from tests.runner.loops import add_task, landed, running, write_charter
from tests.support import eventually, git


@pytest.fixture
def errors_are_lost_sign_ins(monkeypatch):
    monkeypatch.setitem(FOOTER_STATES, "error", State.SIGNIN)
    monkeypatch.setattr(notices, "SIGNIN_S", 0)


async def test_a_message_behind_a_forgotten_draft_reaches_the_inbox(fleet, spec, monkeypatch):
    monkeypatch.setattr(notices, "STUCK_S", 0)
    agent = await fleet.start(spec())
    await agent.until(State.IDLE)
    agent.terminal.type(b"half")
    await eventually(lambda: agent.reading.draft == "half")
    assert fleet.inbox.items() == []
    fleet.send("a", "nudge")
    [item] = await eventually(fleet.inbox.items)
    assert (item.card.title, item.card.text) == ("A message waits behind a draft", "half")
    agent.terminal.type(b"\r")
    await eventually(lambda: Delivered("a", "") in fleet.events)
    assert fleet.inbox.items() == []


async def test_a_start_that_never_ends_reaches_the_inbox(fleet, spec, monkeypatch):
    monkeypatch.setattr(notices, "STUCK_S", 0)
    monkeypatch.setitem(FOOTER_STATES, "ready", State.STARTING)
    await fleet.start(spec())
    [item] = await eventually(fleet.inbox.items)
    assert item.card.title == "It is still starting"


async def test_after_a_sign_in_the_agent_starts_again_in_its_conversation(repo, errors_are_lost_sign_ins):
    async with deck_at(repo) as deck:
        await deck.agents.new("a", provider="standin", worktree=False, prompt="[[fail signed out]] [[say back]]")
        [item] = await eventually(deck.inbox)
        deck.agents.send("a", "go on")
        waiting = asyncio.create_task(deck.agents.wait("a", (State.IDLE,), 60))
        await deck.answer(item.id, "2")
        assert await waiting is State.IDLE
        assert (await deck.agents.chat("a"))[-1].text == "back"
        assert deck.inbox() == []


async def test_after_a_sign_in_a_lane_goes_on(repo, errors_are_lost_sign_ins):
    add_task(repo, 1, "[[fail signed out]][[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        deck = watched.deck
        [item] = await watched.until(lambda: [each for each in deck.inbox() if not each.key.startswith("notice:")])
        await deck.answer(item.id, "1")
        await watched.closed()
    assert landed(repo) == ["T-1"]


async def test_waiting_ends_when_the_agent_is_closed(fleet, spec):
    agent = await fleet.start(spec("[[until never]]"))
    for_idle, for_exit = (asyncio.create_task(agent.until(each, timeout_s=60)) for each in (State.IDLE, State.EXITED))
    await fleet.close("a")
    assert await for_exit is State.EXITED
    with pytest.raises(Refusal, match="it was closed"):
        await for_idle


async def test_a_typed_first_prompt_goes_first_and_once_however_often_the_agent_dies_before(fleet, spec, monkeypatch):
    monkeypatch.setattr(launch, "MAX_PROMPT_ARGUMENT", 0)
    await fleet.start(spec("the brief"))
    fleet.send("a", "later")
    for _ in range(2):
        await fleet.halt("a", "it died")
        agent = await fleet.resume("a")
    await agent.until(State.IDLE)
    assert [entry.text for entry in agent.feed.entries if entry.kind == "user"] == ["the brief", "later"]


async def test_no_work_is_lost_a_resumed_conversation_outlives_a_reboot_before_its_next_turn(repo, spec):
    async with fleet_at(repo) as fleet:
        first = await fleet.start(spec("[[say one]]"))
        await turn_ended(fleet, "a", 1)
        # The stand-in keeps a conversation in its agent's folder, which closing removes.
        memory = first.folder / f"{first.session.id}.json"
        saved = memory.read_bytes()
        await fleet.close("a")
        memory.parent.mkdir()
        memory.write_bytes(saved)
        await (await fleet.start(replace(first.record.spec, prompt=""), resume=first.session.id)).until(State.IDLE)
    async with fleet_at(repo) as fleet:
        await (await fleet.resume("a")).until(State.IDLE)
        assert fleet.get("a").session.id == first.session.id


async def test_a_start_that_is_refused_leaves_no_worktree(repo):
    async with deck_at(repo) as deck:
        with pytest.raises(Refusal):
            await deck.agents.shell("a", ("/no/such/program",), worktree=True)
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
