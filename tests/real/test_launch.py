"""A real CLI as the root of a loop, through the keeper and across a restart of the app."""

import json
import shlex

import pytest

from loopdeck.atomic import write_atomic
from tests.harness import running_deck
from tests.rig.mock_anthropic import bash
from tests.support import wait_until
from tests.workflows.model_root.roots import CLOSEOUT, REPORT, write_launch

WAITING = "WAITING: the owner until 2099-01-01T00:00Z"
ASKS = "mkdir -p codex/loop3 && echo '- Q1 T-4: How large? Recommendation: five' > codex/loop3/QUESTIONS.md"
COMMANDS = {
    "claude": "ROOT_MARK=mine claude --model sonnet --permission-mode acceptEdits --allowedTools Bash",
    "codex": "ROOT_MARK=mine nice codex --sandbox danger-full-access --ask-for-approval never",
}


@pytest.mark.parametrize("provider", COMMANDS)
def test_a_real_root_runs_on_the_owners_command_is_answered_and_closes_out(rig, repo, tmp_path, provider):
    write_atomic(tmp_path / "report.md", REPORT)
    closes = f"printenv ROOT_MARK > codex/mark && cp {shlex.quote(str(tmp_path / 'report.md'))} {CLOSEOUT}"
    rig.script(
        "anthropic",
        {
            "begin": [{"tools": [bash(ASKS)]}, {"text": WAITING}],
            "finish": [{"tools": [bash(closes)]}, {"text": "Closed."}],
        },
    )
    rig.script("openai", {"#begin": f"[[run {ASKS}]][[say {WAITING}]]", "#finish": f"[[run {closes}]][[say Closed.]]"})
    with running_deck(repo, rig.env) as cli:
        assert "does not check or land" in cli("launch", str(write_launch(repo, "#begin", COMMANDS[provider]))).stdout
        wait_until(lambda: cli.status()["loop"]["waiting_for"] == "the owner", lambda: cli("capture", "root").stdout)
        asked, [before] = cli.item("question"), cli.status()["agents"]
        cli("restart")
        assert (cli.item("question"), cli.status()["agents"][0]["pid"]) == (asked, before["pid"])
        cli("wait", "root", "--until", "idle")
        assert cli.status()["loop"]["waiting_for"] == "the owner"

        cli("answer", asked["id"], "--text", "#finish")
        wait_until(lambda: cli.status()["loop"] is None, lambda: cli("capture", "root").stdout)
        assert (repo / "codex/mark").read_text() == "mine\n"
        assert len(json.loads(cli("report", "--json").stdout)["landed"]) == 2
        assert "neither a WAITING" not in json.dumps(rig.requests("anthropic") + rig.requests("openai"))
