"""Which of a project's MCP servers an unattended Claude Code does without."""

import json
from dataclasses import replace

import pytest

from loopdeck.model.states import Autonomy
from loopdeck.providers.claude import PROVIDER
from loopdeck.providers.ports import Install, LaunchOptions
from tests.support import commit, git

DOCS = {"enabledMcpjsonServers": ["docs"]}


@pytest.fixture
def lane(repo, tmp_path):
    commit(repo, {".mcp.json": json.dumps({"mcpServers": {"docs": {}, "db": {}}})})
    git(repo, "worktree", "add", "-q", "--detach", str(tmp_path / "lanes/one"))
    return LaunchOptions("w1", tmp_path / "lanes/one", tmp_path, Autonomy.EDIT, "id", unattended=True)


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def declined(home, start):
    settings = json.loads(PROVIDER.launch(Install("claude", {"HOME": str(home)}), start).files["claude-settings.json"])
    assert "enabledMcpjsonServers" not in settings
    return settings.get("disabledMcpjsonServers")


def test_servers_in_the_worktree_and_above_it_are_declined_only_when_nobody_watches(home, lane):
    write(lane.cwd.parent / ".mcp.json", {"mcpServers": {"above": {}}})
    assert declined(home, lane) == ["above", "db", "docs"]
    assert declined(home, replace(lane, unattended=False)) is None


@pytest.mark.parametrize("place", ["user", "project", "main checkout", "state"])
def test_an_approved_server_is_kept(home, repo, lane, place):
    places = {
        "user": (home / ".claude/settings.json", DOCS),
        "project": (lane.cwd / ".claude/settings.json", DOCS),
        "main checkout": (repo / ".claude/settings.local.json", DOCS),
        "state": (home / ".claude.json", {"projects": {str(repo.resolve()): DOCS}}),
    }
    write(*places[place])
    assert declined(home, lane) == ["db"]


def test_an_approval_of_all_keeps_all_and_the_owners_own_refusals_stand(home, repo, lane):
    write(repo / ".claude/settings.local.json", {"enableAllProjectMcpServers": True})
    assert declined(home, replace(lane, extra_args=("--settings", '{"disabledMcpjsonServers": ["db"]}'))) == ["db"]
