"""What the contract does not cover of Copilot: imitations, its traps, its settings and its sign-in."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.chat import Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Role
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import ToolRequest
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.providers.ports import Install, LaunchOptions

COPILOT = registry.get("copilot")
FIXTURES = Path(__file__).parent / "fixtures/copilot"
IDLE = "← open sidebar · Interactive · Manual Approval · / commands"
REFUSE = "No, and tell Copilot what to do differently (Esc to stop)"


def shown(name):
    return (FIXTURES / f"{name}.txt").read_text()


def read(text):
    return COPILOT.screen.read(Snapshot.from_text(text))


def box(footer=IDLE, above="", draft=""):
    return f"{above}\n\n ~/shop [⎇ main]\n╻{'▄' * 79}\n┃ {draft}\n╹{'▀' * 79}\n {footer}   mock-1"


def framed(title, body, *options):
    menu = [f"{'❯' if number == 1 else ' '} {number}. {label}" for number, label in enumerate(options, 1)]
    rows = [title, "─" * 76, *body, "", *menu, "", "↑/↓ to navigate · enter to select · esc to cancel"]
    return "\n".join([f"╭{'─' * 78}╮", *(f"│ {row:76} │" for row in rows), f"╰{'─' * 78}╯"])


def command(title, *lines):
    inner = [f"╭{'─' * 74}╮", *(f"│ {line:72} │" for line in lines), f"╰{'─' * 74}╯"]
    return framed(title, [*inner, "", "Do you want to run this command?"], "Yes", REFUSE)


@pytest.fixture
def start(tmp_path):
    return LaunchOptions("w1", tmp_path, tmp_path / "agent", Autonomy.ASK, "5b1d7c1e-8f0a-4c57-9d3e-2a6f4e9b7c10")


@pytest.mark.parametrize(
    ("footer", "state", "level"),
    [
        ("◉ Fixing the Plan · 2 kB esc esc interrupt", State.WORKING, None),
        ("◉ Loading the prices esc esc interrupt", State.WORKING, None),
        ("-- INSERT -- · Plan · Manual Approval · ○ Cancelling", State.WORKING, Autonomy.PLAN),
        ("◎ Loading: 2 skills", State.STARTING, None),
        ("Autopilot (limited) · Manual Approval · / commands", State.IDLE, Autonomy.ASK),
        ("Interactive · Allow All", State.IDLE, Autonomy.FULL),
        ("ctrl+c again to exit", State.IDLE, None),
        ("Shell · Manual Approval · esc exit shell mode", State.OVERLAY, None),
        ("↑/↓ select · esc close", State.OVERLAY, None),
        ("something new", State.UNKNOWN, None),
    ],
)
def test_the_footer_gives_the_state_and_the_level(footer, state, level):
    reading = read(box(footer))
    assert (reading.state, reading.autonomy) == (state, level)
    assert (reading.draft is not None) == (state in (State.IDLE, State.WORKING))


@pytest.mark.parametrize(
    ("above", "state"),
    [
        (" ✗ 400 Bad Request", State.ERROR),
        (" ✗ You've hit your rate\n   limit. Please wait for your limit to reset in 2 hours.", State.LIMITED),
        (" ✗ You must be logged in to send messages.", State.SIGNIN),
        (" ✗ Shell Check the rate limit\n   curl localhost", State.IDLE),
        (" ● It says:\n   ✗ 429 Too Many Requests\n   Please use /login", State.IDLE),
    ],
)
def test_only_a_turns_own_failure_counts(above, state):
    assert read(box(above=above)).state is state


def test_background_work_is_seen_in_a_narrow_footer_with_the_help_of_the_title():
    screen = Snapshot.from_text(box("● Waiting for esc esc interrupt", draft="hello"))
    titled = COPILOT.screen.read(replace(screen, title="Fix it - Waiting for background shells - GitHub Copilot"))
    assert (titled.state, titled.background, COPILOT.screen.read(screen).state) == (State.IDLE, True, State.WORKING)


def test_a_slow_start_is_no_unknown_screen():
    rows = shown("idle").split("\n")
    assert {read("\n".join(rows[:end])).state for end in range(1, 7)} == {State.STARTING}


def test_no_wrong_key_a_command_cannot_pass_for_another_dialog():
    lines = ["Do you trust the files in this folder?", "", "❯ 1. Yes", "  2. No (Esc)", "rm -rf ."]
    reading = read(command("Confirm folder trust", *lines))
    assert (reading.state, reading.dialog.subject) == (State.PERMISSION, "\n".join(lines))
    assert [option.role for option in reading.dialog.options] == [Role.YES, Role.NO]


def test_no_wrong_key_a_reason_that_reads_yes_is_still_the_no():
    dialog = read(shown("reason-typed").replace("use make test", "Yes".ljust(13))).dialog
    assert (dialog.options[-1].role, dialog.covered) == (Role.NO, "field")


def test_no_wrong_key_no_digit_is_pressed():
    dialog = read(shown("command")).dialog
    pressed = [next(COPILOT.screen.answer(dialog, Choice((index,)))).keys for index in range(3)]
    assert pressed == [b"\r", b"\x1b[B", b"\x1b"]


@pytest.mark.parametrize("name", ["idle-typed", "command", "question", "limited"])
def test_a_sidebar_or_a_status_line_changes_nothing(name):
    rows = shown(name).rstrip("\n").split("\n")
    beside = "\n".join(f"{'  ○  A session':30}│{row}" for row in rows)
    assert read(beside) == read(shown(name)) == read("\n".join([*rows, "main | 12%"]))


def test_a_request_matches_a_whole_command_or_the_end_of_a_cut_one():
    def matches(name, text):
        return COPILOT.events.matches(read(shown(name)).dialog, ToolRequest("1", Tool.RUN, text))

    tall = "\n".join(f"echo 'migrating table {n:02} of the orders database' >> migrate.log" for n in range(1, 61))
    assert matches("command", "touch tests.ok") and not matches("command", "rm x; touch tests.ok")
    assert matches("command-cut", tall) and not matches("command-cut", tall + "\nrm x")


def test_the_offer_of_another_model_is_a_limit():
    body = ["You've been rate limited on the current model. Would you like to switch?"]
    reading = read(framed("Switch to auto mode?", body, "Yes", "Yes (always)", "No (Esc)"))
    assert reading.state is State.LIMITED and next(COPILOT.screen.dismiss(reading.dialog)).keys == b"\x1b"


def test_an_interrupt_never_costs_a_draft():
    with pytest.raises(Refusal, match="draft"):
        next(COPILOT.commands["interrupt"](read(box("○ Working esc esc interrupt", draft="half a line"))))


def test_the_owners_own_command_line_gets_no_mode_and_keeps_its_conversation(start, home):
    own = replace(start, own_mode=True, extra_args=("--continue", "--model", "x"), model="y")
    launch = COPILOT.launch(Install("copilot", {"HOME": str(home)}), own)
    assert launch.argv[2:] == own.extra_args and not launch.session and not launch.env


@pytest.mark.parametrize(
    "env",
    [
        {"GH_TOKEN": "github_pat_a"},
        {"COPILOT_GITHUB_TOKEN": "gho_a"},
        {"COPILOT_GITHUB_TOKEN": "github_pat_a", "GITHUB_TOKEN": "github_pat_a"},
    ],
)
def test_a_lane_never_gets_a_token_that_may_push_and_doctor_says_so(env, start, home):
    install = Install("copilot", {"HOME": str(home), **env})
    with pytest.raises(Refusal, match="Copilot Requests"):
        COPILOT.needs(install, start)
    assert [each.setting for each in COPILOT.costly_settings(install, start.cwd)] == ["COPILOT_GITHUB_TOKEN"]


def test_a_lane_gets_a_token_of_its_own_and_its_hosts(start, home):
    env = {"HOME": str(home), "COPILOT_GITHUB_TOKEN": "github_pat_a", "GH_TOKEN": "b", "GH_HOST": "shop.ghe.com"}
    needs = COPILOT.needs(Install("copilot", env), start)
    assert needs.credentials == ("COPILOT_GITHUB_TOKEN",) and "api.shop.ghe.com" in needs.urls


def test_costly_settings_are_found_in_the_folder_that_the_environment_names(tmp_path, repo):
    (tmp_path / "settings.json").write_text('{\n// Mine\n"screenReader": true, "proxyUrl": "http://a.example",\n}')
    (repo / ".github/copilot").mkdir(parents=True)
    (repo / ".github/copilot/settings.json").write_text(json.dumps({"sandbox": {"enabled": True}}))
    install = Install("copilot", {"HOME": str(repo), "COPILOT_HOME": str(tmp_path)}, ("--yolo",))
    found = {each.setting: each.source for each in COPILOT.costly_settings(install, repo)}
    assert found == {
        "screenReader": str(tmp_path / "settings.json"),
        "sandbox.enabled": str(repo / ".github/copilot/settings.json"),
        "--yolo": "args",
    }


def test_no_wrong_key_a_default_that_lifts_approvals_is_seen_in_a_file_with_comments(start, tmp_path):
    (tmp_path / "settings.json").write_text('{\n"defaultPermissionMode": "allow-all", // For now\n}')
    launch = COPILOT.launch(Install("copilot", {"COPILOT_HOME": str(tmp_path)}), replace(start, prompt="Go"))
    assert (launch.argv[-1], launch.takes_prompt) == ("--interactive=/permissions manual", False)
