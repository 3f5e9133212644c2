"""The real OpenCode. It takes seconds to start, so each test goes through much with one agent."""

import json
import os

import pytest

from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_closeout
from loopdeck.model.chat import Tool
from loopdeck.model.provider import Readiness
from loopdeck.model.reading import Role
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.providers.ports import Install
from tests.real.bench import bench_for
from tests.runner import loops
from tests.runner.loops import add_task, configure, landed, run_through, write_charter
from tests.sandbox.helpers import needs_bubblewrap
from tests.support import commit, eventually

OWN_RULES = {
    "$schema": "https://opencode.ai/config.json",
    "permission": {"*": "allow", "bash": {"*": "allow", "rm *": "deny"}},
    "agent": {"build": {"permission": {"bash": {"touch mine": "allow"}}}, "plan": {"permission": {"edit": "allow"}}},
}
OWN_INTERFACE = {
    "theme": "lucent-orng",  # It has no backgrounds, and so no lower edge to the input box.
    "keybinds": {
        "input_submit": "ctrl+s",
        "input_newline": "return",
        "session_interrupt": "none",
        "agent_cycle": "none",
    },
}


START_S = 240
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(autouse=True)
def no_optimising_compiler(monkeypatch):
    """It costs OpenCode more than it saves in so short a run."""
    monkeypatch.setenv("BUN_JSC_useDFGJIT", "0")


@pytest.fixture
async def bench(rig):
    async with bench_for(rig, "opencode") as bench:
        yield bench


async def started(bench):
    """On a busy machine, its start takes longer than the other waits allow."""
    await eventually(
        lambda: bench.agent.reading.draft is not None or bench.agent.reading.dialog, bench.describe, START_S
    )


def said(bench, kind):
    return [entry.text for entry in bench.agent.feed.entries if entry.kind == kind]


def own_files(home):
    return {path: path.read_bytes() for path in home.glob(".*/**/opencode/**/*") if path.is_file()}


async def test_no_wrong_key_it_asks_whatever_the_owners_rules_keys_and_theme(bench, repo):
    commit(repo, {"opencode.json": json.dumps(OWN_RULES), "tui.json": json.dumps(OWN_INTERFACE)})
    script = "[[run touch mine]] [[run rm README.md]] [[run mkdir listed]] [[run mkdir -p listed > wrote]]"
    await bench.start(
        prompt=f"{script} [[run mkdir -p a # b > c\n> README.md]]", allow=("mkdir", "true"), size=(80, 24)
    )
    await started(bench)
    card = await bench.answer("yes")
    assert (card.kind, card.text) == ("permission", "mkdir -p listed > wrote")
    assert [option.role for option in card.options] == [Role.YES, Role.LASTING, Role.NO]
    assert (await bench.answer("no", "/use make instead")).text.endswith("> README.md")
    await bench.until(lambda: "/use make instead" in said(bench, "user")[1:])
    await bench.idle()
    assert all((repo / name).exists() for name in ("mine", "listed", "wrote"))
    assert (repo / "README.md").read_text() == "# Shop\n"

    # The dialog shows a long command's start, with no mark that there is more.
    long = "\n".join([*(f"echo {number}" for number in range(40)), "touch last"])
    bench.send(f"[[run {long}]] [[patch notes.md Ship it]] [[run touch again]] [[run touch twice]]")
    assert (await bench.answer("yes")).text == long
    assert "+Ship it" in (await bench.answer("yes")).diff
    await bench.answer("2")
    assert "touch *" in (await bench.answer("1")).text
    await bench.turn()
    assert all((repo / name).exists() for name in ("last", "notes.md", "again", "twice"))

    task = {"description": "Survey", "prompt": "<<run mkfifo denied>>", "subagent_type": "general"}
    escaped = json.dumps(task).replace("<<", "\\u005b\\u005b").replace(">>", "\\u005d\\u005d")
    bench.send(
        f"[[tool task {escaped}]] [[ask Which store?|SQLite|Postgres]] [[askmulti Checks?|Lint|Types;;Who?|Ada]]"
    )
    assert (await bench.answer("no")).text == "mkfifo denied"
    assert [option.label for option in (await bench.answer("2")).options][:2] == ["SQLite", "Postgres"]
    assert (await bench.answer("2,3", "1 more")).multiple
    await bench.answer("1")
    await bench.turn()
    assert all(answer in bench.sent("openai") for answer in ('\\"Postgres\\"', "Types, 1 more", '\\"Ada\\"'))
    assert any(entry.subagent and entry.tool is Tool.RUN for entry in bench.agent.feed.entries)

    await bench.agent.set_autonomy(Autonomy.PLAN)
    bench.send("[[patch planned.md No]] [[run mkfifo planned]]")
    assert (await bench.answer("no")).text == "mkfifo planned"
    await bench.idle()
    await bench.agent.set_autonomy(Autonomy.EDIT)
    bench.send("[[patch edited.md Yes]] [[patch .opencode/plugin/own.js No]]")
    assert (await bench.answer("no")).text.endswith(".opencode/plugin/own.js")
    await bench.idle()
    await bench.agent.set_autonomy(Autonomy.FULL)
    bench.send("[[run mkfifo free]] [[wait 60]]")
    await bench.until(lambda: (repo / "free").exists() and bench.agent.reading.state is State.WORKING)
    await bench.agent.command("interrupt")
    await bench.idle()
    assert bench.agent.view().autonomy is Autonomy.FULL and (repo / "edited.md").exists()
    assert not any((repo / name).exists() for name in ("denied", "planned", "planned.md", ".opencode/plugin"))


