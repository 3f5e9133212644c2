"""The files of docs/examples on the real CLIs: `make test-examples`. They are too slow for CI."""

import json
import os
import tomllib

import pytest
import tomlkit

from loopdeck.model.agent import AgentSpec
from loopdeck.model.states import Autonomy, State
from loopdeck.sandbox.availability import probe
from tests.harness import deck_at, turn_ended
from tests.reference import DOCS
from tests.rig import example_clis, with_agents
from tests.rig.mock_gemini import MockGemini
from tests.runner.loops import add_task, configure, landed, run_through, write_charter
from tests.support import eventually, git

pytestmark = pytest.mark.timeout(600)


class Example:
    """One example's settings as they are shipped, but for the address of the model."""

    def __init__(self, name, home, monkeypatch, url, script):
        self.name, self.script = name, script
        monkeypatch.setenv("PATH", f"{example_clis.PROGRAMS}:{os.environ['PATH']}")
        settings = tomllib.loads((DOCS / f"examples/{name}.toml").read_text())
        settings["providers"][name]["turn"]["hosts"] = [url]
        configure(home, tomlkit.dumps(settings))


@pytest.fixture
def gemini(rig, home, monkeypatch):
    api = MockGemini()
    monkeypatch.setenv("GEMINI_API_KEY", with_agents.KEY)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", api.url)
    own = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(own))
    example = Example("gemini", home, monkeypatch, api.url, api.scripts.update)
    example.writes = lambda name, text: f"[[run echo {text} > {name}]][[say Written.]]"
    example.dialog = State.PERMISSION
    example.failures = {
        State.SIGNIN: "[[http 400 API key not valid. Please pass a valid API key.]]",
        State.LIMITED: "[[http 429 You exceeded your current quota.]]",
    }
    yield example
    api.shutdown()
    api.server_close()


@pytest.fixture
def aider(rig, home, monkeypatch):
    url = os.environ["COPILOT_PROVIDER_BASE_URL"]
    own = {"OPENAI_API_KEY": with_agents.KEY, "OPENAI_API_BASE": url, "AIDER_MODEL": "gpt-4o"}
    own |= {"AIDER_ANALYTICS": "false", "AIDER_CHECK_UPDATE": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    example = Example("aider", home, monkeypatch, url, lambda scripts: rig.script("openai", scripts))
    block = "[[say {}\\n```\\n<<<<<<< SEARCH\\n=======\\n{}\\n>>>>>>> REPLACE\\n```\\nWritten.]]"
    example.writes = block.format
    example.dialog = State.QUESTION
    example.failures = {State.SIGNIN: "[[http 401]]", State.ERROR: "[[http 400]]"}
    return example


@pytest.fixture(params=["gemini", "aider"])
def example(request):
    return request.getfixturevalue(request.param)


async def test_in_a_pane_it_takes_messages_and_its_dialog_is_left_to_the_owner(example, repo):
    example.script({"#one": "[[wait 3]]" + example.writes("made.txt", "made"), "#two": "[[say The second reply.]]"})
    async with deck_at(repo) as deck:
        fleet = deck._services.fleet
        await deck.agents.new("a", provider=example.name)
        agent = fleet.get("a")

        async def until(condition):
            await eventually(condition, lambda: f"{agent.reading}\n{deck.inbox()}\n{agent.capture()}", 120)

        deck.agents.send("a", "/quit is no command here.\nPlease do #one")
        if example.name == "gemini":
            await until(lambda: agent.state is State.TRUST)
            assert agent.outbox.waiting
            agent.terminal.type(b"\r")
        await until(lambda: agent.state is example.dialog and fleet.inbox.find("dialog:a"))
        assert not fleet.inbox.find("dialog:a").card.options
        deck.agents.send("a", "A line of a long message.\n" * 12 + "A long line. " * 20 + "Now #two")
        assert not os.path.exists(f"{agent.record.spec.cwd}/made.txt")
        agent.terminal.type(b"\r")
        await until(lambda: "The second reply." in agent.capture() and agent.is_in(State.IDLE))
        assert agent.view().unread
        assert not deck.inbox()
        assert git(agent.record.spec.cwd, "status", "--porcelain")[3:] == "made.txt"


async def test_it_works_a_sandboxed_lane_and_is_told_when_the_check_fails(example, repo):
    assert probe(os.environ).tool
    example.script({"The new message": example.writes("f1", "second"), "#begin": example.writes("half", "first")})
    add_task(repo, 1, "Make both. $(touch injected) #begin", "test -f half && test -f f1")
    write_charter(repo, provider=example.name, routes=example.name, sandbox="yes")
    story = await run_through(repo)
    assert landed(repo) == ["T-1"], story
    changed = git(repo, "show", "--name-only", "--format=", "main").split("\n")
    assert [name for name in changed if not name.startswith("backlog/")] == ["f1", "half"]


async def test_its_failures_are_told_apart(example, repo):
    async with deck_at(repo) as deck:
        for state, script in example.failures.items():
            example.script({"#fail": script})
            spec = AgentSpec(state, example.name, str(repo), Autonomy.FULL, prompt="Do #fail", owner="a-loop")
            agent = await deck._services.fleet.start(spec)
            await eventually(lambda: agent.state not in (State.STARTING, State.WORKING), agent.capture, 200)  # noqa: B023
            assert agent.state is state, agent.capture()


async def test_aider_s_read_only_turn_writes_nothing(aider, repo):
    aider.script({"#try": aider.writes("made.txt", "made")})
    async with deck_at(repo) as deck:
        fleet = deck._services.fleet
        fleet.events = []
        fleet.subscribe(fleet.events.append)
        await fleet.start(AgentSpec("r", "aider", str(repo), Autonomy.PLAN, prompt="Do #try", owner="a-loop"))
        assert "Written." in (await turn_ended(fleet, "r", 1)).reply
    assert git(repo, "status", "--porcelain") == ""
