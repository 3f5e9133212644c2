"""The whole product in a real terminal, with the real Claude Code in a pane."""

import json
import sys

from tests.harness import Cli
from tests.support import wait_until, worktrees_of
from tests.tmux import Tmux


def asks_to_run(command):
    return "@@" + json.dumps([{"tools": [["Bash", {"command": command, "description": "Make a file"}]]}])


def test_y_approves_a_real_permission_and_n_prevents_it(rig, repo):
    cli = Cli(repo, rig.env)
    try:
        with Tmux([sys.executable, "-m", "loopdeck"], repo, rig.env, size=(80, 24)) as tmux:
            tmux.read("✓ claude · Claude Code")
            tmux.press("Enter")
            tmux.see("Defaults for new agents")
            tmux.press("Enter")
            tmux.see("New agent")
            tmux.type(asks_to_run("touch approved.txt"))
            tmux.press("Enter")
            tmux.see("Typing in")
            tmux.press("F12")
            tmux.see("y yes")
            assert "│ touch approved.txt" in tmux.screen()
            name = cli.status()["agents"][0]["name"]
            worktree = worktrees_of(repo) / f"loopdeck-{name}"
            tmux.press("y")
            wait_until((worktree / "approved.txt").exists, tmux.screen)
            cli("send", name, asks_to_run("touch denied.txt"))
            tmux.see("│ touch denied.txt")
            tmux.see("n no")
            tmux.press("n")
            cli("wait", name, "--until", "idle", "--timeout", "60")
            assert not (worktree / "denied.txt").exists()
    finally:
        cli("stop", check=False)