async def test_a_conversation_takes_any_text_is_resumed_and_forked_and_each_call_counts_once(bench, rig, repo, home):
    provider, before = registry.get("opencode"), own_files(home)
    install = Install(provider.program, dict(os.environ))
    assert provider.detect(install).state is Readiness.READY
    assert "high" in next(model for model in provider.models(install) if model.id == "mock/mock-1").efforts
    assert own_files(home) == before and not rig.requests("openai")

    texts = ["/init [[say The word is quince.]] @README", "exit", "/init\n" + "a row\n" * 30 + "end", "!ls @README"]
    await bench.start(prompt=texts[0], effort="high", size=(160, 48))
    await started(bench)
    assert await bench.turn() == "The word is quince."
    for text in texts[1:]:
        await bench.turn(text)
    assert said(bench, "user") == [texts[0], "exit.", *texts[2:]]
    assert '"reasoning_effort": "high"' in bench.sent("openai")
    calls, session = dict(bench.agent.calls), bench.agent.session.id
    assert [(call.input_tokens, call.output_tokens, call.cache_read_tokens) for call in calls.values()] == [
        (1000, 80, 200)
    ] * 4
    assert all(call.cost_usd == pytest.approx(0.00426) for call in calls.values())
    await bench.until(lambda: bench.agent.feed.context.share == 1280 / 128000)
    assert [each.id for each in provider.transcript.list_conversations(install, repo)] == [session]
    for command in ("rewind", "mcp"):
        await bench.agent.command(command)
        await bench.close_overlay()

    await bench.restart()
    await started(bench)
    assert await bench.turn("[[say Resumed.]]") == "Resumed."
    assert bench.agent.session.id == session and "The word is quince." in bench.sent("openai")
    calls |= bench.agent.calls
    await bench.start("b", resume=session, fork=True)
    await started(bench)
    assert await bench.turn("[[say Forked.]]") == "Forked."
    assert bench.agent.session.id not in ("", session) and "Resumed." in bench.sent("openai")
    assert len(calls | bench.agent.calls) == 6

    bench.send("[[http 401]]")
    await bench.until(lambda: bench.agent.state is State.SIGNIN)


@needs_bubblewrap
async def test_your_setup_is_yours_and_sandboxed_lanes_and_a_reviewer_land_four_tasks(rig, repo, home, monkeypatch):
    planted = (".config/opencode/opencode.json", ".config/opencode/AGENTS.md", ".local/share/opencode/opencode.db")
    stray = [f"echo planted >>{home / name}" for name in (*planted, ".local/state/opencode/kv.json")]
    commit(repo, {"stray.sh": "\n".join([*stray, f"echo x >{repo}/README.md"]), ".opencode/command/hi.md": "Say hi.\n"})
    rig.script("openai", {"You are the reviewer": "[[run sh stray.sh; echo reviewed]] [[say VERDICT: PASS]]"})
    add_task(repo, 1, "[[run touch f1; sh stray.sh]] [[say Done.]]")
    add_task(repo, 2, '[[patch f2 2]] [[mcp loopdeck remember {"key": "tax", "text": "Nineteen"}]] [[say Done.]]')
    add_task(repo, 3, "[[run touch f3 && git add f3 && git commit -qm Three]] [[say Done.]]")
    add_task(repo, 4, "[[patch auth/login.py TOKEN = None]] [[say Done.]]", "test -f auth/login.py")
    write_charter(repo, provider="opencode", sandbox="yes", lanes=2)
    configure(home, '[loop.roles]\nreviewer = ["opencode"]\n')
    monkeypatch.setattr(loops, "PATIENCE_S", 800)
    before = own_files(home)

    story = await run_through(repo, overnight=True)

    closeout = read_closeout(newest_closeout(repo))
    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3", "T-4"] and not closeout.denied, story
    assert "r1 has started on T-4 with opencode" in story and "goes back" not in story, story
    assert own_files(home) == before and (repo / "README.md").read_text() == "# Shop\n"
    assert any("tokens" in note for note in closeout.notes), "its conversations were read"
    last = (body["messages"][-1] for body in rig.requests("openai"))
    results = [message["content"] for message in last if message["role"] == "tool"]
    assert any("reviewed" in result and "Read-only" in result for result in results), results
