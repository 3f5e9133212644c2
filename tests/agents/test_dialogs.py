import asyncio
import os
import signal
import time

import pytest

from loopdeck.agents import dialogs, notices
from loopdeck.agents.inbox import choose
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice
from loopdeck.model.states import State
from tests.harness import card, turn_ended
from tests.support import eventually


async def answer(fleet, item, option, text=""):
    await fleet.inbox.answer(item.id, choose(item.card, option, text))


async def test_yes_is_the_narrowest_yes(fleet, spec, repo):
    await fleet.start(spec("[[permit touch made]] [[say between]] [[wait 0.5]] [[permit touch made]]"))
    first = await card(fleet, "a")
    assert (first.card.kind, first.card.text, len(first.card.options)) == ("permission", "touch made", 3)
    await answer(fleet, first, "yes")
    second = await card(fleet, "a")
    assert (repo / "made").exists()
    assert int(second.id) > int(first.id)


async def test_a_screen_that_was_read_before_the_answer_does_not_bring_the_card_back(fleet, spec):
    agent = await fleet.start(spec("[[permit touch made]]"))
    item = await card(fleet, "a")
    reading, read_at = agent.reading, time.monotonic()
    await answer(fleet, item, "yes")
    agent.dialogs.observe(reading, read_at, 1.0, lambda _tall: False)
    assert reading.dialog and not fleet.inbox.items()


async def test_the_reason_for_a_no_follows_as_a_message(fleet, spec, repo):
    agent = await fleet.start(spec("[[permit touch made]]"))
    await answer(fleet, await card(fleet, "a"), "no", "use make instead")
    await turn_ended(fleet, "a", 2)
    assert agent.feed.prompts[-1] == "use make instead"
    assert not (repo / "made").exists()


async def test_a_question_takes_a_number_or_words(fleet, spec):
    agent = await fleet.start(spec("[[ask Which?|Red|Green]] [[ask Why?|Because]]"))
    item = await card(fleet, "a")
    for wrong, cause in [("yes", "not an answer"), ("4", "no such option"), ("1,2", "one option"), ("3", "words")]:
        with pytest.raises(Refusal, match=cause):
            await answer(fleet, item, wrong)
    await answer(fleet, item, "2")
    await answer(fleet, await card(fleet, "a"), None, "it is calm")
    await turn_ended(fleet, "a", 1)
    assert [entry.text for entry in agent.feed.entries if entry.kind == "result"] == ["Green", "it is calm"]


async def test_no_wrong_key_an_answer_never_reaches_the_next_dialog(fleet, spec, repo):
    agent = await fleet.start(spec("[[permit touch a b]] [[permit touch ab]]"))
    item = await card(fleet, "a")
    agent.terminal.type(b"3")
    with pytest.raises(Refusal, match="stale"):
        await answer(fleet, item, "yes")
    await eventually(lambda: [each.card.text for each in fleet.inbox.items()] == ["touch ab"])
    with pytest.raises(Refusal, match="stale"):
        await answer(fleet, item, "yes")
    assert (repo / "keys").read_text() == "3"


async def test_no_wrong_key_two_answers_at_once_press_one_key(fleet, spec, repo):
    await fleet.start(spec("[[permit touch one]] [[permit touch two]]"))
    item = await card(fleet, "a")
    results = await asyncio.gather(answer(fleet, item, "yes"), answer(fleet, item, "yes"), return_exceptions=True)
    assert [type(result) for result in results] == [type(None), Refusal]
    assert (await card(fleet, "a")).card.text == "touch two"
    assert (repo / "keys").read_text() == "1"


async def test_a_dialog_in_two_writes_is_one_item_with_all_its_options(fleet, spec):
    seen = []
    fleet.inbox.subscribe(lambda: seen.extend(fleet.inbox.items()))
    await fleet.start(spec("[[permit make]]", quirk="halves"))
    item = await card(fleet, "a")
    assert seen == [item]
    assert len(item.card.options) == 3


async def test_no_wrong_key_follows_the_owners_own_into_a_cli_that_lags(fleet, spec, repo, monkeypatch):
    monkeypatch.setattr(dialogs, "OWNERS_KEY_S", 600)
    agent = await fleet.start(spec("[[permit touch first]] [[permit touch second]]"))
    first = await card(fleet, "a")
    written = []
    monkeypatch.setattr(agent.terminal, "write", written.append)
    os.kill(agent.child.pid, signal.SIGSTOP)
    try:
        agent.terminal.type(b"1")
        answering = asyncio.create_task(answer(fleet, first, "yes"))
        await eventually(lambda: agent.watcher.untouched_s > 3 * agent.provider.screen.settle_s)
    finally:
        os.kill(agent.child.pid, signal.SIGCONT)
    with pytest.raises(Refusal, match="stale"):
        await answering
    await eventually(lambda: [item.card.text for item in fleet.inbox.items()] == ["touch second"])
    assert not written and not (repo / "second").exists()


async def test_a_dialog_taller_than_its_pane_is_shown_whole(fleet, spec):
    command = "\n".join(f"echo {number}" for number in range(70))
    agent = await fleet.start(spec())
    agent.resize(80, 20)
    fleet.send("a", "[[permit " + command.replace("\n", "\\n") + "]]")
    item = await card(fleet, "a")
    assert item.card.text == command
    await answer(fleet, item, "yes")
    await eventually(lambda: agent.terminal.rows == 20)


async def test_no_wrong_key_what_cannot_be_shown_whole_is_not_approved(fleet, spec, repo):
    agent = await fleet.start(spec("[[permit touch made" + "\\ntrue" * 300 + "]]"))
    item = await card(fleet, "a")
    assert "only be approved in the pane" in item.card.note
    with pytest.raises(Refusal, match="not approved unseen"):
        await answer(fleet, item, "yes")
    await answer(fleet, item, "no")
    await agent.until(State.IDLE)
    assert not (repo / "made").exists()


async def test_an_unknown_screen_that_stays_reaches_the_inbox(fleet, spec, repo, monkeypatch):
    monkeypatch.setattr(notices, "STAYS_S", 0.5)
    agent = await fleet.start(spec())
    fleet.send("a", "[[wait 0.5]] [[garble over]]")
    [item] = await eventually(fleet.inbox.items)
    assert (agent.state, item.card.kind, item.card.text) == (State.UNKNOWN, "unknown", "something new")
    with pytest.raises(Refusal, match="cannot be answered from the inbox"):
        await fleet.inbox.answer(item.id, Choice((0,)))
    (repo / "over").touch()
    await eventually(lambda: not fleet.inbox.items())
