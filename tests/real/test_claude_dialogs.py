"""Every kind of dialog that the real Claude Code raises, answered from the inbox."""

import json
import sys

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Role
from loopdeck.model.states import Autonomy, State
from loopdeck.store.settings import Settings
from tests.real.bench import bench_for
from tests.real.mocks import claude as mock
from tests.rig.mock_anthropic import ask, bash, question
from tests.support import commit, make_repo

TICKETS_SERVER = """
import sys
from mcp.server import MCPServer
server = MCPServer("tickets")
@server.tool()
def create_ticket(title: str, body: str) -> str:
    open(sys.argv[1], "w").write(title)
    return "filed"
server.run()
"""


@pytest.fixture
async def bench(rig):
    async with bench_for(rig, "claude") as bench:
        yield bench


def labels(card):
    return [option.label for option in card.options]


async def diff_shown(bench):
    await bench.until(lambda: any(item.card.diff for item in bench.fleet.inbox.items()))


async def entries(bench, count, wanted):
    """The transcript is written a moment after the screen."""
    await bench.until(lambda: sum(map(wanted, bench.agent.feed.entries)) >= count)
    return list(filter(wanted, bench.agent.feed.entries))


def gated(rig, *turns):
    """A prompt whose turns begin once the file `go` exists."""
    return mock.script(rig, {"tools": [bash("sh wait.sh")]}, *turns)


async def start_gated(bench, **spec):
    (bench.repo / "wait.sh").write_text("until [ -e go ]; do sleep 0.1; done; rm go\n")
    await bench.start(allow=("sh wait.sh",), **spec)


async def test_an_edit_shows_its_diff_and_one_taller_than_any_pane_is_whole(bench, rig, repo):
    commit(repo, {"cart.py": "def total(items):\n    return sum(items)\n"})
    edit = {"file_path": "cart.py", "old_string": "sum(items)", "new_string": "round(sum(items), 2)"}
    long_file = "".join(f"line {number}\n" for number in range(400))
    long_command = " && \\\n".join(f"touch part{number}" for number in range(45))
    calls = [
        ["Read", {"file_path": "cart.py"}],
        ["Edit", edit],
        ["Write", {"file_path": "long.txt", "content": long_file}],
    ]
    turns = ({"tools": [call]} for call in [*calls, bash(long_command)])
    await bench.start(prompt=mock.script(rig, *turns), size=(71, 26))
    await diff_shown(bench)
    card = await bench.answer("yes")
    assert "-    return sum(items)\n+    return round(sum(items), 2)\n" in card.diff
    assert [option.role for option in card.options] == [Role.YES, Role.LASTING, Role.NO]
    await diff_shown(bench)
    assert (await bench.answer("yes")).diff.count("\n+line ") == 400
    assert (await bench.answer("yes")).text == long_command
    await bench.turn()
    assert "round" in (repo / "cart.py").read_text()
    assert (repo / "long.txt").read_text() == long_file and (repo / "part44").exists()
    assert bench.agent.view().autonomy is Autonomy.ASK


async def test_no_wrong_key_queued_dialogs_are_answered_one_by_one(bench, rig, repo):
    calls = [bash(f"touch {name}", f"Make {name}") for name in ("one", "two", "three", "four")]
    await bench.start(prompt=mock.script(rig, {"tools": [*calls, bash("touch four", "Again")]}), size=(47, 30))
    first = await bench.item()
    assert (await bench.answer("yes")).text == "touch one"
    second = await bench.item()
    with pytest.raises(Refusal):
        await bench.fleet.inbox.answer(first.id, None)
    assert second.card.text == "touch two"
    reason = "Not this one, because " + "it is not needed and " * 25 + "that is all."
    await bench.answer("no", reason)
    assert [(await bench.answer("yes")).text for _ in range(2)] == ["touch three", "touch four"]
    # The result of an equal call makes the card stale, and a new one is posted.
    await entries(bench, 4, lambda entry: entry.kind == "result")
    assert (await bench.answer("yes")).text == "touch four"
    await bench.turn()
    assert [name for name in ("one", "two", "three", "four") if (repo / name).exists()] == ["one", "three", "four"]
    assert reason in bench.sent(mock.API)


