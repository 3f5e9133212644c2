"""Goals with the real CLIs, through the commands."""

import json
import time

import pytest

from tests.harness import running_deck
from tests.runner.loops import add_task, landed, write_charter
from tests.support import git, wait_until

APIS = {"claude": "anthropic", "codex": "openai", "pi": "openai"}
CRITERIA = [{"text": "It greets", "command": "echo greeting: && grep hello greeting"}, {"text": "It is polite"}]


def script(rig, provider, by_prompt):
    """Each step is a tool's name and arguments, or a file's name and text. Returns what the goal's text must hold."""
    scripts = {key: [_step(provider, *step) for step in steps] for key, steps in by_prompt.items()}
    if provider == "claude":
        (turns,) = scripts.values()
        rig.script("anthropic", {"goal": turns})
        return "#goal"
    rig.script("openai", {key: " ".join([*steps, "[[say Finished.]]"]) for key, steps in scripts.items()})
    return ""


def _step(provider, name, what):
    if isinstance(what, str):
        command = f"echo {what} >{name}"
        if provider == "claude":
            return {"tools": [["Bash", {"command": command}]]}
        return f"[[patch {name} {what}]]"
    if provider == "claude":
        return {"tools": [[f"mcp__loopdeck__{name}", what]]}
    how = f"mcp loopdeck {name}" if provider == "codex" else f"tool mcp__loopdeck__{name}"
    return f"[[{how} {json.dumps(what)}]]"


def until(cli, condition, timeout=90):
    def shown():
        status = cli.status()
        return "\n".join([str(status), *(cli("capture", agent["name"]).stdout for agent in status["agents"])])

    return wait_until(lambda: condition() or time.sleep(0.3), shown, timeout)


def item(cli, kind):
    return until(cli, lambda: next((each for each in cli.status()["inbox"] if each["kind"] == kind), None))


def heard(rig, provider):
    return json.dumps(rig.requests(APIS[provider]))


@pytest.mark.parametrize("provider", APIS)
def test_a_goal_goes_from_proposal_to_merge_and_an_early_claim_is_told_what_fails(rig, repo, provider):
    tag = script(rig, provider, {"Propose how": [("propose", {"criteria": CRITERIA})]})
    with running_deck(repo) as cli:
        cli("goal", f"Greet the customer {tag}", "--provider", provider)
        proposal = item(cli, "criteria")
        assert "grep hello greeting" in proposal["text"]

        report = ("report_result", {"summary": "It greets.", "proof": "It says hello, which is polite."})
        steps = [("draft", "hi"), ("check_done", {}), ("greeting", "hello"), report, ("check_done", {})]
        script(rig, provider, {"It is reached when": steps})
        cli("answer", proposal["id"], "yes")
        sign_off = item(cli, "criteria")
        assert "which is polite" in sign_off["text"]
        assert "0 of 1 commands pass" in heard(rig, provider)
        assert "grep: greeting: No such file" in heard(rig, provider)

        cli("answer", sign_off["id"], "yes")
        merge = item(cli, "merge")
        assert "+hello" in merge["diff"]
        assert not (repo / "greeting").exists()
        cli("answer", merge["id"], "yes")
        until(cli, lambda: cli.status()["goals"][0]["state"] == "merged")
        (goal,) = cli.status()["goals"]
        assert [each["state"] for each in goal["criteria"]] == ["passing"] * 2
        assert goal["checks"] == 2
        assert goal["tokens"] > 0
    assert git(repo, "show", "main^2:greeting") == (repo / "greeting").read_text().strip() == "hello"


def test_done_is_measured_for_a_goal_beside_a_loop_that_moves_its_base(rig, repo):
    work = {"It is reached when": "[[say All done.]]", "is not reached": "[[patch f 1]] [[say Now.]]"}
    rig.script("openai", {**work, "Lane: w1": "[[patch f1 1]] [[say Added.]]"})
    add_task(repo, 1, "Add the file f1.")
    write_charter(repo, provider="codex")
    with running_deck(repo) as cli:
        cli("goal", "Add f", "--check", "cat f", "--provider", "codex", "--yes")
        cli("run", "--headless")
        merge = until(cli, lambda: next((each for each in cli.status()["inbox"] if "goal1" in each["title"]), None))
        assert "cat: f: No such file" in heard(rig, "codex")
        assert [(goal["turns"], goal["checks"]) for goal in cli.status()["goals"]] == [(2, 2)]
        cli("answer", merge["id"], "yes")
        until(cli, lambda: cli.status()["goals"][0]["state"] == "merged")
    assert (landed(repo, "main^1"), git(repo, "ls-files").split()) == (["T-1"], ["README.md", "f", "f1"])


def test_a_check_that_takes_90_seconds_gets_its_verdict_through(rig, repo):
    tag = script(rig, "claude", {"": [("f", "1"), ("check_done", {})]})
    with running_deck(repo) as cli:
        cli("goal", f"Add f {tag}", "--check", "test -f f && sleep 90", "--provider", "claude", "--yes")
        until(cli, lambda: "The verdict comes as a message." in heard(rig, "claude"))
        assert cli.status()["goals"][0]["criteria"][0]["state"] == "running"
        until(cli, lambda: "The verdict of check_done is DONE" in heard(rig, "claude"), 180)
        assert "+++ b/f" in item(cli, "merge")["diff"]
        assert cli.status()["goals"][0]["checks"] == 1
