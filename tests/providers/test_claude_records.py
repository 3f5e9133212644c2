"""Claude Code's launch files, and what its hooks, status line and transcripts become."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import RequestSettled, SessionKnown, Spent
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import ContextUsage, UsageWindow
from loopdeck.providers.claude import PROVIDER
from loopdeck.providers.ports import EVENTS_FILE, Install, LaunchOptions, Session

FIXTURES = Path(__file__).parent / "fixtures/claude"
STATUS = json.loads((FIXTURES / "events.jsonl").read_text().splitlines()[-1])
parse = PROVIDER.events.parse


@pytest.fixture
def install(home):
    return Install("claude", {"HOME": str(home)})


@pytest.fixture
def start(tmp_path):
    folder = tmp_path / "it's $(a) folder"
    folder.mkdir()
    return LaunchOptions("w1", tmp_path, folder, Autonomy.ASK, "new-id")


def settings(install, start):
    return json.loads(PROVIDER.launch(install, start).files["claude-settings.json"])


def shell(command, record):
    return subprocess.run(
        ["sh", "-c", command], input=json.dumps(record), capture_output=True, text=True, check=True
    ).stdout


def events(start):
    return [json.loads(line) for line in (start.folder / EVENTS_FILE).read_text().splitlines() if line]


def request(tool, cwd="/nowhere", **arguments):
    return parse({"hook_event_name": "PermissionRequest", "cwd": str(cwd), "tool_name": tool, "tool_input": arguments})[
        0
    ]


def dialog(name):
    return PROVIDER.screen.read(Snapshot.from_text((FIXTURES / f"permission-{name}.txt").read_text())).dialog


@pytest.mark.parametrize(
    ("version", "status", "state"),
    [
        ("2.1.358 (Claude Code)", '{"loggedIn": true}', Readiness.READY),
        ("2.1.358 (Claude Code)", '{"loggedIn": false}', Readiness.SIGNIN),
        ("1.0.9 (Claude Code)", "", Readiness.UNSUPPORTED),
        ("something else", "", Readiness.UNSUPPORTED),
    ],
)
def test_detect(tmp_path, version, status, state):
    program = tmp_path / "claude"
    program.write_text(f"#!/bin/sh\nif [ $1 = auth ]; then echo '{status}'; else echo '{version}'; fi\n")
    program.chmod(0o755)
    health = PROVIDER.detect(Install(str(program), {}))
    assert (health.state, bool(health.fix)) == (state, state is not Readiness.READY)


def test_a_parent_claude_codes_variables_go_and_the_owners_stay(start):
    kept = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK"), "x")
    dropped = dict.fromkeys(("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SIMPLE"), "x")
    assert PROVIDER.launch(Install("claude", kept | dropped), start).env == dict.fromkeys(dropped)


@pytest.mark.parametrize(("user", "mode"), [(1000, "bypassPermissions"), (0, "auto")])
def test_full_is_the_widest_mode_that_the_user_may_have(install, start, monkeypatch, user, mode):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert mode in PROVIDER.launch(install, replace(start, autonomy=Autonomy.FULL)).argv


def test_an_allowed_prefix_is_no_pattern_and_the_owners_settings_are_kept(install, start):
    own = json.dumps({"permissions": {"allow": ["Read"], "deny": ["Bash(rm *)"]}, "theme": "light"})
    start = replace(start, allow=("make *(x)",), extra_args=("--settings", own), tools_url="http://127.0.0.1:1/mcp")
    config = settings(install, start)
    allow = ["Read", r"Bash(make \*\(x\))", r"Bash(make \*\(x\) *)", "mcp__loopdeck"]
    assert (config["permissions"], config["theme"]) == ({"allow": allow, "deny": ["Bash(rm *)"]}, "light")
    assert PROVIDER.launch(install, start).argv.count("--settings") == 1


@pytest.mark.parametrize("change", [{"model": "--print"}, {"resume": "-c"}, {"extra_args": ("--settings=gone.json",)}])
def test_a_launch_that_cannot_mean_what_it_says_is_refused(install, start, change):
    with pytest.raises(Refusal):
        PROVIDER.launch(install, replace(start, **change))


def test_parallel_hooks_append_whole_lines_and_never_fail(install, start):
    command = settings(install, start)["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]
    records = [{"text": letter * 300_000} for letter in "abcdef"]
    with ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(lambda record: shell(command, record), records))
    assert sorted(events(start), key=str) == records
    shutil.rmtree(start.folder)
    assert shell(command, {}) == ""


def test_the_status_is_recorded_when_it_changes_and_always_reaches_the_owners_line(install, start, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"statusLine": {"command": "cat", "padding": 2}}))
    line, status = settings(install, start)["statusLine"], STATUS["status"]
    later = {**status, "cost": {**status["cost"], "total_duration_ms": 99_999}}
    for each in (status, later, {**later, "rate_limits": {}}):
        assert json.loads(shell(line["command"], each)) == each
    assert (line["padding"], len(events(start))) == (2, 2)


def test_the_status_gives_context_dollars_and_windows():
    at = STATUS["at"]
    assert parse(STATUS) == (
        ContextUsage(16500, 1_000_000),
        Spent(STATUS["status"]["session_id"], 0.0109),
        UsageWindow("claude", "default", "five_hour", 0, 1798195667, at),
        UsageWindow("claude", "default", "weekly", 40, 1798488467, at),
    )
    cold = {**STATUS["status"], "prompt_cache": {"warm": False, "ttl": "1h", "expires_at": at + 3600}}
    assert parse({"at": at + 4000, "status": cold})[-1].read_at == at


@pytest.mark.parametrize(
    ("resets", "now", "expected"),
    [
        ("10:51am (UTC)", "2026-12-25T08:51Z", "2026-12-25T10:51Z"),
        ("1am (Asia/Kolkata)", "2026-12-31T23:00+05:30", "2027-01-01T01:00+05:30"),
        ("12am (America/New_York)", "2026-12-25T22:00-05:00", "2026-12-26T00:00-05:00"),
        ("4am (Europe/Paris)", "2027-03-28T00:30+01:00", "2027-03-28T04:00+02:00"),
        ("Jan 2, 3pm (Europe/Paris)", "2026-12-29T12:00Z", "2027-01-02T15:00+01:00"),
    ],
)
def test_reset_times_across_zones_midnight_and_daylight_saving(resets, now, expected):
    now, expected = (datetime.fromisoformat(text).timestamp() for text in (now, expected))
    assert PROVIDER.limits.reset_time(f"You've hit your limit · resets {resets}", now) == expected


def test_no_wrong_key_a_request_matches_only_the_dialog_that_shows_it(tmp_path):
    (tmp_path / "cart.py").write_text("def total(items):\n    return sum(items)\n")
    edit = {"file_path": str(tmp_path / "cart.py"), "old_string": "sum(items)", "new_string": "round(sum(items), 2)"}
    tall = " && \\\n".join(f"touch build/artifact_number_{number}.txt" for number in range(70))
    right = {
        "bash": request("Bash", command="touch built.txt"),
        "bash-overflow": request("Bash", command=tall),
        "edit": request("Edit", **edit),
        "mcp": request("mcp__tickets__create_ticket", title="Cart rounds wrongly"),
        "plan-approval": request(
            "ExitPlanMode", plan="# Fix rounding\n1. Round the total\n2. Add a test\n3. Update the notes"
        ),
    }
    wrong = [
        *(request("Bash", command=command) for command in ("touchbuilt.txt", "rm x; touch built.txt", f"{tall}; rm x")),
        request("Edit", **edit | {"new_string": "round(sum(items), 3)"}),
        request("Edit", **edit | {"new_string": "round(sum(items), 2)\nimport os"}),
        request("Edit", **edit | {"file_path": str(tmp_path / "gocart.py")}),
        request("mcp__tickets__delete_ticket", title="Cart rounds wrongly"),
        request("ExitPlanMode", plan="# Another plan"),
    ]
    for name, own in right.items():
        assert [each for each in [*right.values(), *wrong] if PROVIDER.events.matches(dialog(name), each)] == [own]


def test_a_write_over_a_file_shows_what_it_removes(tmp_path):
    (tmp_path / "notes.md").write_text("old\n")
    assert request("Write", tmp_path, file_path="notes.md", content="new\n").diff.endswith("-old\n+new\n")


def test_a_conversation_is_found_listed_and_settles_its_requests(install, home):
    cwd, folder = Path("/tmp/work/shop"), home / ".claude/projects"
    folder /= os.path.realpath(cwd).replace("/", "-")
    folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "transcript.jsonl", folder / "one.jsonl")
    (folder / "empty.jsonl").write_text('{"type":"mode"}\n')
    assert [(each.id, each.title) for each in PROVIDER.transcript.list_conversations(install, cwd)] == [
        ("one", "Tidy the cart")
    ]
    assert not PROVIDER.transcript.list_conversations(install, Path("/tmp/work-shop"))
    signals, _ = PROVIDER.transcript.read(Session(cwd, install.env, "one"), {})
    edit = request("Edit", file_path=f"{cwd}/cart.py", old_string="sum(items)", new_string="round(sum(items), 2)")
    assert signals[0] == SessionKnown("one", str(folder / "one.jsonl"))
    assert RequestSettled(edit.id) in signals
    assert [each for each in signals if isinstance(each, ContextUsage)][-1] == ContextUsage(3278)
