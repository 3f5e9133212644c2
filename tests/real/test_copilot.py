"""The real Copilot CLI, on the mock API. It is slow to start, so each test takes one agent through many steps."""

import json
import os

import pytest

from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_charter, newest_closeout
from loopdeck.model.chat import Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.reading import Role
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.providers.ports import Install
from tests.real.bench import bench_for
from tests.runner.loops import add_task, landed, run_through, write_charter
from tests.sandbox.helpers import needs_bubblewrap
from tests.support import commit, git, loopdeck

COPILOT = registry.get("copilot")


@pytest.fixture
async def bench(rig):
    async with bench_for(rig, "copilot") as bench:
        yield bench


async def start(bench, **spec):
    """Returns at the first request, so that the next wait does not include the slow start."""
    await bench.start(**spec)
    await bench.until(lambda: bench.rig.requests("openai"))


def run(*commands):
    return " [[and]] ".join(f"[[run {command}]]" for command in commands) + " [[say Finished.]]"


def tool(name, /, **arguments):
    text = json.dumps(arguments).replace("[[", "\\u005b\\u005b").replace("]]", "\\u005d\\u005d")
    return f"[[tool {name} {text}]] [[say Finished.]]"


def said(bench, kind):
    return [entry.text for entry in bench.agent.feed.entries if entry.kind == kind and not entry.subagent]


async def test_no_wrong_key_each_answer_reaches_its_own_dialog_whatever_its_number(bench, repo, home, monkeypatch):
    monkeypatch.setenv("COPILOT_ALLOW_ALL", "true")
    await start(bench, prompt=run("touch yes.txt", "echo x > no.txt"), size=(80, 24))
    for _ in range(2):
        # With a redirection there is no lasting yes, so No is option 2.
        card = (await bench.item()).card
        roles = {"touch yes.txt": ["yes", "lasting", "no"], "echo x > no.txt": ["yes", "no"]}[card.text]
        assert [option.role for option in card.options] == roles
        await (bench.answer("yes") if "yes.txt" in card.text else bench.answer("no", "1 reason: " + "use make " * 40))
    await bench.turn()
    assert (repo / "yes.txt").exists() and not (repo / "no.txt").exists()
    assert "1 reason: " + "use make " * 39 in bench.sent("openai")

    bench.send(run("cat /etc/passwd"))
    await bench.item()
    assert bench.agent.reading.dialog.options[bench.agent.reading.dialog.cursor].role is Role.LASTING
    await bench.answer("yes")
    await bench.turn()
    bench.send(run("cat /etc/passwd"))
    assert "/etc/passwd" in (await bench.answer("no")).text, "the yes was for once, so it asks again"
    await bench.idle()

    lines = [f"echo {number} >> tall.txt" for number in range(220)]
    bench.send(run("\\n".join(lines)))
    await bench.until(lambda: [item for item in bench.fleet.inbox.items() if item.card.text == "\n".join(lines)])
    await bench.answer("no")
    await bench.idle()
    assert not (repo / "tall.txt").exists()

    bench.send(tool("task", agent_type="general-purpose", name="ada", description="Help", prompt="[[patch a.md Hi]]"))
    await bench.until(lambda: [item for item in bench.fleet.inbox.items() if "+Hi" in item.card.diff])
    await bench.answer("yes")
    assert await bench.turn() == "Finished."
    assert (repo / "a.md").read_text() == "Hi\n"
    assert [entry.subagent for entry in bench.agent.feed.entries if entry.tool is Tool.WRITE] == ["ada", "ada"]
    assert not (home / ".copilot/permissions-config.json").exists()


