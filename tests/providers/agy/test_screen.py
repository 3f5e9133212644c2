"""Screens that the stand-in does not draw, put together from descriptions of agy."""

from dataclasses import replace

import pytest

from loopdeck.model.chat import Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Role
from loopdeck.model.screen import ProgramStatus, Snapshot
from loopdeck.model.signals import ToolRequest
from loopdeck.model.states import State
from loopdeck.providers.agy import PROVIDER

RULE = "─" * 70
TURN = f"{'─' * 60}\n> Fix the cart\n"
HINT = f"\n  ↑/↓ Navigate\nesc to cancel{'Model · low':>57}"


def box(above="", text="", below="", left="? for shortcuts", right="Model · low", rule=RULE):
    return f"{TURN}{above}\n{rule}\n> {text}\n{rule}\n{below}{left}{right:>{70 - len(left)}}"


def dialog(heading, about, *labels):
    options = "".join(f"{' ' if number > 1 else '>'} {number}. {label}\n" for number, label in enumerate(labels, 1))
    return f"{TURN}\n{heading}\n{RULE}\n\n{about}\n{options}{HINT}"


def command(text):
    return dialog(
        "Command", f"Requesting permission for:\n{text}\n\nRun this command?", "Yes, run command", "No, cancel"
    )


def read(text, status=None):
    return PROVIDER.screen.read(replace(Snapshot.from_text(text), status=status))


SCREENS = {
    "idle": {
        "a warning": box("\n⚠ Warning\n  ⎿  A hook failed to load.\n"),
        "a quoted limit": box("\n  It said:\n\n  ⚠ Individual quota reached.\n  Resets in 2h.\n"),
        "a quoted spinner": box("\n  ⣷  Generating...\n"),
        "a spinner left in the history": box("⣷  Generating...\n\n  Fixed.\n"),
        "an error that a reply followed": box("\n⚠ Agent execution terminated due to error.\n\n  Fixed.\n"),
        "a tool's error": box("\n● Bash(make)\n  ⎿  Error: make failed\n"),
        "a quoted card": box("\n   ┃ self needs approval for Bash\n   ┃ ctrl+k approve · alt+j manage\n"),
        "a list as a draft": box(text="1. Yes\n  2. No", left=""),
        "a draft while offline": box(text="hello", left="", right=""),
        "a plan that waits": box(f"\n  Here is the plan.\n{'1 artifact · /artifact to review':>70}"),
        "rules as wide as a turn's": box("\n  Fixed.\n", rule="─" * 60),
        "another status line": box(left="main | 12%", right=""),
    },
    "working": {
        "a retry": box("⣷  Model unavailable (attempt 2/10), retrying in 12s", left="esc to cancel"),
        "a reply that streams": box("\n  The cart", left="esc to cancel"),
        "a draft and a tip": box("⣷  Working...\n└ Tip: try it", "and then", left=""),
        "a tall status line": box("⣷  Working...", below="status\n" * 8, left="status", right=""),
        "the seasonal theme": box("🌔  Working...", rule="━" * 70, left="status", right=""),
    },
    "limited": {
        "on two lines": box("\n⚠ Individual quota reached. Ask your administrator.\nResets in 143h57m55s.\n"),
        "with an id": box("\n⚠ Individual quota reached.\n\n  Resets in 1h.\n\nError ID: 1\n"),
        "as a result": box("\n  ⎿  Individual quota reached. Resets in 1h.\n"),
    },
    "error": {
        "after a tool": box("\n● Bash(make)\n\n⚠ Agent execution terminated due to error.\n"),
        "under a notice": box("\n  ⎿  Agent execution terminated due to error.\n\n ┃ News\n ┃ esc to dismiss"),
    },
    "signin": {
        "after a turn": f"{TURN}● Ran\n\n Select login method:\n > 1. One\n   2. Two\n\n   ↑/↓ Navigate",
        "expired": box("\n⚠ Authentication expired. Please log back in.\n"),
        "the code": " Open this link:\n\n https://accounts.google.com/o/oauth2/auth?x\n\n > \n\n enter Submit",
    },
    "overlay": {
        "the survey": box("\n How's the CLI experience so far?\n [1] Good  [2] Bad  [0] Skip\n"),
        "a numbered picker": box(below="Models\n\n> 1. Swift\n  2. Deep\n\nKeyboard: esc Cancel\n", left=""),
        "a panel that is half drawn": box(below="Rewind\n> (current)\n", left="", right=""),
        "a panel with no keys": box(below="Context\n  12% used\n", left=""),
        "a panel that fills the screen": "Changes\n\n  cart.py\n\n↑/↓ Scroll · esc Close",
    },
    "permission": {
        "an early build": dialog("Command", "   make\n\nDo you want to proceed?", "Yes", "No"),
        "a blocked subagent with no card": box(below=f"  ● Agent(self: Helper)  Blocked · Bash · 3s\n{RULE}\n"),
        "a new kind": dialog("Browser", "Open the shop?", "Yes, allow it", "Later"),
    },
    "question": {
        "unknown wording": dialog("Telemetry", "Pick one", "Onward", "Backward"),
        "that offers yes and no": dialog("Question", "Question 1/1: Ship?\n", "Yes", "No", "Write-in..."),
    },
    "unknown": {"history alone": TURN + "\n  Fixed.", "a box with no footer": f"{RULE}\n>\n{RULE}"},
}


