"""A goal through the commands and the keeper."""

import os
import signal

from tests.harness import Cli
from tests.support import git, wait_until


def test_no_work_is_lost_when_the_app_is_killed_during_a_goals_check(repo, tmp_path):
    cli = Cli(repo, {"LOOPDECK_STANDIN": "1", **os.environ})
    slow = f"test -f f && touch {tmp_path}/checking && until test -e {tmp_path}/go; do sleep 0.1; done"
    try:
        said = cli("goal", "[[write f 1]]", "--check", slow, "--check", "true", "--provider", "standin", "--yes").stdout
        assert "$ true  Warning: it already passes" in said
        wait_until((tmp_path / "checking").exists)
        before = cli.status()
        assert [each["state"] for each in before["goals"][0]["criteria"]] == ["running", "passing"]
        (tmp_path / "checking").unlink()
        os.kill(before["deck"]["app_pid"], signal.SIGKILL)
        wait_until((tmp_path / "checking").exists)
        (tmp_path / "go").touch()

        cli("answer", cli.item("merge")["id"], "no")
        assert git(repo, "rev-list", "--count", "main") == "1"
        assert cli("goals", "--ask-again", "goal1").stdout.startswith("goal1 (ready)")
        cli("answer", cli.item("merge")["id"], "yes")
        wait_until(lambda: cli.status()["goals"][0]["state"] == "merged", cli.status)
    finally:
        cli("stop", check=False)
    assert git(repo, "show", "main^2:f") == (repo / "f").read_text().strip() == "1"