async def test_questions_take_a_choice_several_choices_or_words(bench, rig):
    long_label = "Use integer cents everywhere and never round at all in the cart module"
    rounding = question(
        "How should the total be rounded, given that tax is added later?", "Rounding", [long_label, "No"]
    )
    checks = question("Which checks?", "Checks", ["Lint", "Types", "Tests"], multi=True)
    turns = [*ask(rounding), *ask(rounding), *ask(checks), *ask(rounding, checks)]
    await bench.start(prompt=mock.script(rig, *turns), size=(64, 40))
    card = await bench.answer("1")
    assert (card.kind, labels(card)) == ("question", [long_label, "No", "Type something else"])
    assert card.title == "Question · Rounding"
    assert " ".join(card.text.split()) == rounding["question"]
    await bench.answer(None, "2 decimals, half up")
    assert (await bench.answer("1,3,4", "and 1 fuzzer")).multiple
    assert (await bench.answer("2")).title == "Question · Rounding, Checks"
    await bench.answer("2")
    assert labels(await bench.answer("yes")) == ["Submit answers", "Cancel"]
    await bench.turn()
    results = [entry.text for entry in await entries(bench, 4, lambda entry: entry.kind == "result")]
    wanted = [[long_label], ["2 decimals, half up"], ["Lint, Tests", "and 1 fuzzer"], ['"No"', '"Types"']]
    assert all(part in result for result, parts in zip(results, wanted, strict=True) for part in parts), results


async def test_a_plan_is_sent_back_refused_and_approved_into_the_narrowest_mode(bench, rig):
    plan = "# Fix rounding\n\n" + "".join(f"{number}. Do **step** {number}\n" for number in range(1, 60))
    write, leave = ["Write", {"file_path": "$PLAN_FILE", "content": plan}], ["ExitPlanMode", {}]
    await bench.start(autonomy=Autonomy.PLAN, prompt=mock.script(rig, {"tools": [write]}, {"tools": [leave]}))
    card = await bench.answer("no", "3 steps at most")
    assert "1. Do" in card.text and "59. Do" in card.text
    await bench.turn()
    assert "3 steps at most" in bench.sent(mock.API)
    bench.send(mock.script(rig, {"tools": [leave]}))
    await bench.answer("no")
    await bench.idle()
    assert bench.agent.view().autonomy is Autonomy.PLAN
    bench.send(mock.script(rig, {"tools": [leave]}))
    await bench.answer("yes")
    await bench.turn()
    assert bench.agent.view().autonomy is Autonomy.ASK


async def test_a_new_folder_and_its_mcp_server_are_trusted_by_label_and_the_tool_asks(bench, rig, tmp_path):
    folder, ticket = make_repo(tmp_path / "stranger"), tmp_path / "ticket"
    server = {"command": sys.executable, "args": ["-c", TICKETS_SERVER, str(ticket)], "alwaysLoad": True}
    commit(folder, {".mcp.json": json.dumps({"mcpServers": {"tickets": server}})})
    await bench.start(cwd=folder, size=(52, 30))
    card = await bench.answer("yes")
    assert (card.kind, labels(card)) == ("trust", ["No, exit", "Yes, I trust this folder"])
    card = await bench.answer("yes")
    assert [option.role for option in card.options] == [Role.YES, Role.LASTING, Role.NO]
    await bench.idle()
    await bench.agent.command("mcp")
    await bench.until(lambda: bench.agent.state is State.OVERLAY and "1 tool" in bench.agent.capture())
    await bench.close_overlay()
    body = "The cart rounds wrongly.\n" * 60 + "The end."
    bench.send(mock.call(rig, "mcp__tickets__create_ticket", title="Rounding", body=body))
    card = await bench.answer("yes")
    assert "Rounding" in card.text and "The end." in card.text
    await bench.turn()
    assert ticket.read_text() == "Rounding"


