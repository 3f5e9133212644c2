"""`loopdeck plan` with the real Claude Code."""

import json

from tests.harness import running_deck
from tests.real.test_backlog import backlog, view
from tests.support import git

TASKS = [
    {"name": "new-1", "title": "Parse it", "criteria": ["It parses"], "check": "touch checked"},
    {"name": "new-2", "title": "Show it", "description": "In the list.", "needs": ["new-1"]},
]


def test_claude_plans_without_writing_and_the_backlog_cli_reads_what_is_accepted(rig, repo):
    turns = [
        {"tools": [["Read", {"file_path": str(repo / "README.md")}]]},
        {"tools": [["Bash", {"command": "touch wrote"}]]},
        {"tools": [["ExitPlanMode", {}]]},
        {"text": f"Here it is.\n```json\n{json.dumps({'summary': 'Two steps.', 'tasks': TASKS}, indent=1)}\n```"},
    ]
    rig.script("anthropic", {"idea": turns})
    with running_deck(repo) as cli:
        assert "Check: touch checked" in cli("plan", "Import recipes #idea", "--provider", "claude").stdout
        messages = rig.requests("anthropic")[-1]["messages"]
        assert sum("You may only read here" in json.dumps(message) for message in messages) == 2
        assert git(repo, "status", "--porcelain") == "" and not cli.status()["agents"]
        cli("plan", "--accept", "--yes")
    assert not (repo / "checked").exists()
    assert "Parse it" in backlog(repo, "task", "list", "--plain")
    assert view(repo, "2")["dependencies"] == ["TASK-1"]
