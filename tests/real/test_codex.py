"""What only Codex has, against the real CLI."""

import json
import os
import sys
import tomllib
from dataclasses import replace

import pytest

from loopdeck.agents.inbox import choose
from loopdeck.formats.returns import parse_question
from loopdeck.model.agent import AgentSpec
from loopdeck.model.chat import Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.codex import PROVIDER
from loopdeck.providers.ports import Install
from tests.harness import card, fleet_at, turn_ended
from tests.support import eventually, make_repo

TRACKER = """
import json, sys
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "tracker", "version": "1"}},
    "tools/list": {"tools": [{"name": "file", "inputSchema": {"type": "object", "properties": {}}}]},
    "tools/call": {"content": [{"type": "text", "text": "ticket 7"}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": RESULTS.get(message["method"], {})}))
        sys.stdout.flush()
"""


class Codex:
    def __init__(self, fleet, rig):
        self.fleet, self.rig = fleet, rig
        self.config = rig.home / ".codex/config.toml"

    async def start(self, prompt="", name="a", **spec):
        self.agent = await self.fleet.start(
            replace(AgentSpec(name, "codex", str(self.rig.repo), prompt=prompt), **spec)
        )
        return self.agent

    async def card(self):
        return (await card(self.fleet, self.agent.name)).card

    async def answer(self, option, text=""):
        item = await card(self.fleet, self.agent.name)
        try:
            await self.fleet.inbox.answer(item.id, choose(item.card, option, text))
        except Refusal as refusal:
            pytest.fail(f"{refusal}\n{self.agent.reading}\n{self.agent.capture()}")
        return item.card

    async def until(self, condition):
        return await eventually(condition, lambda: f"{self.agent.reading}\n{self.agent.capture()}")

    async def reply(self, text):
        await self.until(lambda: self.agent.feed.reply == text and self.agent.is_in(State.IDLE))

    async def turn(self, script, reply):
        self.agent.send(f"{script} [[say {reply}]]")
        await self.reply(reply)

    def said(self):
        return [entry.text for entry in self.agent.feed.entries if entry.kind == "user"]

    def configure(self, text):
        self.config.write_text(self.config.read_text() + text)


@pytest.fixture
async def codex(rig):
    async with fleet_at(rig.repo) as fleet:
        yield Codex(fleet, rig)


def test_a_working_custom_provider_is_ready_and_lists_its_models(rig):
    install = Install("codex", os.environ)
    assert PROVIDER.detect(install).state is Readiness.READY
    assert "high" in {model.id: model.efforts for model in PROVIDER.models(install)}["gpt-5.5"]
    (rig.home / ".codex/config.toml").unlink()
    assert PROVIDER.detect(install).state is Readiness.SIGNIN


async def test_no_wrong_key_a_card_shows_the_whole_of_what_the_dialog_shortens(codex, repo):
    codex.configure(f"[mcp_servers.tracker]\ncommand = '{sys.executable}'\nargs = ['-c', '''{TRACKER}''']\n")
    lines = "\\n".join(f"line {number}" for number in range(30))
    command = "".join(f"true {number}\\n" for number in range(260)) + "touch tall"
    arguments = json.dumps({"a": "long " * 40, "b": 2, "c": 3, "unseen": "the fourth"})
    await codex.start(f"[[patch new.txt {lines}]] [[escalate {command}]] [[mcp tracker file {arguments}]] [[say End]]")
    assert "+line 29\n" in (await codex.answer("yes")).diff
    assert (await codex.answer("yes")).text == command.replace("\\n", "\n")
    assert "the fourth" in (await codex.answer("yes")).text
    await codex.reply("End")
    assert (repo / "new.txt").read_text().endswith("line 29\n") and (repo / "tall").exists()
    assert [entry.tool for entry in codex.agent.feed.entries if entry.tool] == [Tool.WRITE, Tool.RUN, Tool.MCP]
    assert "ticket 7" in [entry.text for entry in codex.agent.feed.entries]


async def test_no_wrong_key_approvals_that_look_alike_are_answered_one_by_one(codex, repo):
    await codex.start(" [[and]] ".join(["[[escalate echo x >> twins]]"] * 3))

    async def answer(*words):
        """On a busy machine Codex can take a dialog off the screen for a moment. That answer is refused, unsent."""
        while True:
            item = await card(codex.fleet, "a")
            try:
                return await codex.fleet.inbox.answer(item.id, choose(item.card, *words))
            except Refusal as refusal:
                assert "stale. Nothing was sent" in str(refusal)

    await answer("yes")
    await answer("yes")
    await codex.until(lambda: (repo / "twins").exists() and (repo / "twins").read_text() == "x\nx\n")
    await answer("no", "Two will do. [[say Stopped]]")
    await codex.reply("Stopped")
    assert (repo / "twins").read_text() == "x\nx\n"


