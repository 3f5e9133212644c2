"""The stand-in for agy in a real terminal, under the real agents layer."""

import pytest

from loopdeck.agents.inbox import choose
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State
from tests.harness import card, fleet_at, turn_ended
from tests.support import eventually


@pytest.fixture
async def fleet(agy, repo):
    async with fleet_at(repo) as fleet:
        yield fleet


async def start(fleet, cwd, prompt="", autonomy=Autonomy.ASK, **more):
    return await fleet.start(
        AgentSpec(name="a", provider="agy", cwd=str(cwd), prompt=prompt, autonomy=autonomy, **more)
    )


async def answer(fleet, option, text=""):
    item = await card(fleet, "a")
    await fleet.inbox.answer(item.id, choose(item.card, option, text))
    return item.card


def prompts(agent):
    return [entry.text for entry in agent.feed.entries if entry.kind == "user"]


async def test_queued_approvals_are_answered_one_by_one_and_a_reason_follows_a_no(fleet, repo):
    agent = await start(fleet, repo, "[[run touch one]] [[write two.txt hello]] [[mcp shop/pay]] [[run touch never]]")
    assert (await answer(fleet, "yes")).text == "touch one"
    assert "+hello" in (await answer(fleet, "yes")).diff
    assert (await answer(fleet, "no", "[[say Not paying.]]")).text.startswith("shop/pay")
    assert (await turn_ended(fleet, "a", 2)).reply == "Not paying."
    assert {path.name for path in repo.iterdir()} >= {"one", "two.txt"}
    assert not (repo / "never").exists()
    assert [entry.failed for entry in agent.feed.entries if entry.kind == "result"] == [False, False, True]
    assert agent.feed.windows["Gemini Models", "five_hour"].remaining_pct == 42


async def test_no_wrong_key_a_command_with_hidden_lines_is_shown_whole(fleet, repo):
    command = "\n".join(f"touch file{number}" for number in range(40))
    await start(fleet, repo, f"[[run {command}]]")
    assert (await answer(fleet, "yes")).text == command
    await turn_ended(fleet, "a", 1)
    assert (repo / "file39").exists()


@pytest.mark.parametrize(
    ("script", "answers", "reply"),
    [
        ("[[ask Colour?|Red|Blue;;Pet?|Cat|Dog]]", [("2", ""), ("3", "A newt")], "You chose Blue, A newt"),
        ("[[tick Which?|A|B|C]]", [("1,3", "")], "You chose A, C"),
        ("[[tick Which?|A|B]]", [("2,3", "D")], "You chose B, D"),
        ("[[subask Colour?|Red|Blue]]", [("1", ""), ("2", "")], "You chose Blue"),
    ],
)
async def test_questions_of_every_kind(fleet, repo, script, answers, reply):
    await start(fleet, repo, script)
    for option, text in answers:
        assert (await answer(fleet, option, text)).kind == State.QUESTION
    assert (await turn_ended(fleet, "a", 1)).reply == reply


async def test_a_subagent_is_approved_and_refused(fleet, repo):
    agent = await start(fleet, repo, "[[sub touch yes]] [[sub touch no]]")
    assert (await answer(fleet, "yes")).text == "Bash(touch yes)"
    await answer(fleet, "no")
    await agent.until(State.IDLE, timeout_s=60)
    assert (repo / "yes").exists()
    assert not (repo / "no").exists()


async def test_no_wrong_key_trust_is_chosen_by_label_and_the_prompt_then_runs(fleet, tmp_path):
    await start(fleet, tmp_path, "[[say Trusted.]]")
    assert (await answer(fleet, "yes")).kind == State.TRUST
    assert (await turn_ended(fleet, "a", 1)).reply == "Trusted."


async def test_a_plan_is_approved_in_its_review(fleet, repo):
    agent = await start(fleet, repo, "[[plan cart.md]]", Autonomy.PLAN)
    await turn_ended(fleet, "a", 1)
    agent.terminal.write(b"/artifact\r")
    assert "cart.md" in (await answer(fleet, "yes")).text
    await eventually(lambda: "Going ahead." in agent.capture(), agent.capture)


