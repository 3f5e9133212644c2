"""The real CLIs call the deck's tools."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.harness import running_deck
from tests.real.mocks import claude
from tests.runner.loops import add_task, landed, write_charter
from tests.support import wait_until, worktrees_of

APIS = {"claude": "anthropic", "codex": "openai", "pi": "openai", "copilot": "openai"}


def calling(rig, provider, tool, **arguments):
    """A prompt that makes this provider's model call one tool."""
    if provider == "claude":
        return claude.call(rig, f"mcp__loopdeck__{tool}", **arguments)
    how = f"mcp loopdeck {tool}" if provider in ("codex", "copilot") else f"tool mcp__loopdeck__{tool}"
    return f"[[{how} {json.dumps(arguments)}]] [[say Called.]]"


def reaches_the_model(rig, cli, name, provider, words):
    shown = lambda: f"{cli.status()}\n{cli('capture', name, check=False).stdout}"  # noqa: E731
    wait_until(lambda: words in json.dumps(rig.requests(APIS[provider])), shown, 70)


@pytest.mark.parametrize("provider", APIS)
def test_it_calls_the_tools_from_its_first_prompt_and_after_the_app_is_killed(rig, repo, provider):
    with running_deck(repo) as cli:
        # Whoever has registered the bridge for an IDE must still get a working agent, under its own name.
        cli("register", provider, "--yes")
        prompt = calling(rig, provider, "remember", key="tax", text="Nineteen percent")
        cli("new", "ada", "--provider", provider, "--autonomy", "plan", "--prompt", prompt)
        reaches_the_model(rig, cli, "ada", provider, "Standing order: you are ada.")
        cli("wait", "ada", "--until", "idle", "--timeout", 60)

        app = cli.status()["deck"]["app_pid"]
        os.kill(app, signal.SIGKILL)
        wait_until(lambda: cli("status", check=False).returncode == 0 and cli.status()["deck"]["app_pid"] != app)
        cli("send", "ada", calling(rig, provider, "recall"))
        reaches_the_model(rig, cli, "ada", provider, "> Nineteen percent")


def test_claude_code_hands_a_review_to_codex_and_receives_the_reply(rig, repo):
    rig.script("openai", {"A hand-off from": calling(rig, "codex", "report_result", summary="The rate is wrong.")})
    write = ["Write", {"file_path": str(worktrees_of(repo) / "loopdeck-ada/price.py"), "content": "TAX = 91\n"}]
    hand_off = ["mcp__loopdeck__hand_off", {"provider": "codex", "expected": "review", "goal": "Add tax"}]
    prompt = claude.script(rig, {"tools": [write]}, {"tools": [hand_off]})
    with running_deck(repo) as cli:
        cli("new", "ada", "--provider", "claude", "--autonomy", "edit", "--prompt", prompt)
        reaches_the_model(rig, cli, "ada", "codex", "> +TAX = 91")
        reaches_the_model(rig, cli, "ada", "claude", "> The rate is wrong.")
        assert "from the agent codex-review (Codex" in json.dumps(rig.requests("anthropic"))

        cli("wait", "ada", "--until", "idle", "--timeout", 60)
        rig.script("openai", {"The owner hands you": "[[patch price.py TAX = 19]] [[say The rate is mended.]]"})
        cli("hand-off", "ada", "--provider", "pi", "--expected", "implement", "--reply-to", "ada", "--goal", "Mend it")
        reaches_the_model(rig, cli, "ada", "claude", "> The rate is mended.")
        levels = {agent["name"]: agent["autonomy"] for agent in cli.status()["agents"]}
        assert levels == {"ada": "plan", "codex-review": "plan", "pi-implement": "edit"}


def test_done_is_measured_for_a_lane_that_claims_it_early_and_a_slow_verdict_gets_through(rig, repo, tmp_path):
    check = "[[mcp loopdeck check_done {}]]"
    rig.script("openai", {"Lane: w1": f"[[patch draft x]] {check} [[patch f1 1]] {check} [[say Waiting.]]"})
    add_task(repo, 1, "Add the file f1.")
    write_charter(repo, provider="codex", land="ask", gate=f"until test -e {tmp_path}/go; do sleep 0.2; done")
    with running_deck(repo) as cli:
        run = subprocess.Popen([sys.executable, "-m", "loopdeck", "run", "--headless"], cwd=repo, env=cli.env)
        try:
            reaches_the_model(rig, cli, "w1", "codex", "T-1 is not done")
            reaches_the_model(rig, cli, "w1", "codex", "The verdict comes as a message.")
            (tmp_path / "go").touch()
            reaches_the_model(rig, cli, "w1", "codex", "The verdict of check_done is DONE")
            cli("answer", cli.item("merge")["id"], "1")
            assert run.wait(120) == 0 and landed(repo) == ["T-1"]
        finally:
            run.kill()
            run.wait()
