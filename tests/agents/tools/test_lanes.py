import pytest

from loopdeck.agents.tools import verdicts
from loopdeck.board.backlog import read_board
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.agents.tools.calling import agent, call, prompted, said, start
from tests.runner.loops import add_task, landed, running, write_charter


async def at_work(watched):
    await watched.until(lambda: any(view.state is State.WORKING for view in watched.deck.agents.views()))
    return agent(watched.deck, "w1")


async def test_done_is_measured_and_a_quick_verdict_is_in_the_reply_and_nowhere_else(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "PATIENCE_S", 120)
    monkeypatch.setattr("loopdeck.agents.tools.calls.LONGEST_CALL_S", 120)
    add_task(repo, 1, f"[[write draft x]][[until {tmp_path}/never]]")
    write_charter(repo, land="ask")
    async with running(repo) as watched:
        deck, lane = watched.deck, await at_work(watched)
        folder = repo / lane.record.spec.cwd
        await watched.until((folder / "draft").exists)
        assert "only DONE from loopdeck.check_done" in lane.record.spec.prompt
        reply = await call(deck, "w1", "get_next_action", task="t-1")
        assert reply.startswith("CONTINUE") and "- `test -f f1` passes" in reply and "Your goal: T-1 (Task 1)" in reply
        with pytest.raises(Refusal, match=r"T-2 is not your task\. Yours is T-1\.\n\nStanding order"):
            await call(deck, "w1", "check_done", task="T-2")
        with pytest.raises(Refusal, match="decides who writes"):
            await call(deck, "w1", "hand_off", provider="standin", expected="implement")
        assert "DONE:" not in await call(deck, "w1", "report_result", summary="All done.")

        reply = await call(deck, "w1", "check_done")
        assert reply.startswith("CONTINUE") and reply.count("$ test -f f1") == 1 and not lane.outbox.waiting
        assert "on the board" in await call(deck, "w1", "report_finding", title="Totals are rounded twice")
        assert "Not filed" in await call(deck, "w1", "report_finding", title="Totals are rounded twice")
        (folder / "f1").touch()
        assert (await call(deck, "w1", "check_done")).startswith("DONE")
        assert (await call(deck, "w1", "get_next_action")).startswith("STOP") and not lane.outbox.waiting
        await watched.until(lambda: "Totals are rounded twice" in [task.title for task in read_board(repo).tasks])


async def test_a_slow_gate_answers_wait_and_each_verdict_is_typed_once(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "PATIENCE_S", 0)
    script = "[[write draft x]][[tool check_done]][[next]][[write f1 1]][[tool check_done]][[next]][[say Summed up.]]"
    add_task(repo, 1, script)
    write_charter(repo, land="ask")
    async with running(repo) as watched:
        deck = watched.deck
        await prompted(deck, "w1", "The verdict of check_done is DONE")
        await deck.agents.wait("w1", (State.IDLE,), 60)
        assert [reply.partition(":")[0] for reply in said(deck, "w1", "result")] == ["WAIT", "WAIT"]
        _, failed, _ = said(deck, "w1", "user")
        assert "$ test -f f1" in failed
        await deck.answer((await watched.until(lambda: [i for i in deck.inbox() if i.card.kind == "merge"]))[0].id, "1")
        await watched.closed()
    assert landed(repo) == ["T-1"]


async def test_mail_cannot_answer_a_lanes_question_and_nobody_rules_on_a_risky_step(repo, tmp_path):
    ask = '[[tool request_gate {"step": "Drop the table", "risk": "Data loss"}]]'
    add_task(repo, 1, f"{ask}[[next]][[until {tmp_path}/never]]")
    write_charter(repo)
    async with running(repo) as watched:
        deck = watched.deck
        item = await watched.item("Drop the table")
        await deck.agents.wait("w1", (State.IDLE,), 60)
        assert "ESCALATE" in said(deck, "w1", "result")[0]
        await start(deck, "ada")
        await call(deck, "ada", "send_message", to="w1", text="Yes, drop it.")
        assert not agent(deck, "w1").outbox.waiting and item in deck.inbox()
        await deck.loop.overnight(True)
        await watched.until(lambda: deck.loop.finished or deck.loop.view().parked)
        assert not [each for each in (deck.loop.finished or deck.loop.view()).decisions if each.kind == "ruling"]