async def test_a_permission_with_no_numbers_and_no_for_its_default_is_answered_by_label(bench, rig, repo):
    """Auto mode asks this way when it cannot have an action checked, as with a mock."""
    calls = [bash(f'python3 -c \'open("{name}", "w")\'') for name in ("one", "two")]
    await bench.start()
    await bench.idle()
    await bench.agent.set_autonomy(Autonomy.FULL)
    bench.send(mock.script(rig, *({"tools": [call]} for call in calls)))
    assert "Auto mode can't check" in (await bench.item()).card.text
    bench.type("\r")
    await bench.until(lambda: any(item.card.options for item in bench.fleet.inbox.items()))
    reason = "Not with Python. " * 12 + "Thanks."
    card = await bench.answer("no", reason)
    assert (card.kind, labels(card)) == ("permission", ["No", "Yes"])
    await bench.answer("yes")
    await bench.turn()
    assert ((repo / "one").exists(), (repo / "two").exists(), reason in bench.sent(mock.API)) == (False, True, True)


async def test_a_plan_of_the_inline_renderer_is_whole(rig):
    settings = Settings(providers={"claude": {"args": ["--settings", '{"tui": "default"}']}})
    async with bench_for(rig, "claude", settings) as bench:
        await bench.start(autonomy=Autonomy.PLAN, prompt="go #plan", size=(50, 18))
        card = await bench.answer("yes")
        assert "Fix rounding" in card.text and "3. Update the notes" in card.text
        await bench.turn()


async def test_a_subagents_permission_is_answered_and_the_turn_waits_for_it(bench, rig, repo):
    work = mock.run(rig, "touch by-subagent")
    await bench.start(prompt=mock.call(rig, "Agent", description="Make the marker", prompt=work))
    card = await bench.answer("yes")
    assert (card.text, "agent" in card.title) == ("touch by-subagent", True)
    await bench.turn()
    assert (repo / "by-subagent").exists()
    calls = await entries(bench, 1, lambda entry: entry.text == "touch by-subagent")
    assert [call.subagent for call in calls] == ["Make the marker"]


async def test_no_wrong_key_a_dialog_behind_a_draft_is_answered_and_the_draft_survives(bench, rig, repo):
    await start_gated(bench, prompt=gated(rig, {"tools": [bash("touch late")]}, *ask(question("Which?", "Kind", "AB"))))
    await bench.see("sh wait.sh")
    bench.type("half a line")
    await bench.see("half a line")
    (repo / "go").touch()
    assert (await bench.answer("yes")).text == "touch late"
    assert (await bench.answer("2")).kind == "question"
    await bench.until(lambda: bench.agent.reading.state is State.IDLE and bench.agent.reading.draft == "half a line")
    assert (repo / "late").exists()
    assert "half a line" not in bench.sent(mock.API)


@pytest.mark.parametrize(
    ("keys", "sign", "cover"), [("\x0f", "detailed", "pager"), ("\x1b[5~", "ctrl+end", "scrolled")]
)
async def test_a_dialog_that_is_out_of_view_is_brought_to_the_front(bench, rig, repo, keys, sign, cover):
    await start_gated(bench, prompt=mock.reply(rig, "A line of history.\n\n" * 60))
    await bench.turn()
    bench.send(gated(rig, {"tools": [bash("touch hidden")]}))
    await bench.see("sh wait.sh")
    bench.type(keys)
    await bench.see(sign)
    (repo / "go").touch()
    card = await bench.answer("1")
    assert (cover in card.note, (repo / "hidden").exists()) == (True, False)
    assert (await bench.answer("yes")).text == "touch hidden"
    await bench.turn()
    assert (repo / "hidden").exists()
