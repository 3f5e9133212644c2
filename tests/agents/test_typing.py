import pytest

from loopdeck.agents import outbox
from loopdeck.model.agent import AgentTurnEnded, Delivered, DeliveryFailed
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice
from loopdeck.model.states import State
from tests.harness import card, turn_ended
from tests.support import eventually


def prompts(agent):
    return [entry.text.strip() for entry in agent.feed.entries if entry.kind == "user"]


def keys(repo):
    return (repo / "keys").read_bytes().decode()


async def test_messages_are_taken_in_order_one_turn_each(fleet, spec):
    agent = await fleet.start(spec("[[say one]]"))
    fleet.send("a", "[[say two]]", key="second")
    fleet.send("a", "[[say two]]", key="second")
    fleet.send("a", "line\n\n[[say three]]")
    assert await turn_ended(fleet, "a", 1) == AgentTurnEnded("a", 3, "three")
    assert prompts(agent) == ["[[say one]]", "[[say two]]", "line\n\n[[say three]]"]
    assert [event.key for event in fleet.events if isinstance(event, Delivered)] == ["second", ""]


async def test_text_stays_text(fleet, spec):
    agent = await fleet.start(spec())
    fleet.send("a", "\x1b[31mred\x1b[0m \x1b[201~\x03\rnext")
    await turn_ended(fleet, "a", 1)
    assert prompts(agent) == ["red \\x1b[201~\\x03\nnext"]


@pytest.mark.parametrize(("text", "cause"), [(" \n", "empty"), ("x" * 200_001, "Save it in a file")], ids=str.__len__)
async def test_a_message_that_cannot_be_typed_is_refused(fleet, spec, text, cause):
    await fleet.start(spec())
    with pytest.raises(Refusal, match=cause):
        fleet.send("a", text)


async def test_a_prompt_that_a_starting_agent_drops_is_submitted_exactly_once(fleet, spec, repo, monkeypatch):
    monkeypatch.setattr(outbox, "ECHO_S", 3)
    agent = await fleet.start(spec(quirk="deaf"))
    text = " ".join(f"word{number}" for number in range(520))
    fleet.send("a", text)
    await eventually((repo / "dropped").exists)
    (repo / "hears").touch()
    await turn_ended(fleet, "a", 1)
    assert len(text) > 4000
    assert prompts(agent) == [text]


async def test_an_enter_that_becomes_a_newline_does_not_merge_two_messages(fleet, spec, monkeypatch):
    monkeypatch.setattr(outbox, "TAKE_S", 2)
    agent = await fleet.start(spec(quirk="newline"))
    fleet.send("a", "first")
    fleet.send("a", "second")
    await turn_ended(fleet, "a", 2)
    assert prompts(agent) == ["first", "second"]


async def test_an_agent_that_never_submits_shows_the_text_once_and_the_owner_is_told(fleet, spec, monkeypatch):
    monkeypatch.setattr(outbox, "TAKE_S", 0.3)
    agent = await fleet.start(spec(quirk="vim"))
    fleet.send("a", "only once", key="k")
    fleet.send("a", "not over it")
    [item] = await eventually(fleet.inbox.items)
    assert (item.card.kind, item.card.text) == ("escalation", "only once")
    assert [event.key for event in fleet.events if isinstance(event, DeliveryFailed)] == ["k"]
    assert agent.capture().count("only once") == 1
    assert "not over it" not in agent.capture()
    await fleet.inbox.answer(item.id, Choice((1,)))
    assert fleet.inbox.items() == []
    assert agent.view().queued == 1


async def test_no_wrong_key_a_message_waits_while_a_permission_is_open(fleet, spec, repo):
    agent = await fleet.start(spec("[[permit touch made]]"))
    item = await card(fleet, "a")
    fleet.send("a", "1")
    await fleet.inbox.answer(item.id, Choice((2,)))
    await turn_ended(fleet, "a", 2)
    assert keys(repo) == "3\x001\r"
    assert prompts(agent)[1:] == ["1"]
    assert not (repo / "made").exists()


async def test_no_wrong_key_a_draft_survives_a_nudge(fleet, spec, repo, monkeypatch):
    monkeypatch.setattr("loopdeck.agents.agent.OWNER_FIRST_S", 0)
    monkeypatch.setattr(outbox, "OWNER_FIRST_S", 0)
    agent = await fleet.start(spec())
    await agent.until(State.IDLE)
    agent.terminal.type(b"half a")
    await eventually(lambda: agent.reading.draft == "half a")
    fleet.send("a", "nudge")
    agent.terminal.type(b" line")
    await eventually(lambda: agent.reading.draft == "half a line")
    agent.terminal.type(b"\r")
    await agent.until(State.IDLE)
    assert prompts(agent) == ["half a line", "nudge"]


async def test_a_turn_has_not_ended_while_background_work_runs(fleet, spec, repo):
    agent = await fleet.start(spec("[[background served]] [[say started]]"))
    await eventually(lambda: agent.view().background and agent.record.turn.had_background)
    assert not agent.is_in(State.IDLE)
    assert not any(isinstance(event, AgentTurnEnded) for event in fleet.events)
    (repo / "served").touch()
    assert (await turn_ended(fleet, "a", 1)).reply == "started"


async def test_an_error_ends_no_turn_and_the_next_message_still_goes_in(fleet, spec):
    agent = await fleet.start(spec("[[fail overloaded]] [[say back]]"))
    await agent.until(State.ERROR)
    assert agent.view().message == "overloaded"
    await eventually(lambda: not agent.record.turn.open)
    assert not any(isinstance(event, AgentTurnEnded) for event in fleet.events)
    fleet.send("a", "go on")
    assert (await turn_ended(fleet, "a", 2)).reply == "back"


async def test_interrupting(fleet, spec):
    agent = await fleet.start(spec("[[until never]]"))
    await eventually(lambda: agent.reading.state is State.WORKING)
    await agent.command("interrupt")
    await agent.until(State.IDLE)
    assert "Interrupted" in agent.capture()
    with pytest.raises(Refusal, match="a is idle, so there is no turn"):
        await agent.command("interrupt")
    with pytest.raises(Refusal, match="has no `compact`"):
        await agent.command("compact")