@pytest.mark.parametrize(
    ("state", "text"),
    [
        pytest.param(state, text, id=f"{state}: {name}")
        for state, kind in SCREENS.items()
        for name, text in kind.items()
    ],
)
def test_states(state, text):
    assert read(text).state == state


def test_background_work_leaves_the_box_free():
    reading = read(box(below=f"  ● [10:00:00] make running\n{RULE}\n", right="Model · low · 1 task(s) · /tasks"))
    assert (reading.state, reading.draft, reading.background) == (State.IDLE, "", True)


def test_a_report_is_believed_where_the_screen_says_nothing():
    assert read(box(), ProgramStatus("working")).state is State.WORKING
    assert read(box(), ProgramStatus("blocked", "auth")).state is State.UNKNOWN
    assert read(box(), ProgramStatus("error", message="Individual quota reached.")).state is State.LIMITED
    assert read("", ProgramStatus("blocked", "permission")).state is State.PERMISSION


def test_no_wrong_key_a_list_in_a_command_is_not_its_menu():
    shown = read(command("   cat <<EOF\n   1. Yes\n   2. Yes\n   EOF")).dialog
    assert [option.role for option in shown.options] == [Role.YES, Role.NO]
    assert shown.subject == "cat <<EOF\n1. Yes\n2. Yes\nEOF"


def test_no_wrong_key_a_dialog_that_lost_its_top_is_cut():
    assert not read(command("   make")).dialog.cut
    assert read(command("   make").split("for:\n")[1]).dialog.cut


def test_no_wrong_key_an_open_amend_field_takes_no_digit():
    shown = read(command("   make").replace("run command\n", "and tell it what to do next\n    > █\n")).dialog
    with pytest.raises(Refusal):
        next(PROVIDER.screen.answer(shown, Choice((1,))))


def test_no_wrong_key_uncovering_never_approves():
    card = read(box("\n ┃ self needs approval for Bash\n ┃ ● Bash(make)\n ┃ ctrl+k approve · alt+j manage"))
    with pytest.raises(Refusal):
        next(PROVIDER.screen.uncover(card))


def test_a_request_matches_only_the_dialog_that_shows_it():
    def matching(text, tool, subjects):
        return [PROVIDER.events.matches(read(text).dialog, ToolRequest("1", tool, *subject)) for subject in subjects]

    assert matching(command("   make"), Tool.RUN, [("make",), ("make clean",)]) == [True, False]
    hidden = command("   make\n   ⋯ (2 lines hidden)")
    assert matching(hidden, Tool.RUN, [("make\na\nb",), ("rm\na\nb",)]) == [True, False]
    edit = dialog("Pending edit", "/a.py  +1 -1\n  1  -  x = 1\n  1  +  x = 2\n\nAccept?", "Yes, accept it", "No")
    edits = [("/a.py", "-1\n+2\n"), ("/a.py", "-1\n+3\n"), ("/a.p", "-1\n+2\n")]
    assert matching(edit, Tool.EDIT, edits) == [True, False, False]


@pytest.mark.parametrize("rows", ["> 1. [x] A\n  2. [ ] B", "> [x] 1. A\n  [ ] 2. B", "> [x] A\n  [ ] B"])
def test_ticks_are_read_wherever_they_stand(rows):
    shown = read(dialog("Question", f"Question 1/1: Which?\n\n{rows}")).dialog
    assert (shown.multiple, [(each.label, each.checked) for each in shown.options]) == (
        True,
        [("A", True), ("B", False)],
    )
