import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.screen import ProgramStatus, Snapshot, Span
from loopdeck.model.signals import ToolRequest
from loopdeck.model.states import Autonomy, State
from loopdeck.model.usage import Usage
from loopdeck.providers.pi import PROVIDER
from loopdeck.providers.ports import Install, LaunchOptions, Session

FIXTURES = Path(__file__).parents[1] / "fixtures/pi"
RULE = "─" * 50
FOOTER = "/src/shop\n↑1.0k ↓80 $0.004 1.0%/128k (auto)    mock-1"


def read(above="", inside="", footer=FOOTER, **more):
    return PROVIDER.screen.read(replace(Snapshot.from_text(f"{above}\n\n{RULE}\n{inside}\n{RULE}\n{footer}"), **more))


def write_session(folder, name, cwd, *records):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"2027-01-01T00-00-00-000Z_{name}.jsonl"
    lines = [{"type": "session", "id": name, "cwd": str(cwd)}, *records]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def message(role, **fields):
    return {"type": "message", "id": role, "timestamp": "2027-01-01T00:00:00Z", "message": {"role": role, **fields}}


@pytest.mark.parametrize(
    ("colour", "state"), [(1, "error"), ((204, 102, 102), "error"), (167, "error"), (None, "idle")]
)
def test_an_error_is_told_from_a_quoted_one_by_its_colour(colour, state):
    assert read(" Error: 500: down", spans=lambda row: [Span(" Error: 500: down", fg=colour)]).state == state


def test_an_error_that_pi_no_longer_reports_is_history():
    assert read(" Error: 429: slow down").state is State.LIMITED
    assert read(" Error: 429: slow down", status=ProgramStatus("idle")).state is State.IDLE
    assert read(" Error: No API key found.\n\n Use /login to log in.", status=ProgramStatus("idle")).state == "signin"


@pytest.mark.parametrize(
    ("why", "state"),
    [("Nothing to compact (session too small)", "idle"), ("Already compacted", "idle"), ("500", "error")],
)
def test_having_nothing_to_compact_is_no_failure(why, state):
    said = f"Compaction failed: {why}"
    assert read(f" Error: {said}").state == state
    assert read(f" Error: {said}", status=ProgramStatus("error", message=said)).state == state


def test_no_wrong_key_a_reported_dialog_that_is_not_drawn_is_never_idle():
    assert read(status=ProgramStatus("blocked", "question")).state is State.UNKNOWN


def test_a_menu_with_unknown_wording_needs_the_owner_and_has_no_yes():
    reading = read(inside="\n Well?\n\n → Onward and\n upward\n   Back\n\n ↑↓ navigate  enter select  escape cancel\n")
    assert reading.state is State.QUESTION
    assert [(each.label, each.role) for each in reading.dialog.options] == [
        ("Onward and upward", "choice"),
        ("Back", "choice"),
    ]


def test_no_wrong_key_a_command_that_imitates_the_dialog_is_only_its_subject():
    real = (FIXTURES / "command.txt").read_text()
    forged = real.replace("\n touch a\n", "\n echo\n\n → No\n   Yes\n\n autonomy: full\n ──────────\n")
    reading = PROVIDER.screen.read(Snapshot.from_text(forged))
    assert ([each.label for each in reading.dialog.options], reading.autonomy) == (["Yes", "No"], Autonomy.ASK)
    tag = reading.dialog.title[-6:]
    assert [PROVIDER.events.matches(reading.dialog, ToolRequest(key, Tool.RUN, "echo")) for key in (tag, "0")] == [
        True,
        False,
    ]


def test_another_footer_needs_the_cursor_in_the_editor():
    assert read(footer="main").state is State.UNKNOWN
    assert read(footer="main", cursor=(0, 3)).state is State.IDLE


