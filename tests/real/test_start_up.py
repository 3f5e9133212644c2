"""What the real CLIs put up before their first turn, when a loop runs them."""

import json
import tomllib

import pytest

from loopdeck.model.states import Autonomy
from tests.real.bench import bench_for
from tests.support import commit, git


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


@pytest.mark.parametrize(("usual", "level"), [("acceptEdits", Autonomy.EDIT), ("plan", Autonomy.ASK)])
async def test_claude_code_does_not_offer_a_lane_another_default_mode(rig, home, usual, level):
    write_json(home / ".claude/settings.json", settings := {"permissions": {"defaultMode": usual}})
    async with bench_for(rig, "claude") as bench:
        await bench.start(prompt="Say hello", owner="loop", autonomy=level)
        await bench.turn()
        await bench.turn("Once more")
    assert json.loads((home / ".claude/settings.json").read_text()) == settings


@pytest.mark.parametrize(("usual", "route"), [("gpt-5.6-luna", ""), ("gpt-6-sol", "gpt-5.5")])
async def test_codex_does_not_offer_a_lane_a_newer_model(rig, home, usual, route):
    config = home / ".codex/config.toml"
    config.write_text(f'model = "{usual}"\n{config.read_text()}')
    async with bench_for(rig, "codex") as bench:
        await bench.start(prompt="[[say Hello]]", owner="loop", model=route)
        assert await bench.turn() == "Hello"
        assert json.loads(bench.sent("openai"))[0]["model"] == (route or usual)
    after = tomllib.loads(config.read_text())
    assert after["model"] == usual and "notice" not in after


async def test_a_lane_has_the_servers_that_the_owner_approved_and_does_without_the_rest(rig, repo, home, tmp_path):
    servers = {name: {"command": "touch", "args": [str(home / f"ran-{name}")]} for name in ("a.b", "docs", "new")}
    commit(repo, {".mcp.json": json.dumps({"mcpServers": servers})})
    write_json(repo / ".claude/settings.local.json", approvals := {"enabledMcpjsonServers": ["docs"]})
    write_json(home / ".claude/settings.json", {"enabledMcpjsonServers": ["a.b"]})
    git(repo, "worktree", "add", "-q", "--detach", str(tmp_path / "lane"))
    async with bench_for(rig, "claude") as bench:
        await bench.start(prompt="Say hello", owner="loop", cwd=tmp_path / "lane")
        await bench.turn()
        await bench.until(lambda: (home / "ran-docs").exists() and (home / "ran-a.b").exists())
    assert not (home / "ran-new").exists()
    assert json.loads((repo / ".claude/settings.local.json").read_text()) == approvals
