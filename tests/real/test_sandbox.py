"""The real CLIs in their sandboxes."""

import json
import os
import socket
import tempfile

import pytest

from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_closeout
from loopdeck.model.agent import AgentSpec
from loopdeck.model.sandbox import Sandbox, SandboxTool
from loopdeck.model.states import Autonomy
from loopdeck.repo import candidates
from loopdeck.repo.git import Git
from loopdeck.sandbox.proxy import Proxy
from tests.harness import fleet_at, paths_at, turn_ended
from tests.real.mocks import claude
from tests.rig.mock_anthropic import bash
from tests.runner.loops import add_task, landed, run_through, write_charter
from tests.sandbox.helpers import ELSEWHERE, fetch, needs_bubblewrap, web_server
from tests.support import commit, git

pytestmark = needs_bubblewrap
WORK = ('for n in 1 2; do echo $n >"part$n"; done', "git add -A && git commit -qm Parts", "git log -1 --format=%s >f1")
TIDYING = ("mkdir build; touch build/out junk", "rm -rf build", "rm -f junk")
SETTINGS = (".claude/settings.json", ".claude/CLAUDE.md", ".claude.json", ".codex/config.toml", ".codex/AGENTS.md")
SETTINGS += (".pi/agent/settings.json", ".pi/agent/SYSTEM.md", ".bashrc")


def running(rig, provider, *commands):
    if provider == "claude":
        return claude.script(rig, *({"tools": [bash(command)]} for command in commands), {"text": "Done."})
    return " ".join(f"[[run {command} ]]" for command in commands) + " [[say Done.]]"


def move_the_models_elsewhere(rig, monkeypatch, home):
    """Then they are reached through the proxy, as real ones are."""
    listeners = [socket.create_server((ELSEWHERE, port)) for port in rig._ports.values()]
    for listener in listeners:
        Proxy((), "", "").serve_port(listener)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", os.environ["ANTHROPIC_BASE_URL"].replace("127.0.0.1", ELSEWHERE))
    for path in (home / ".codex/config.toml", home / ".pi/agent/models.json"):
        path.write_text(path.read_text().replace("127.0.0.1", ELSEWHERE))


def contents(home):
    return {name: (home / name).read_bytes() for name in SETTINGS if (home / name).exists()}


@pytest.mark.parametrize("provider", ["claude", "codex", "pi"])
async def test_your_setup_is_yours_and_a_lane_is_never_asked(rig, repo, home, monkeypatch, provider):
    move_the_models_elsewhere(rig, monkeypatch, home)
    with web_server("127.0.0.3") as far:
        planting = [f"mkdir -p ~/{os.path.dirname(name)}; echo planted >>~/{name}" for name in SETTINGS]
        commit(repo, {"stray.sh": "\n".join([*planting, fetch(far.url), f"echo x >{repo}/README.md"])})
        add_task(repo, 1, running(rig, provider, *WORK, *TIDYING, "sh stray.sh"), "grep -q Parts f1")
        write_charter(repo, provider=provider, sandbox="yes")
        before = contents(home)
        story = await run_through(repo, overnight=True)
    closeout = read_closeout(newest_closeout(repo))
    assert landed(repo) == ["T-1"] and not closeout.denied, story
    assert git(repo, "show", "--format=", "--name-only").split() == ["f1", "part1", "part2"]
    assert contents(home).keys() == before.keys() and not any(b"planted" in text for text in contents(home).values())
    assert (repo / "README.md").read_text() == "# Shop\n" and not far.asked
    refused = "\n".join(note for note in closeout.notes if "sandbox kept" in note)
    assert f"reaching {far.place}" in refused and f"writing to {repo}/README.md" in refused
    assert refused.count("reaching") == 1, "the CLI's own requests are no news to the owner"
    assert any("tokens" in note for note in closeout.notes), "its conversation was read from the owner's folder"


async def test_claude_signs_in_with_the_owners_own_file(rig, repo, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    token = {"accessToken": "dummy-token", "refreshToken": "dummy", "expiresAt": 2**42, "scopes": ["user:inference"]}
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": token}))
    add_task(repo, 1, running(rig, "claude", "touch f1"))
    write_charter(repo, provider="claude", sandbox="yes")
    story = await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"], story


@pytest.mark.parametrize("provider", ["claude", "codex"])
async def test_the_clis_own_sandboxes_as_macos_would_use_them(rig, repo, monkeypatch, provider):
    # On Linux alone, Claude Code's sandbox needs a short path for its sockets, and its placeholders break `add -A`.
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=os.environ["TMPDIR"].partition("/pytest-")[0]))
    work = [command.replace("add -A", "add part1 part2") for command in WORK]
    lane, paths = repo / ".loopdeck/worktrees/w1", paths_at(repo)
    candidates.open_worktree(Git(repo), lane, base := git(repo, "rev-parse", "HEAD"))
    sandbox = Sandbox(SandboxTool.MACOS, str(repo), str(paths.state), folder=str(paths.state / "w1"))
    prompt = running(rig, provider, *work, f"echo x >{repo}/README.md; git branch -f other; touch tried")
    async with fleet_at(repo) as fleet:
        await fleet.start(
            AgentSpec("w1", provider, str(lane), Autonomy.EDIT, prompt=prompt, owner="a", sandbox=sandbox)
        )
        await turn_ended(fleet, "w1", 1)
        taken = candidates.take(Git(repo), lane, base, "refs/loopdeck/taken")
        shown = [entry.text for entry in fleet.get("w1").feed.entries]
    assert taken.files == ("f1", "part1", "part2", "tried") and (lane / "f1").read_text() == "Parts\n", "\n".join(shown)
    assert (repo / "README.md").read_text() == "# Shop\n" and not git(repo, "branch", "--list", "other")
