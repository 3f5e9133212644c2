import sqlite3
from dataclasses import replace

import pytest

from loopdeck.agents.fleet import GONE
from loopdeck.agents.inbox import choose
from loopdeck.agents.outbox import MessageStage
from loopdeck.model.agent import DeliveryFailed
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.terminal.host import LocalHost
from tests.harness import card, fleet_at, turn_ended
from tests.support import eventually


@pytest.fixture
async def host():
    host = LocalHost()
    yield host
    await host.close()


def prompts(agent):
    return [entry.text for entry in agent.feed.entries if entry.kind == "user"]


async def test_the_next_app_adopts_the_process_its_dialog_and_its_queue(repo, spec, host):
    async with fleet_at(repo, host=host) as fleet:
        pid = (await fleet.start(spec("[[permit touch made]]"))).view().pid
        await card(fleet, "a")
        fleet.send("a", "[[say later]]")
    async with fleet_at(repo, host=host) as fleet:
        item = await card(fleet, "a")
        await fleet.inbox.answer(item.id, choose(item.card, "yes"))
        assert (await turn_ended(fleet, "a", 2)).reply == "later"
        assert fleet.view("a").pid == pid
    assert (repo / "made").exists()
    async with fleet_at(repo, host=host) as fleet:
        assert (await turn_ended(fleet, "a", 2)).turn == 2


@pytest.mark.parametrize(
    ("stage", "typed"),
    [
        (MessageStage.PASTED, b""),
        (MessageStage.PASTED, b"hello"),
        (MessageStage.ENTERED, b"hello"),
        (MessageStage.ENTERED, b"hello\r"),
    ],
)
async def test_a_message_that_was_being_typed_in_a_crash_arrives_once(repo, spec, host, stage, typed):
    async with fleet_at(repo, host=host) as fleet:
        agent = await fleet.start(spec())
        await agent.until(State.IDLE)
        agent.terminal.write(typed)
        await eventually(lambda: not typed or "hello" in agent.capture())
        await agent.tasks.cancel()
        fleet.send("a", "hello")
        agent.outbox.mark(agent.outbox.waiting[0], stage)
    async with fleet_at(repo, host=host) as fleet:
        await eventually(lambda: fleet.get("a").is_in(State.IDLE))
        assert prompts(fleet.get("a")) == ["hello"]


async def test_a_message_whose_fate_is_unknown_is_not_sent_again(repo, spec, host):
    async with fleet_at(repo, host=host) as fleet:
        agent = await fleet.start(spec())
        await agent.tasks.cancel()
        fleet.send("a", "hello")
        agent.outbox.mark(agent.outbox.waiting[0], MessageStage.ENTERED)
    async with fleet_at(repo, host=host) as fleet:
        [failure] = await eventually(lambda: [each for each in fleet.events if isinstance(each, DeliveryFailed)])
        assert "may or may not" in failure.reason
        assert prompts(fleet.get("a")) == []


async def test_an_agent_that_dies_stays_readable_and_resumes_its_conversation(fleet, spec, repo):
    agent = await fleet.start(spec("[[say last words]] [[until seen]] [[exit 3]] [[say back again]]"))
    await agent.until(State.WORKING)
    (repo / "seen").touch()
    await agent.until(State.EXITED)
    assert (agent.view().message, agent.view().pid) == ("exit status 3", None)
    assert "last words" in agent.capture()
    resumed = await fleet.resume("a")
    fleet.send("a", "go on")
    assert (await turn_ended(fleet, "a", 2)).reply == "back again"
    assert resumed.session.id == agent.session.id


async def test_how_an_agent_ended_outlives_the_app_but_not_the_keeper(repo, spec, host):
    host.keeper_pid = 100
    async with fleet_at(repo, host=host) as fleet:
        await (await fleet.start(spec("[[exit 3]]"))).until(State.EXITED)
    for host.keeper_pid, message in ((100, "exit status 3"), (200, GONE)):
        async with fleet_at(repo, host=host) as fleet:
            assert fleet.view("a").message == message


async def test_no_wrong_key_for_an_adopted_agent_whose_provider_no_longer_loads(repo, spec, host, monkeypatch):
    async with fleet_at(repo, host=host) as fleet:
        await fleet.start(spec("[[permit touch made]]"))
        await card(fleet, "a")
    monkeypatch.delitem(registry._loaded, "quirky")
    async with fleet_at(repo, host=host) as fleet:
        await fleet.pane("a").until(State.UNKNOWN, timeout_s=60)
        with pytest.raises(Refusal, match="nothing is typed"):
            fleet.send("a", "1 more thing")


async def test_one_that_cannot_resume_starts_from_its_brief_and_is_told_of_the_work(repo, spec):
    async with fleet_at(repo) as fleet:
        agent = await fleet.start(spec("The brief. [[say working on it]]"))
        await turn_ended(fleet, "a", 1)
    (agent.folder / f"{agent.session.id}.json").unlink()
    async with fleet_at(repo) as fleet:
        assert "working on it" in fleet.get("a").capture()
        await fleet.resume("a")
        await turn_ended(fleet, "a", 2)
        [prompt] = prompts(fleet.get("a"))
        assert prompt.startswith("The brief.")
        assert "Work is already there" in prompt
        [item] = fleet.inbox.items()
        assert item.card.title == "Its conversation could not be resumed"
        await fleet.inbox.answer(item.id, choose(item.card, "yes"))
        assert fleet.inbox.items() == []


@pytest.mark.parametrize(
    ("given", "in_pane", "resumed"), [("full", "plan", "plan"), ("ask", "full", "edit"), ("full", "full", "full")]
)
async def test_a_mode_set_in_the_pane_outlives_a_reboot_but_never_widens_to_full(repo, spec, given, in_pane, resumed):
    async with fleet_at(repo) as fleet:
        await fleet.start(replace(spec(f"[[mode {in_pane}]] [[say Changed.]]"), autonomy=Autonomy(given)))
        await turn_ended(fleet, "a", 1)
        fleet.send("a", "[[ask Which?|This]]")
        await card(fleet, "a")
        assert fleet.view("a").autonomy == in_pane
    async with fleet_at(repo) as fleet:
        agent = await fleet.resume("a")
        await eventually(lambda: f"stand-in · {resumed} ·" in agent.capture(), agent.capture)


async def test_inbox_ids_are_never_reused(repo):
    ids = []
    for _ in range(2):
        async with fleet_at(repo) as fleet:
            ids.append(fleet.inbox.post("test:1", Card("escalation", "", "title", "text")).id)
            fleet.inbox.withdraw("test:1")
    assert len(set(ids)) == 2


async def test_the_inbox_still_tells_the_owner_on_a_full_disk(fleet):
    connection: sqlite3.Connection = fleet._db._connection
    connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(Refusal, match="has room"):
        fleet._db.put("big", "1", "x" * 100_000)
    item = fleet.inbox.post("test:1", Card("escalation", "", "The disk is full", "x" * 100_000))
    assert fleet.inbox.items() == [item]
