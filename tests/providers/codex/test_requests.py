import json
import subprocess
import tomllib
from dataclasses import replace

import pytest

from loopdeck.model.reading import Dialog
from loopdeck.model.signals import RequestSettled
from loopdeck.model.states import Autonomy
from loopdeck.providers.codex import PROVIDER
from loopdeck.providers.common.allow_list import allowed
from loopdeck.providers.common.jsonl import tail
from loopdeck.providers.ports import EVENTS_FILE, Install, LaunchOptions

LISTED = ["npm test", "git status", "cd web && make > log", " "]


def request(tool, given, event="PermissionRequest"):
    (signal,) = PROVIDER.events.parse({"hook_event_name": event, "tool_name": tool, "tool_input": given, "cwd": "/s"})
    return signal


@pytest.mark.parametrize(
    "command",
    ["npm test", "npm  test -- 'a; b' \"c d\"", "git status && npm test 2>&1", "npm test\n", "cd web && make > log"],
)
def test_a_listed_command_is_allowed(command):
    assert allowed(command, LISTED)


@pytest.mark.parametrize(
    "rest",
    ["er", "; rm x", "\nrm x", " & rm x", " | sh", " $(rm x)", ' "`rm x`"', " > x", " 2>&1x", " <(rm x)", " *", " 'x"],
)
def test_no_wrong_key_nothing_rides_along_with_a_listed_command(rest):
    assert not allowed("npm test" + rest, LISTED)


@pytest.mark.parametrize("command", ["", ";", "npm", "X=1 npm test", "cd web", "cd web && make > log; rm x"])
def test_no_wrong_key_a_part_of_a_listed_line_is_not_listed(command):
    assert not allowed(command, LISTED)


def test_the_hook_of_a_launch_approves_what_is_listed_and_records_the_rest(tmp_path):
    folder = tmp_path / "it's 日本 👩"
    folder.mkdir()
    start = LaunchOptions("a", tmp_path, folder, Autonomy.EDIT, "", allow=("echo 'a b'",), effort='h"igh', network=True)
    launch = PROVIDER.launch(Install("codex", {}), start)
    for name, text in launch.files.items():
        (folder / name).write_text(text)
    config = tomllib.loads("\n".join(launch.argv[index + 1] for index, arg in enumerate(launch.argv) if arg == "-c"))
    assert config["model_reasoning_effort"] == 'h"igh' and config["sandbox_workspace_write"]["network_access"]
    assert "--no-daemon" in launch.argv and "--dangerously-bypass-hook-trust" not in launch.argv

    def hook(command):
        payload = {"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": command}}
        line = config["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]
        return subprocess.run(line, shell=True, input=json.dumps(payload), text=True, capture_output=True).stdout

    assert '"allow"' in hook("echo 'a b' c") and hook("echo a b") == ""
    assert [PROVIDER.events.parse(line)[0].text for line in tail(folder / EVENTS_FILE).records] == ["echo a b"]


def test_no_flag_of_the_owners_own_command_line_is_given_twice(tmp_path):
    own = ("--no-daemon", "-C", "web", "--model=mine", "-s", "workspace-write")
    start = LaunchOptions("a", tmp_path, tmp_path, Autonomy.ASK, "", model="other", extra_args=own, own_mode=True)
    argv = PROVIDER.launch(Install("codex", {}), start).argv
    assert [arg for arg in argv if arg.startswith("--")] == ["--no-daemon", "--model=mine"]


def test_a_patch_matches_by_its_files_and_is_settled_by_its_result():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-x\n+y\n*** Delete File: c\n*** End Patch"
    asked = request("apply_patch", {"command": patch})
    assert asked.diff == "--- a.py\n+++ b.py\n@@\n-x\n+y\n--- c\n+++ /dev/null\n"
    dialog = Dialog("Edit files", "Destination: /s/a.py\nDestination: /s/b.py\nDestination: /s/c\n\nEdited 2 files")
    assert PROVIDER.events.matches(dialog, asked)
    assert not PROVIDER.events.matches(replace(dialog, subject="Destination: /s/a.py"), asked)
    assert request("apply_patch", {"command": patch}, "PostToolUse") == RequestSettled(asked.id)


def test_no_wrong_key_only_a_cut_dialog_matches_a_longer_command():
    longer, dialog = request("Bash", {"command": "ls; rm x"}), Dialog("Command", "ls")
    assert not PROVIDER.events.matches(dialog, longer) and PROVIDER.events.matches(replace(dialog, cut=True), longer)


def test_an_mcp_call_matches_by_its_tool_and_the_arguments_shown():
    dialog = Dialog("MCP tool", 'Allow the my-tracker MCP server to run tool "file"?\ntitle: Cart tot...')
    calls = [("file", "Cart total"), ("file", "Tax"), ("close", "Cart total")]
    requests = [request(f"mcp__my_tracker__{tool}", {"title": title}) for tool, title in calls]
    assert [PROVIDER.events.matches(dialog, each) for each in requests] == [True, False, False]
