import json
import os
import sys

from loopdeck.store.paths import DeckPaths
from tests.harness import running_deck
from tests.runner.loops import add_task
from tests.support import loopdeck, worktrees_of


def test_an_agent_driven_from_the_command_line(repo):
    worktree = worktrees_of(repo) / "loopdeck-a"
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--prompt", "[[permit touch made]] [[say Made it]]")
        cli("wait", "a", "--until", "permission", "--timeout", "60")
        status = cli.status()
        [agent], [item] = status["agents"], status["inbox"]
        assert (agent["provider"], agent["state"], agent["worktree"]) == ("standin", "permission", str(worktree))
        assert (item["agent"], item["kind"], item["text"]) == ("a", "permission", "touch made")
        completing = {"_LOOPDECK_COMPLETE": "bash_complete", "COMP_WORDS": "loopdeck send ", "COMP_CWORD": "2"}
        assert loopdeck(repo, env=os.environ | completing).stdout == "plain,a\n"
        assert "  3. No" in cli("status").stdout
        assert cli("status", "--short").stdout == "?1\n"
        cli("send", "a", "--help is text too [[say Got it]]")
        cli("answer", item["id"], "yes")
        assert "stale" in cli("answer", item["id"], "yes", check=False).stderr
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        assert (worktree / "made").exists()
        assert "Got it" in cli("capture", "a").stdout
        assert json.loads(cli("chat", "a", "--json").stdout)["entries"][-1]["text"] == "Got it"
        late = cli("wait", "a", "--until", "question", "--timeout", "0", check=False)
        assert (late.returncode, "It is idle" in late.stderr) == (1, True)
        cli("send", "a", "[[until never]]")
        cli("wait", "a", "--until", "working", "--timeout", "60")
        cli("send", "a", "And the docs")
        assert cli("close", "a").stderr.endswith("Not sent to a: And the docs\n")
        assert 'No agent is named "a"' in cli("capture", "a", check=False).stderr
        assert worktree.exists()
        cli("new", "b", "--provider", "standin", "--no-worktree", "--prompt", "[[until never]]")
        cli("send", "b", "- And the tests")
        assert cli("stop").stderr == "Not sent to b: - And the tests\n"
    assert "b was closed before it was sent: - And the tests" in DeckPaths.find(repo).log.read_text()
    assert loopdeck(repo, "status", check=False).returncode == 1


def test_a_hosted_agent_is_refused_the_owners_commands(repo):
    command = f"{sys.executable} -m loopdeck shell mine > refused 2>&1"
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", f"[[run {command}]]")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        assert "owner" in (repo / "refused").read_text()
        assert [agent["name"] for agent in cli.status()["agents"]] == ["a"]


def test_bad_usage_exits_2_and_a_refusal_1(repo):
    assert loopdeck(repo, "wait", "a", "--until", "bored", check=False).returncode == 2
    assert loopdeck(repo, "--foreground", "status", check=False).returncode == 2
    assert '"caf\\udce9" is not UTF-8' in loopdeck(repo, "send", "a", os.fsdecode(b"caf\xe9"), check=False).stderr
    refused = loopdeck(repo, "explain", "--provider", "claud", "screen.txt", check=False)
    assert (refused.returncode, "Available: claude" in refused.stderr) == (1, True)


def test_explain_reads_pty_bytes(repo):
    (repo / "s.raw").write_text("\x1b[1m Run\r\n\x1b[m│ make\r\n  1. Yes\r\n  2. No\r\n press a number")
    env = os.environ | {"LOOPDECK_STANDIN": "1"}
    found = json.loads(
        loopdeck(repo, "explain", "--provider=standin", "--size=20x6", "--json", "s.raw", env=env).stdout
    )
    assert (found["state"], found["options"], found["screen"][1]) == ("permission", ["Yes", "No"], "│ make")


def test_doctor_names_each_provider_with_its_fix(repo, tmp_path):
    found = json.loads(loopdeck(repo, "doctor", "--json", env=os.environ | {"PATH": str(tmp_path)}).stdout)["providers"]
    assert [each["name"] for each in found] == ["claude", "codex", "pi", "agy", "opencode", "copilot"]
    assert all(each["state"] == "not_installed" and each["fix"] for each in found)


def test_doctor_names_a_default_provider_that_does_not_exist(repo):
    (repo / "loopdeck.toml").write_text('provider = "codex."')
    assert 'No provider is named "codex.". Available: claude' in loopdeck(repo, "doctor", check=False).stderr


def test_a_title_that_the_terminals_encoding_lacks_is_still_listed(repo):
    add_task(repo, 1, title="Price in ₹")
    assert "Price in ?" in loopdeck(repo, "board", env=os.environ | {"PYTHONIOENCODING": "latin-1"}).stdout
