"""A repository whose objects have SHA-256 names, by every road to the target."""

import json

import pytest

from tests.harness import running_deck
from tests.runner.loops import add_remote, add_task, closeout, landed, write_charter
from tests.support import commit, git, make_repo, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DEFAULT_HASH", "sha256")
        repo = make_repo(tmp_path / "shop")
    assert len(commit(repo, {"tests/test_a.py": "assert 1\n"})) == 64
    return repo


def test_a_loop_lands_pushes_and_reports(repo):
    remote = add_remote(repo)
    # A test that is only added to needs no review, and none could be had here.
    add_task(repo, 1, r"[[write f1 one]][[write tests/test_a.py assert 1\nassert 2]]")
    add_task(repo, 2)
    write_charter(repo, land="push")
    with running_deck(repo) as cli:
        cli("run", "--headless")
        assert sorted(landed(repo)) == sorted(landed(remote)) == ["T-1", "T-2"]
        assert "+assert 2" in cli("diff", "T-1").stdout
        commits = git(repo, "rev-list", "main").split()
        rows = json.loads(cli("report", "--json").stdout)["landed"]
        assert len(rows) == 2 and all(
            row["sha"] and any(each.startswith(row["sha"]) for each in commits) for row in rows
        )
        assert "changes tests" not in cli("story", "T-1").stdout + closeout(repo)


def test_a_goal_and_a_single_agent_are_shown_and_merged(repo):
    with running_deck(repo) as cli:
        cli("goal", "Greet [[write greeting hi]]", "--check", "grep -q hi greeting", "--provider", "standin", "--yes")
        item = cli.item("merge")
        assert "+hi" in item["diff"]
        cli("answer", item["id"], "yes")
        wait_until(lambda: cli.status()["goals"][0]["state"] == "merged", cli.status)
        cli("new", "fix", "--provider", "standin", "--prompt", "[[write fixed yes]]")
        wait_until(lambda: "+yes" in cli("diff", "fix").stdout)
        cli("wait", "fix", "--until", "idle")
        cli("merge", "fix", "--gate", "test -f fixed -a -f greeting", "--yes")
    assert (git(repo, "show", "main:greeting"), git(repo, "show", "main:fixed")) == ("hi", "yes")
