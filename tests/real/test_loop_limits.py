"""A loop steers round a real usage limit."""

from tests.real.mocks import claude
from tests.rig.mock_anthropic import SCRIPTS
from tests.runner.loops import add_task, closeout, configure, landed, run_through, write_charter
from tests.support import git


async def test_no_work_is_lost_when_claude_hits_its_limit_and_codex_finishes(rig, repo, home, monkeypatch):
    claude.prepare(rig, monkeypatch)
    half = {"tools": [["Write", {"file_path": "half", "content": "by claude\n"}]]}
    rig.script("anthropic", {"begin": [half, *SCRIPTS["limit"]]})
    # Only an agent that is handed the task, in the same worktree, can pass the check.
    rig.script("openai", {"Another agent began this task": "[[run cp half whole]][[say Finished.]]"})
    add_task(repo, 1, "Make both halves. #begin", "cmp half whole")
    configure(home, '[loop.roles]\nworker = ["claude", "codex"]\n')
    write_charter(repo, provider="claude")

    story = await run_through(repo)

    assert landed(repo) == ["T-1"], story
    assert git(repo, "show", "main:whole") == "by claude"
    assert "handed from claude to codex" in closeout(repo)
    assert "goes back" not in story
