import json
import os
import signal

from tests.harness import running_deck
from tests.support import wait_until


def test_no_work_is_lost_when_the_app_is_killed_at_a_claude_permission(rig, repo):
    rig.script("anthropic", {"touch": [{"tools": [["Bash", {"command": "touch approved.txt"}]]}]})
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "claude", "--autonomy", "ask", "--no-worktree", "--prompt", "Go #touch")
        asked, before = cli.item("permission"), cli.status()
        assert "touch approved.txt" in asked["text"]
        os.kill(before["deck"]["app_pid"], signal.SIGKILL)

        after = json.loads(wait_until(lambda: cli("status", "--json", check=False).stdout))
        assert after["deck"]["app_pid"] != before["deck"]["app_pid"]
        assert after["agents"][0]["pid"] == before["agents"][0]["pid"]
        again = cli.item("permission")
        assert (again["text"], again["options"]) == (asked["text"], asked["options"])
        wait_until(lambda: "touch approved.txt" in cli("capture", "a").stdout)
        assert not (repo / "approved.txt").exists()

        cli("answer", again["id"], "yes")
        wait_until((repo / "approved.txt").exists, lambda: cli("capture", "a").stdout)
        cli("wait", "a", "--until", "idle", "--timeout", "60")