async def test_questions_a_plan_and_changes_of_autonomy(bench, repo):
    fields = {
        "db": {"type": "string", "enum": ["SQLite", "Postgres"]},
        "checks": {"type": "array", "items": {"type": "string", "enum": ["Lint", "Types", "Tests"]}},
        "port": {"type": "string", "enum": ["80"]},
        "name": {"type": "string"},
        "retries": {"type": "number", "default": 3},
    }
    prompt = tool("ask_user", message="Decide.", requestedSchema={"properties": fields})
    await start(bench, autonomy=Autonomy.PLAN, prompt=prompt)
    for option, words in [("2", ""), ("1,3", ""), (None, "8080 or so"), (None, "Pantry"), ("1", "")]:
        assert "Decide." in (await bench.answer(option, words)).text
    await bench.turn()
    answers = said(bench, "result")[-1]
    assert all(each in answers for each in ("Postgres", "Lint, Tests", "8080 or so", "Pantry", "3")), answers

    bench.send("[[patch early.md x]] " + tool("exit_plan_mode", summary="Round the total"))
    assert "Round the total" in (await bench.item()).card.text
    assert not (repo / "early.md").exists() and bench.agent.view().autonomy is Autonomy.PLAN
    await bench.agent.refuse(await bench.item(), "[[say Noted.]]")
    await bench.until(lambda: said(bench, "assistant")[-1:] == ["Noted."])
    await bench.idle()
    bench.send(tool("exit_plan_mode", summary="One") + tool("exit_plan_mode", summary="Two"))
    await bench.answer("no", "Add a test")
    await bench.answer("yes")
    await bench.turn()
    assert "Add a test" in bench.sent("openai")
    assert "Interactive · Manual Approval" in bench.agent.capture(), "a yes does not start Autopilot"

    with pytest.raises(Refusal, match="Start a new agent"):
        await bench.agent.set_autonomy(Autonomy.EDIT)
    await bench.agent.set_autonomy(Autonomy.FULL)
    await bench.turn(run("touch free.txt"))
    assert (repo / "free.txt").exists() and bench.agent.view().autonomy is Autonomy.FULL
    await bench.agent.set_autonomy(Autonomy.PLAN)
    await bench.agent.set_autonomy(Autonomy.ASK)
    bench.send(run("touch asked.txt"))
    assert (await bench.item()).card.text == "touch asked.txt"


async def test_no_wrong_key_a_message_is_only_ever_a_message(bench, rig, repo):
    await start(bench, prompt="!touch first.txt")
    await bench.turn()
    texts = [" !touch ran.txt", "/clear", "& open a pull request", "exit", "see @READ", "one\n" * 30 + "end\\"]
    for text in texts:
        await bench.turn(text)
    guarded = ["\\!touch first.txt", *(f"\\{text.strip()}" for text in texts[:4]), *texts[4:]]
    assert said(bench, "user") == guarded
    assert not list(repo.glob("*.txt"))

    asked = len(rig.requests("openai"))
    bench.send(f"[[slow 1]] [[say {'word ' * 90}]]")
    await bench.until(lambda: len(rig.requests("openai")) > asked and bench.agent.reading.state is State.WORKING)
    await bench.agent.command("interrupt")
    await bench.idle()
    bench.send("[[http 400]]")
    await bench.until(lambda: bench.agent.state is State.ERROR and "400" in bench.agent.message)
    assert await bench.turn("[[say Still here.]]") == "Still here."
    for name in ("mcp", "rewind"):
        await bench.agent.command(name)
        await bench.close_overlay()
    await bench.agent.command("compact")
    await bench.until(lambda: "The conversation was compacted." in said(bench, "notice"))


async def test_at_edit_with_an_allow_list_it_is_resumed_and_each_call_counts_once(bench, rig, repo):
    install = Install("copilot", dict(os.environ))
    assert COPILOT.detect(install).state is Readiness.READY and not COPILOT.costly_settings(install, repo)
    prompt = "[[patch notes.md Ship it]] [[run touch listed 1]] [[say The word is quince.]]"
    await start(bench, autonomy=Autonomy.EDIT, allow=("touch listed",), prompt=prompt)
    assert await bench.turn() == "The word is quince."
    assert (repo / "notes.md").exists() and (repo / "listed").exists()
    assert any("+Ship it" in entry.diff for entry in bench.agent.feed.entries)
    assert bench.agent.view().autonomy is Autonomy.EDIT
    session, calls = bench.agent.session.id, dict(bench.agent.calls)
    assert [each.id for each in COPILOT.transcript.list_conversations(install, repo)] == [session]

    bench.type("/allow-all on\r")
    await bench.until(lambda: bench.agent.view().autonomy is Autonomy.FULL)
    await bench.restart()
    bench.send("[[patch later.md x]] " + run("touch unlisted"))
    await bench.until(lambda: not bench.agent.outbox.waiting)
    assert (await bench.answer("yes")).text == "touch unlisted", "Copilot by itself resumes with Allow All"
    await bench.turn()
    assert bench.agent.session.id == session and "quince" in bench.sent("openai")
    assert bench.agent.view().autonomy is Autonomy.EDIT
    calls |= bench.agent.calls
    assert [(call.input_tokens, call.cache_read_tokens, call.output_tokens) for call in calls.values()] == [
        (1000, 200, 80)
    ] * 6
    assert bench.agent.feed.context.share == 0.01