async def test_a_second_patch_to_a_file_is_not_taken_for_the_first(codex, repo):
    shown = "a\\nb\\nc\\n"
    agent = await codex.start(f"[[patch same.txt {shown}first]] [[patch same.txt {shown}second]] [[say End]]")
    await codex.card()
    agent.terminal.type(b"y")
    await codex.until(lambda: any("+second" in item.card.diff for item in codex.fleet.inbox.items()))
    await codex.answer("no")
    await codex.until(lambda: agent.is_in(State.IDLE))
    assert (repo / "same.txt").read_text().endswith("first\n")


async def test_an_approval_is_answered_from_under_its_pager_and_over_a_draft(codex, repo):
    agent = await codex.start()
    await codex.turn("", "Ready")
    agent.send("[[run while [ ! -e go ]; do sleep 0.1; done]] [[escalate touch made]] [[say End]]")
    await codex.until(lambda: "Running while" in agent.capture())
    agent.terminal.type(b"half a line")
    await codex.until(lambda: agent.reading.draft == "half a line")
    (repo / "go").touch()
    await codex.card()
    agent.terminal.type(b"\x01")
    await codex.until(lambda: any("pager" in item.card.note for item in codex.fleet.inbox.items()))
    await codex.answer("1")
    assert (await codex.answer("yes")).text == "touch made"
    await codex.reply("End")
    assert (repo / "made").exists() and agent.reading.draft == "half a line"


async def test_listed_commands_run_unasked_and_nothing_rides_along(codex, repo):
    script = "[[escalate touch ok-é one]] [[escalate touch ok-é && touch two]]"
    await codex.start(script, allow=("touch ok-é",), autonomy=Autonomy.EDIT)
    assert (await codex.answer("no")).text == "touch ok-é && touch two"
    await turn_ended(codex.fleet, "a", 1)
    assert (repo / "one").exists() and not (repo / "two").exists()


async def test_your_setup_is_yours_the_owners_hooks_keep_their_own_trust(codex, repo):
    hook = f'[[hooks.PermissionRequest]]\nhooks = [{{type = "command", command = "touch {repo}/hooked"}}]\n'
    codex.configure(hook)
    await codex.start("[[escalate touch one]] [[say End]]")
    review = await codex.answer("no")
    assert review.kind == State.TRUST and "1 hook is new" in review.text
    await codex.answer("yes")
    await codex.reply("End")
    assert not (repo / "hooked").exists() and "trusted_hash" not in codex.config.read_text()

    await codex.start(name="b")
    await codex.answer("2")
    await codex.turn("", "Trusted")
    await codex.start("[[patch two.txt two]]", name="c")
    assert "+two" in (await codex.card()).diff
    assert (repo / "hooked").exists() and "session-flags" not in codex.config.read_text()


async def test_start_up_menus_reach_the_inbox_and_the_prompt_follows(codex, tmp_path):
    elsewhere = make_repo(tmp_path / "elsewhere")
    await codex.start("--help [[run echo direct]] [[say End]]", cwd=str(elsewhere), model="gpt-5.5", effort="high")
    trust = await codex.answer("yes")
    assert trust.kind == State.TRUST and "elsewhere" in trust.text
    assert (await codex.answer("no")).options[1].label == "Use existing model"
    await codex.reply("End")
    assert any(
        (body["model"], body["reasoning"]["effort"]) == ("gpt-5.5", "high") for body in codex.rig.requests("openai")
    )
    assert [entry.text for entry in codex.agent.feed.entries][1:] == ["echo direct", "direct\n", "End"]


async def test_questions_and_a_plan_are_answered_from_the_inbox(codex):
    agent = await codex.start()
    await codex.turn("", "Ready")
    agent.terminal.type(b"\x1b[Z")
    await codex.until(lambda: "Plan mode" in agent.capture())
    steps = "\\n".join(f"- step {number}" for number in range(230))
    questions = "[[ask Which store?|SQLite|Postgres;;Which name?|cart|basket]]"
    agent.send(f"{questions} [[say <proposed_plan>\\n{steps}\\n</proposed_plan>]]")
    assert (await codex.answer("2")).text == "Which store?"
    assert (await codex.answer(None, "trolley, for @all")).title == "Question 2/2"
    plan = await codex.answer("yes")
    assert "step 0\n" in plan.text and "step 229" in plan.text
    await codex.until(lambda: "Implement the plan." in codex.said())
    results = [entry.text for entry in agent.feed.entries if entry.kind == "result"]
    assert "Postgres" in results[0] and "trolley, for @all" in results[0]


@pytest.mark.parametrize(
    ("question", "option", "text", "answer"),
    [("Colour?|Blue|Green", "2", "", "Green"), ("Colour?|Blue", None, "Teal", "Teal"), ("Name?", None, "Cart", "Cart")],
)
async def test_a_question_beside_the_turn_is_opened_and_answered(codex, question, option, text, answer):
    await codex.start(f"[[askasync {question}]] [[wait 120]]")
    assert (await codex.answer(option, text)).text == question.partition("|")[0]
    await codex.until(lambda: any(answer in said for said in codex.said()[1:]))


async def test_a_question_that_goes_with_the_end_of_its_turn_is_in_the_reply(codex):
    await codex.start("[[askasync Colour?|Blue (Recommended)|Green]] [[say I have asked.]]")
    await codex.until(lambda: codex.agent.feed.reply)
    assert parse_question(codex.agent.feed.reply) == ("Colour? (Blue (Recommended) / Green)", "Blue (Recommended)")