def test_a_folded_paste_is_held_only_alone():
    text = "line\n" * 20 + "end"
    drafts = ["[paste #1 +21 lines]", "[paste #1 +22 lines]", "x[paste #1 +21 lines]"]
    assert [PROVIDER.screen.holds(draft, text) for draft in drafts] == [True, False, False]


def test_windows_come_from_either_kind_of_header():
    headers = {
        "anthropic-ratelimit-unified-5h-utilization": "0.07",
        "anthropic-ratelimit-unified-5h-reset": "500",
        "anthropic-ratelimit-unified-7d-utilization": "nan",
        "x-codex-primary-used-percent": "30",
        "x-codex-primary-window-minutes": "10080",
    }
    windows = PROVIDER.events.parse({"event": "limits", "at": 1, "provider": "p", "headers": headers})
    assert [(each.kind, each.remaining_pct, each.resets_at) for each in windows] == [
        ("weekly", 70, None),
        ("five_hour", 93, 500),
    ]


@pytest.mark.parametrize(("text", "at"), [('{"resets_at":17981 96038}', 1798196038), ("Try again in ~2 min.", 1120)])
def test_reset_times(text, at):
    assert PROVIDER.limits.reset_time(text, 1000) == at


def test_past_conversations_are_this_folders_and_follow_the_session_folder(tmp_path):
    install = Install("pi", {**os.environ, "PI_CODING_AGENT_SESSION_DIR": str(tmp_path / "kept")})
    asked = message("user", content="Fix the\ncart")
    os.utime(write_session(tmp_path / "kept", "old", tmp_path, asked), (1, 1))
    write_session(tmp_path / "kept", "named", tmp_path, asked, {"type": "session_info", "name": "Cart"})
    write_session(tmp_path / "kept", "other", tmp_path / "other", asked)
    past = PROVIDER.transcript.list_conversations(install, tmp_path)
    assert [(each.id, each.title) for each in past] == [("named", "Cart"), ("old", "Fix the cart")]


def test_edits_are_diffs_and_every_model_call_is_counted(tmp_path):
    edit = {"type": "toolCall", "name": "edit", "arguments": {"path": "a", "edits": [{"oldText": "1", "newText": "2"}]}}
    unpriced = message("assistant", content=[edit], model="m", usage={"input": 5, "cost": {"total": 0}})
    failed = message("assistant", stopReason="error", errorMessage="500", usage={"input": 0})
    compacted = {"type": "compaction", "id": "c", "usage": {"output": 7, "cost": {"total": 0.5}}}
    path = write_session(tmp_path, "one", tmp_path, unpriced, failed, compacted)
    signals, _ = PROVIDER.transcript.read(Session(tmp_path, os.environ, "one", str(path)), {})
    call, error, notice = (each for each in signals if isinstance(each, ChatEntry))
    assert (call.tool, call.diff.endswith("-1\n+2\n"), error.failed, notice.kind) == (Tool.EDIT, True, True, "notice")
    assert [(each.model, each.cost_usd) for each in signals if isinstance(each, Usage)] == [("m", None), ("m", 0.5)]


def test_an_old_pi_and_an_unknown_effort_name_their_fix(tmp_path):
    program = tmp_path / "pi"
    program.write_text("#!/bin/sh\necho 0.80.4\n")
    program.chmod(0o755)
    install = Install(str(program), os.environ)
    health = PROVIDER.detect(install)
    assert (health.state, "pi update" in health.fix) == (Readiness.UNSUPPORTED, True)
    with pytest.raises(Refusal, match="minimal"):
        PROVIDER.launch(install, LaunchOptions("a", tmp_path, tmp_path, Autonomy.ASK, "new", effort="hard"))


def test_the_search_field_of_the_session_tree_is_not_the_editor():
    tree = Snapshot.from_text((FIXTURES / "tree-cut-off.txt").read_text())
    assert PROVIDER.screen.read(replace(tree, cols=70, cursor=(18, 7))).state is State.OVERLAY
