"""Two set-ups of the real Claude Code, each with a folder and an endpoint of its own."""

import json
import os
import shutil
import time

from loopdeck.formats.layout import newest_charter, newest_closeout
from loopdeck.sandbox.availability import probe
from tests.harness import running_deck
from tests.real.mocks import claude
from tests.rig.mock_anthropic import bash, quota
from tests.runner.loops import add_task, configure, landed
from tests.support import git


def test_a_loop_goes_on_with_the_second_set_up_when_the_first_is_at_its_limit(rig, repo, home, monkeypatch):
    claude.prepare(rig, monkeypatch)
    second_url = os.environ["ANTHROPIC_BASE_URL"]
    at_limit = {
        name: str(int(time.time()) + int(value)) if str(value).startswith("+") else value
        for name, value in quota("rejected", 1.0, 0.6).items()
    }
    first = rig.front("anthropic", monkeypatch)
    first.refuse("#both", 429, {"type": "rate_limit_error", "message": "Usage limit"}, at_limit)
    (home / ".claude-work").mkdir()
    shutil.copy(home / ".claude.json", home / ".claude-work/.claude.json")
    (home / ".claude-work/.credentials.json").write_text('{"of": "work"}')
    configure(
        home,
        '[providers.work]\nlike = "claude"\nargs = ["--append-system-prompt", "Of the second set-up."]\n'
        f'env = {{ CLAUDE_CONFIG_DIR = "~/.claude-work", ANTHROPIC_BASE_URL = "{second_url}" }}\n',
    )
    rig.script("anthropic", {"both": [{"tools": [bash('echo "$CLAUDE_CONFIG_DIR" > f1')]}, {"text": "Done."}]})
    add_task(repo, 1, "Say where you are. #both")
    secrets = "~/.claude-work/.credentials.json ~/.config/loopdeck/config.toml"
    gate = f'test -z "$(cat {secrets})"' if probe(os.environ).tool else "true"
    with running_deck(repo, os.environ) as cli:
        cli("prepare", "--yes", "--gate", gate)
        charter = newest_charter(repo)
        [routes] = [line for line in charter.read_text().split("\n") if line.startswith("routes: claude, ")]
        assert routes.endswith(", work")
        charter.write_text(charter.read_text().replace(routes, "routes: claude, work"))
        story = cli("run", "--headless").stdout
        used = json.loads(cli("usage", "--json").stdout)

    assert landed(repo) == ["T-1"], story
    assert git(repo, "show", "main:f1") == f"{home}/.claude-work"
    assert "handed from claude to work" in newest_closeout(repo).read_text()
    assert first.refused
    assert not any("Of the second set-up." in json.dumps(body) for body in first.refused)
    assert any("Of the second set-up." in json.dumps(body) for body in rig.requests("anthropic"))
    assert list((home / ".claude-work/projects").glob("*/*.jsonl"))
    tokens = {row["provider"]: row["tokens"] for row in used["agents"]}
    assert (tokens.get("claude", 0), tokens["work"]) == (0, 2 * sum(claude.USAGE.values()))
