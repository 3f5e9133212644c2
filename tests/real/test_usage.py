"""What the commands say of windows and tokens is what the mock APIs sent to the real CLIs."""

import json
import os
import time
from datetime import datetime

import pytest

from loopdeck.formats.layout import newest_charter, newest_closeout
from tests.harness import running_deck
from tests.real.mocks import claude, codex, pi
from tests.rig.mock_anthropic import SCRIPTS
from tests.runner.loops import add_task, landed
from tests.support import git, wait_until

RESETS_IN_S = {"anthropic": {"five_hour": 7200, "weekly": 300_000}, "openai": {"five_hour": 7200, "weekly": 241_920}}


def turn(cli, name, prompt):
    cli("send", name, prompt)
    cli("wait", name, "--until", "idle", "--timeout", "120")


def ledger(cli):
    return json.loads(cli("usage", "--json").stdout)


def expect_calls(cli, mock, **calls):
    def counted():
        return {row["agent"]: {key: row[key] for key in mock.USAGE} for row in ledger(cli)["agents"]}

    sent = {name: {key: count * times for key, count in mock.USAGE.items()} for name, times in calls.items()}
    wait_until(lambda: counted() == sent, counted)


@pytest.mark.parametrize(("name", "mock"), [("claude", claude), ("codex", codex), ("pi", pi)])
def test_windows_and_token_totals_equal_what_the_mock_sent(rig, repo, monkeypatch, name, mock):
    if hasattr(mock, "prepare"):
        mock.prepare(rig, monkeypatch)
    with running_deck(repo, os.environ) as cli:
        assert cli.status()["limits"] == []
        cli("new", "a", "--provider", name, "--no-worktree")
        before = time.time()
        turn(cli, "a", mock.quota(rig, 42, 17))
        limits = wait_until(lambda: cli.status()["limits"])
        assert [(each["provider"], each["kind"], each["remaining_pct"]) for each in limits] == [
            (name, "five_hour", 58),
            (name, "weekly", 83),
        ]
        for each in limits:
            sent_at = datetime.fromisoformat(each["resets_at"]).timestamp() - RESETS_IN_S[mock.API][each["kind"]]
            assert before - 1 <= sent_at <= time.time()
        expect_calls(cli, mock, a=1)

        cli("restart")
        cli("fork", "a", "b")
        turn(cli, "b", mock.quota(rig, 50, 18))
        turn(cli, "a", mock.quota(rig, 93, 19))
        wait_until(lambda: [each["remaining_pct"] for each in cli.status()["limits"]] == [7, 81], cli.status)
        cli("close", "b")
        expect_calls(cli, mock, a=2, b=1)

    stopped = ledger(cli)
    expect_calls(cli, mock, a=2, b=1)
    assert stopped["totals"]["turns"] == 3
    assert [each["remaining_pct"] for each in stopped["limits"]] == [7, 81]
    if name == "codex":
        assert stopped["totals"]["cost_usd"] is None
    elif name == "pi":
        assert stopped["totals"]["cost_usd"] == pytest.approx(3 * (1000 * 3 + 80 * 15 + 200 * 0.3) / 1e6)
    else:
        assert stopped["totals"]["cost_usd"] > 0


def test_a_subagent_s_calls_count_for_its_agent(rig, repo):
    with running_deck(repo, os.environ) as cli:
        cli("new", "a", "--provider", "claude", "--no-worktree")
        turn(cli, "a", claude.call(rig, "Agent", description="Look", prompt=claude.reply(rig, "Looked.")))

        def calls():
            return [body for body in rig.requests(claude.API) if body.get("tools")]

        # The subagent runs in the background. Its result starts one more turn, perhaps after the agent has been idle.
        wait_until(lambda: "Looked." in json.dumps(calls()))
        cli("wait", "a", "--until", "idle", "--timeout", "120")
        assert len(calls()) >= 3
        expect_calls(cli, claude, a=len(calls()))


def test_no_work_is_lost_when_a_prepared_loop_goes_on_with_codex_and_keeps_off_a_limited_claude(rig, repo, monkeypatch):
    claude.prepare(rig, monkeypatch)
    half = {"tools": [["Write", {"file_path": "half", "content": "by claude\n"}]]}
    # The API takes its time, as a real one does: Claude Code reports a call's dollars a moment after the call.
    rig.script("anthropic", {"begin": [half, SCRIPTS["limit"][0] | {"wait": 5}]})
    # Only an agent that is handed the task, in the same worktree, can pass the check.
    rig.script("openai", {"Another agent began this task": "[[run cp half whole]][[say Finished.]]"})
    add_task(repo, 1, "Make both halves. #begin", "cmp half whole")
    add_task(repo, 2, "[[patch f2 made]][[say Done.]]", needs=[1])
    with running_deck(repo, os.environ) as cli:
        cli("prepare", "--yes", "--gate", "true")
        assert "routes: claude, codex, pi, opencode, copilot\n" in newest_charter(repo).read_text()
        story = cli("run", "--headless").stdout
        used = ledger(cli)

    assert landed(repo) == ["T-1", "T-2"], story
    assert git(repo, "show", "main:whole") == "by claude"
    assert sorted((row["task"], row["provider"]) for row in used["agents"]) == [
        ("T-1", "claude"),
        ("T-1", "codex"),
        ("T-2", "codex"),
    ]
    assert "goes back" not in story
    notes = newest_closeout(repo).read_text()
    assert "handed from claude to codex" in notes
    assert f"Usage of claude: {sum(claude.USAGE.values()):,} tokens, $" in notes
    for row in used["tasks"]:
        assert f"Usage for {row['task']}: {row['tokens']:,} tokens" in notes