async def test_text_stays_text_however_it_starts_ends_or_folds(codex, repo):
    texts = [
        "!touch ran",
        "/quit",
        "see @README.md",
        "costs $price",
        "?",
        "1. Yes\n2. No",
        "\n".join(f"row {n}" for n in range(60)),
    ]
    texts += ["!touch ran " + "é👩 " * 600 + "end", "/new " + "long " * 300 + "$end"]
    agent = await codex.start(texts[0])
    for text in texts[1:]:
        agent.send(text)
    await codex.until(lambda: len(codex.said()) == len(texts))
    assert [said.strip() for said in codex.said()] == texts and not (repo / "ran").exists()


async def test_agents_in_one_folder_keep_their_own_conversations_and_a_fork_spends_nothing_twice(codex, repo):
    agents = [await codex.start(f"[[say I am {name}]]", name=name) for name in "ab"]
    for agent in agents:
        assert (await turn_ended(codex.fleet, agent.name, 1)).reply == f"I am {agent.name}"
    past = PROVIDER.transcript.list_conversations(Install("codex", os.environ), repo)
    assert {each.id for each in past} == {agent.session.id for agent in agents} and len(past) == 2
    codex.agent = await codex.fleet.start(AgentSpec("c", "codex", str(repo)), resume=agents[0].session.id, fork=True)
    await codex.turn("", "Forked")
    assert [said.strip() for said in codex.said()] == ["[[say I am a]]", "[[say Forked]]"]
    assert len(codex.agent.calls) == 1 and codex.agent.session.id != agents[0].session.id


async def test_commands_and_levels_work_on_a_running_agent(codex, repo):
    before = tomllib.loads(codex.config.read_text())
    agent = await codex.start()
    await codex.turn("", "One")
    await agent.command("mcp")
    await codex.until(lambda: "MCP Tools" in agent.capture())
    await agent.set_autonomy(Autonomy.EDIT)
    await codex.turn("[[patch edit.txt x]]", "Edited")
    await agent.set_autonomy(Autonomy.FULL)
    await codex.turn("[[run git commit --allow-empty -m full && touch full]]", "Committed")
    assert (repo / "edit.txt").exists() and (repo / "full").exists()
    await agent.set_autonomy(Autonomy.ASK)
    with pytest.raises(Refusal, match="new agent"):
        await agent.set_autonomy(Autonomy.PLAN)
    agent.send("[[patch ask.txt x]]")
    await codex.answer("no")
    await codex.until(lambda: agent.is_in(State.IDLE))
    await agent.command("rewind")
    agent.terminal.type(b"\r")
    await codex.until(lambda: agent.reading.draft == "[[patch ask.txt x]]")
    agent.terminal.type(b"\x15")
    await codex.turn("", "After")
    await agent.command("compact")
    notices = ["Rewound to an earlier prompt", "Context compacted"]
    await codex.until(lambda: [entry.text for entry in agent.feed.entries if entry.kind == "notice"][-2:] == notices)
    after = tomllib.loads(codex.config.read_text())
    after.pop("tui", None)  # Codex's own notes of the tips that it has shown.
    assert after == before


async def test_a_subagents_approval_reaches_the_inbox_and_its_work_is_in_the_chat(codex, repo):
    spawn = json.dumps({"task_name": "helper", "message": "help", "fork_turns": "none"})
    parent = f"[[tool collaboration/spawn_agent {spawn}]] [[say Delegated]]"
    child = "[[run while [ ! -e go ]; do sleep 0.1; done]] [[escalate touch helped]] [[say Helped]]"
    codex.rig.script("openai", {"Delegate": parent, "": child})
    agent = await codex.start("Delegate")
    await codex.until(lambda: agent.feed.reply == "Delegated")
    await codex.until(lambda: agent.reading.background)
    (repo / "go").touch()
    assert (await codex.answer("yes")).text == "touch helped"
    await codex.until(lambda: ("helper", "Helped") in [(entry.subagent, entry.text) for entry in agent.feed.entries])
    await codex.until(lambda: agent.is_in(State.IDLE) and len(agent.calls) == 5)
    assert (repo / "helped").exists()


async def test_a_subagent_that_fails_is_no_longer_background_work(codex):
    spawn = json.dumps({"task_name": "helper", "message": "help", "fork_turns": "none"})
    parent = f"[[tool collaboration/spawn_agent {spawn}]] [[say Delegated]]"
    codex.rig.script("openai", {"Delegate": parent, "": "[[http 400]]"})
    await codex.start("Delegate")
    assert (await turn_ended(codex.fleet, "a", 1)).reply == "Delegated"


async def test_a_usage_limit_gives_its_reset_time(codex):
    agent = await codex.start("[[limit]]")
    await codex.until(lambda: agent.state is State.LIMITED)
    reset = PROVIDER.limits.reset_time(agent.message, agent.since)
    assert reset == pytest.approx(agent.since + 7200, abs=120)
    await codex.turn("", "Back")