async def test_messages_stay_text_and_a_placeholder_is_no_draft(fleet, repo):
    agent = await start(fleet, repo, "--help", Autonomy.EDIT)
    texts = ["/model", "!touch x", "ask @sam", "\n".join(["a line"] * 30)]
    for text in texts:
        fleet.send("a", text)
    await turn_ended(fleet, "a", 5)
    assert prompts(agent) == ["--help", "\\/model", "\\!touch x", *texts[2:]]


async def test_your_setup_is_yours_with_an_allow_list(fleet, repo, home):
    settings = home / ".gemini/antigravity-cli/settings.json"
    before = settings.read_text()
    await start(fleet, repo, "[[run touch one]] [[write two.txt hello]]", Autonomy.EDIT, allow=("touch",))
    await turn_ended(fleet, "a", 1)
    assert (repo / "one").exists()
    assert (repo / "two.txt").exists()
    assert settings.read_text() == before


async def test_interrupt_autonomy_and_commands(fleet, repo):
    agent = await start(fleet, repo, "[[slow]]")
    await agent.until(State.WORKING, timeout_s=60)
    await eventually(lambda: agent.reading.rule == "spinner", agent.capture)
    with pytest.raises(Refusal, match="idle"):
        await agent.set_autonomy(Autonomy.PLAN)
    await agent.command("interrupt")
    for level in (Autonomy.PLAN, Autonomy.ASK, Autonomy.EDIT):
        await agent.set_autonomy(level)
        assert (await agent.watcher.read_frame()).autonomy is level
    with pytest.raises(Refusal, match="new agent"):
        await agent.set_autonomy(Autonomy.FULL)
    await agent.command("compact")
    assert "Ran /compact" in agent.capture()
    await agent.command("rewind")
    await agent.until(State.OVERLAY, timeout_s=60)


async def test_full_autonomy_is_not_shown_or_changed_as_a_lower_one(fleet, repo):
    agent = await start(fleet, repo, "[[run touch one]]", Autonomy.FULL)
    await turn_ended(fleet, "a", 1)
    assert (repo / "one").exists()
    assert agent.view().autonomy is Autonomy.FULL
    with pytest.raises(Refusal):
        await agent.set_autonomy(Autonomy.ASK)


async def test_a_limit_and_a_lost_sign_in_are_told_apart(fleet, repo):
    agent = await start(fleet, repo, "[[notice Individual quota reached.\nResets in 2h3m4s.]]")
    await agent.until(State.LIMITED, timeout_s=60)
    assert agent.provider.limits.reset_time(agent.message, 1000) == 1000 + 7384
    fleet.send("a", "[[notice Authentication expired. Please log back in.]]")
    await agent.until(State.SIGNIN, timeout_s=60)


@pytest.mark.parametrize("old", [False, True])
async def test_a_resumed_conversation_counts_each_call_once(fleet, repo, agy, monkeypatch, old):
    if old:
        monkeypatch.setenv("AGY_NO_SETTINGS", "1")
        monkeypatch.setenv("AGY_VERSION", "1.2.1")
    first = await start(fleet, repo, "[[say One.]]")
    assert (await turn_ended(fleet, "a", 1)).reply == "One."
    if old:
        with pytest.raises(Refusal, match="no /compact"):
            await first.command("compact")
    [past] = first.provider.transcript.list_conversations(agy, repo)
    assert (past.id, past.title) == (first.session.id, "[[say One.]]")
    await fleet.close("a")
    spec = AgentSpec(name="b", provider="agy", cwd=str(repo), prompt="[[say Two.]]")
    second = await fleet.start(spec, resume=past.id)
    assert (await turn_ended(fleet, "b", 1)).reply == "Two."
    assert sum(usage.input_tokens for usage in (first.calls | second.calls).values()) == 2000