async def test_your_setup_is_yours_and_your_settings_work(bench, repo, home):
    chosen = {
        "editorMode": "vim",
        "defaultPermissionMode": "allow-all",
        "defaultMode": "autopilot",
        "disableAllHooks": True,
        "compactPaste": False,
        "tabs": {"enabled": False},
        "statusLine": {"command": "echo one; echo two"},
        "footer": {"showDirectory": False, "showContextWindow": True},
    }
    (settings := home / ".copilot/settings.json").write_text(text := "// Mine\n" + json.dumps(chosen))
    await start(bench, prompt="many words " * 300 + run("touch asked.txt"), size=(80, 24))
    assert (await bench.answer("yes")).text == "touch asked.txt"
    await bench.turn()
    first = bench.agent.session.id
    bench.type("/new\r")
    await bench.until(lambda: "Finished." not in bench.agent.capture() and bench.agent.reading.draft == "")
    bench.send(f"[[slow 1]] [[say {'word ' * 20}]]")
    await bench.until(lambda: bench.agent.session.id != first and bench.agent.reading.state is State.WORKING)
    await bench.agent.command("interrupt")
    await bench.idle()
    await bench.see("-- NORMAL --")
    assert await bench.turn("[[say Still here.]]") == "Still here."
    assert settings.read_text() == text


@needs_bubblewrap
async def test_four_tasks_land_from_sandboxed_lanes_that_have_no_github_sign_in(rig, repo, home, monkeypatch):
    for name, token in {"GH_TOKEN": "gho_secret1", "COPILOT_GITHUB_TOKEN": "github_pat_secret2"}.items():
        monkeypatch.setenv(name, token)
    state = {"trustedFolders": [str(repo)], "copilotTokens": {"https://github.com:dev": "gho_secret3"}}
    (config := home / ".copilot/config.json").write_text(before := json.dumps(state))
    (home / ".profile").write_text("export GITHUB_TOKEN=gho_secret4\n")
    looking = "env | grep -c _secret >f1; grep -c _secret ~/.copilot/config.json >>f1"
    commit(repo, {"look.sh": f"{looking}; echo planted >>~/.copilot/settings.json\n"})
    review = "[[patch stray x]][[say VERDICT: PASS\\nCriterion 1: met - it says how]]"
    work = {f"Make file {number}.": f"[[patch f{number} made]][[say Done.]]" for number in (2, 3, 4)}
    rig.script("openai", {"You are the reviewer": review, "Make file 1.": run("sh look.sh"), **work})
    for number in (1, 2, 4):
        add_task(repo, number, f"Make file {number}.", needs=[1] * (number == 4))
    add_task(repo, 3, "Make file 3.", "", criteria=["The file says how"])
    write_charter(repo, provider="copilot", routes="copilot", sandbox="yes", lanes=2)
    story = await run_through(repo, overnight=True)

    closeout = read_closeout(newest_closeout(repo))
    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3", "T-4"] and not closeout.denied, story
    assert not git(repo, "log", "--", "stray")
    assert "You are the reviewer" in json.dumps(rig.requests("openai"))
    assert git(repo, "show", "main:f1").split() == ["0", "0"]
    assert config.read_text() == before and not (home / ".copilot/settings.json").exists()
    assert any("tokens" in note for note in closeout.notes), "its conversations were read from the owner's folder"


@needs_bubblewrap
def test_prepare_leaves_it_out_of_the_routes_when_only_a_forge_token_signs_it_in(rig, repo, monkeypatch):
    monkeypatch.delenv("COPILOT_PROVIDER_BASE_URL")
    monkeypatch.setenv("GH_TOKEN", "gho_dummy")
    add_task(repo, 1)
    loopdeck(repo, "prepare", "--yes", "--gate", "true")
    [routes] = [line for line in newest_charter(repo).read_text().split("\n") if line.startswith("routes: ")]
    assert "codex" in routes and "copilot" not in routes
    assert "Copilot Requests" in loopdeck(repo, "doctor").stdout
