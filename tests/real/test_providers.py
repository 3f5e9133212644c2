"""What every real CLI does the same way. tests/real/mocks/ says how to make each one's model act."""

import os
from importlib import import_module

import pytest

from loopdeck.model.chat import Tool
from loopdeck.model.provider import Readiness
from loopdeck.model.reading import Role
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.providers.ports import Install
from tests.real.bench import bench_for

pytestmark = pytest.mark.parametrize("name", ["claude", "codex", "pi"])


@pytest.fixture
def mock(name):
    return import_module(f"tests.real.mocks.{name}")


@pytest.fixture
async def bench(rig, name):
    async with bench_for(rig, name) as bench:
        yield bench


def said(bench, kind):
    return [entry.text for entry in bench.agent.feed.entries if entry.kind == kind]


def totals(usage, keys):
    return {key: sum(getattr(call, key) for call in usage.values()) for key in keys}


def test_it_is_ready_and_lists_its_models_without_calling_one(rig, name, mock):
    provider = registry.get(name)
    install = Install(provider.program, dict(os.environ))
    health = provider.detect(install)
    assert (health.state, bool(health.version)) == (Readiness.READY, True)
    assert any(model.efforts for model in provider.models(install))
    assert not [body for body in rig.requests(mock.API) if body.get("model")]


async def test_a_command_runs_on_yes_and_not_on_no_and_a_reason_reaches_the_model(bench, rig, mock, repo):
    await bench.start(prompt=mock.run(rig, "touch approved.txt"))
    card = (await bench.item()).card
    assert (card.kind, "touch approved.txt" in card.text) == ("permission", True)
    assert [option.role for option in card.options].count(Role.YES) == 1
    assert not (repo / "approved.txt").exists()
    await bench.answer("yes")
    await bench.turn()
    assert (repo / "approved.txt").exists()

    bench.send(mock.run(rig, "touch denied.txt"))
    assert "touch denied.txt" in (await bench.answer("no")).text
    await bench.idle()

    bench.send(mock.run(rig, "touch explained.txt"))
    await bench.answer("no", "1 reason: use make instead")
    await bench.until(lambda: "1 reason: use make instead" in bench.sent(mock.API))
    await bench.idle()
    assert not (repo / "denied.txt").exists() and not (repo / "explained.txt").exists()
    calls = [entry.text for entry in bench.agent.feed.entries if entry.tool is Tool.RUN]
    assert any("touch approved.txt" in call for call in calls)


async def test_at_edit_a_file_is_written_unasked(bench, rig, mock, repo):
    await bench.start(autonomy=Autonomy.EDIT, prompt=mock.write(rig, "notes.md", "Ship it"))
    await bench.turn()
    assert (repo / "notes.md").read_text().strip() == "Ship it"
    assert bench.agent.view().autonomy is Autonomy.EDIT
    await bench.until(lambda: any("+Ship it" in entry.diff for entry in bench.agent.feed.entries))


async def test_at_full_a_command_runs_unasked(bench, rig, mock, repo):
    await bench.start(autonomy=Autonomy.FULL, prompt=mock.run(rig, "touch free.txt"))
    await bench.turn()
    assert (repo / "free.txt").exists()
    assert bench.agent.view().autonomy is Autonomy.FULL


async def test_at_plan_nothing_is_written_unasked(bench, rig, mock, repo):
    await bench.start(autonomy=Autonomy.PLAN, prompt=mock.write(rig, "notes.md", "Ship it"))
    await bench.until(lambda: bench.agent.is_in(State.PERMISSION) or bench.agent.is_in(State.IDLE))
    assert rig.requests(mock.API)
    assert not (repo / "notes.md").exists()
    assert bench.agent.view().autonomy is Autonomy.PLAN


async def test_an_interrupted_agent_takes_the_next_prompt(bench, rig, mock):
    await bench.start(prompt=mock.slow(rig))
    await bench.until(lambda: bench.agent.state is State.WORKING and rig.requests(mock.API))
    await bench.agent.command("interrupt")
    await bench.idle()
    assert await bench.turn(mock.reply(rig, "Still here.")) == "Still here."


async def test_a_conversation_is_resumed_and_forked_and_each_call_counts_once(bench, rig, mock, name, repo):
    first = mock.reply(rig, "The word is quince.")
    await bench.start(prompt=first)
    assert await bench.turn() == "The word is quince."
    await bench.until(lambda: totals(bench.agent.calls, mock.USAGE) == mock.USAGE)
    assert (said(bench, "user"), said(bench, "assistant")) == ([first], ["The word is quince."])
    assert bench.agent.feed.context.used_tokens >= mock.USAGE["input_tokens"]
    session, usage = bench.agent.session.id, dict(bench.agent.calls)
    provider = registry.get(name)
    assert [
        each.id for each in provider.transcript.list_conversations(Install(provider.program, os.environ), repo)
    ] == [session]

    await bench.restart()
    assert await bench.turn(mock.reply(rig, "Resumed.")) == "Resumed."
    assert bench.agent.session.id == session
    assert "The word is quince." in bench.sent(mock.API)
    await bench.until(lambda: said(bench, "assistant") == ["The word is quince.", "Resumed."])
    await bench.until(lambda: len(bench.agent.calls) > len(usage))
    usage |= bench.agent.calls

    await bench.start("b", resume=session, fork=True)
    if name == "claude":
        # It writes the copy only at the first prompt.
        await bench.idle()
        await bench.restart()
    assert await bench.turn(mock.reply(rig, "Forked.")) == "Forked."
    assert bench.agent.session.id not in ("", session)
    assert "Resumed." in bench.sent(mock.API)
    thrice = {key: 3 * count for key, count in mock.USAGE.items()}
    await bench.until(lambda: totals(usage | bench.agent.calls, mock.USAGE) == thrice)


async def test_windows_equal_what_the_api_sent(bench, rig, mock, monkeypatch):
    if hasattr(mock, "prepare"):
        mock.prepare(rig, monkeypatch)
    await bench.start(prompt=mock.quota(rig, 42, 17))
    windows = bench.agent.feed.windows
    await bench.until(lambda: len(windows) == 2)
    assert {window.kind: window.remaining_pct for window in windows.values()} == {"five_hour": 58, "weekly": 83}
    assert all(window.resets_at > window.read_at > 0 for window in windows.values())
