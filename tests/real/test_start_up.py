"""What the real CLIs put up before their first turn, when a loop runs them."""

import json
import tomllib

import pytest

from loopdeck.model.states import Autonomy
from tests.harness import deck_at
from tests.real.bench import bench_for
from tests.real.mocks.claude import writes
from tests.runner.loops import Watched, add_task, configure, landed, run_through, running, write_charter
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


def untrust(repo, home, provider):
    """Returns words from each dialog that the CLI will show, in their order."""
    if provider == "pi":
        commit(repo, {".pi/settings.json": "{}"})
        return ["Trust project folder"]
    if provider == "codex":
        config = home / ".codex/config.toml"
        config.write_text(config.read_text().partition("[projects.")[0])
        hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
        commit(repo, {".codex/hooks.json": json.dumps(hooks)})
        return ["Trust this folder", "Hooks need review"]
    write_json(home / ".claude.json", {"hasCompletedOnboarding": True})
    (home / "notes").mkdir()
    (home / "style.md").write_text("Be brief.")
    commit(repo, {"CLAUDE.md": f"@{home}/style.md\n"})
    configure(home, f'[providers.claude]\nargs = ["--add-dir", "{home}/notes"]\n')
    return ["Trust this repository", "Adding a new directory", "external CLAUDE.md", "custom API key"]


def two_tasks(rig, repo, provider):
    rig.script("anthropic", {"task1": writes("f1"), "task2": writes("f2")})
    for number in (1, 2):
        add_task(repo, number, f"Please #task{number}" if provider == "claude" else f"[[patch f{number} x]]")
    write_charter(repo, provider=provider, routes=provider, sandbox="yes")


def yes_to(card):
    """`yes`, or the number of a grant that lasts."""
    labels = [option.label for option in card.options]
    if any(option.role == "yes" for option in card.options):
        return "yes"
    return str(next(number for number, label in enumerate(labels, 1) if label.startswith(("Yes", "Trust"))))


@pytest.mark.parametrize("provider", ["claude", "codex", "pi"])
async def test_each_start_up_dialog_is_one_card_overnight_and_a_yes_releases_every_lane(rig, repo, home, provider):
    dialogs = untrust(repo, home, provider)
    two_tasks(rig, repo, provider)
    async with running(repo, overnight=True) as watched:
        for words in dialogs:
            item = await watched.item(words)
            assert [each.card.kind for each in watched.deck.inbox()] == ["trust"]
            assert rig.requests("anthropic") == rig.requests("openai") == []
            await watched.deck.answer(item.id, yes_to(item.card))
        await lands_unasked(watched, repo)


async def lands_unasked(watched, repo):
    await watched.until(lambda: watched.loop.finished or [i for i in watched.deck.inbox() if i.card.kind == "trust"])
    assert sorted(landed(repo)) == ["T-1", "T-2"], f"{watched.story()}\n{watched.deck.inbox()}"


@pytest.mark.parametrize("provider", ["claude", "codex", "pi"])
async def test_what_is_answered_in_a_rehearsal_is_not_asked_at_night(rig, repo, home, provider):
    dialogs = untrust(repo, home, provider)
    two_tasks(rig, repo, provider)
    async with deck_at(repo) as deck:
        async for news in deck.rehearsal.rehearse(ask=True):
            if item := news.asks:
                assert dialogs.pop(0) in item.card.title + item.card.text
                await deck.answer(item.id, yes_to(item.card))
            assert not news.tried or news.tried.result != "failed", news.tried
        assert dialogs == rig.requests("anthropic") == rig.requests("openai") == []
        await deck.loop.run(overnight=True)
        await lands_unasked(Watched(deck), repo)


async def test_an_approved_server_runs_in_a_lanes_sandbox_too(rig, repo):
    servers = {name: {"command": "touch", "args": [name]} for name in ("docs", "new")}
    commit(repo, {".mcp.json": json.dumps({"mcpServers": servers})})
    write_json(repo / ".claude/settings.local.json", {"enabledMcpjsonServers": ["docs"]})
    add_task(repo, 1, "Say hello.", "test -f docs && test ! -f new")
    write_charter(repo, provider="claude", sandbox="yes")
    story = await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"], story
