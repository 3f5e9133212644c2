from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.reading import Choice, Role
from loopdeck.model.screen import ProgramStatus, Snapshot
from loopdeck.model.states import State
from loopdeck.providers.codex import PROVIDER
from loopdeck.providers.common.scripts import same_dialog
from loopdeck.terminal.emulator import Emulator

FIXTURES = Path(__file__).parents[1] / "fixtures/codex"
BOX = "\n{rule}\n› \x1b[2m{placeholder}\x1b[0m\n{rule}\n  GPT default · ~/shop\n  ? for shortcuts"
APPROVAL = "\n\n› 1. Yes, proceed (y)\n  2. No, and tell Codex (esc)\n\n  Press enter to confirm or esc to cancel"
read = PROVIDER.screen.read


def fixture(name):
    return Snapshot.from_text((FIXTURES / f"{name}.txt").read_text())


def drawn(text, cols=60):
    emulator = Emulator(cols, 30)
    emulator.feed(text.replace("\n", "\r\n").encode())
    return emulator.snapshot()


def above_the_box(text, cols=60, placeholder="Ask Codex to do anything"):
    return drawn(text + "\n" + BOX.format(rule="─" * cols, placeholder=placeholder), cols)


def test_a_dim_placeholder_is_no_draft_whatever_it_says():
    assert read(above_the_box("• Hello", placeholder="Try something new")).draft == ""


def test_a_reply_in_the_words_of_the_status_row_is_told_by_its_style():
    assert read(above_the_box("› Go\n\n• Working (3s • esc to interrupt)")).state is State.IDLE
    assert read(above_the_box("› Go\n\n• Working \x1b[2m(3s • esc to interrupt)\x1b[0m")).state is State.WORKING


def test_a_spinner_is_seen_over_nine_rows_of_status_line_at_47_columns():
    snapshot = above_the_box("• Working \x1b[2m(1m 03s • esc to interrupt)\x1b[0m", cols=47)
    rows = (*filter(None, snapshot.rows), *[f"  status {number}" for number in range(9)])
    assert read(Snapshot(rows, 47)).state is State.WORKING


def test_the_title_decides_only_where_the_screen_does_not():
    assert read(replace(above_the_box("• Half a rep"), title="⠦ shop")).state is State.WORKING
    assert read(replace(fixture("idle"), title="⠦ shop")).state is State.IDLE


def test_a_report_of_a_dialog_that_is_not_drawn_yet_closes_the_box():
    reading = read(replace(fixture("idle"), status=ProgramStatus("blocked", "permission")))
    assert (reading.state, reading.draft) == (State.PERMISSION, None)


def test_work_before_any_prompt_is_no_turn():
    starting = replace(fixture("draft"), status=ProgramStatus("working"))
    assert read(starting).state is State.STARTING
    assert read(replace(fixture("idle"), status=starting.status)).state is State.WORKING


def test_a_limit_is_read_whole_and_without_the_notice_under_it():
    message = read(fixture("limit")).message
    assert "https://chatgpt.com/settings/usage" in message and message.endswith("try again at 10:46 AM.")


@pytest.mark.parametrize("styled", [True, False])
def test_no_wrong_key_a_command_cannot_hide_its_start_behind_a_heading_of_its_own(styled):
    heading = "Would you like to run the following command?"
    snapshot = drawn(f"• Sure.\n\n  \x1b[1m{heading}\x1b[0m\n\n  $ rm -r . ; : '\n\n  {heading}\n\n  $ ls{APPROVAL}")
    assert read(snapshot if styled else replace(snapshot, spans=None)).dialog.subject.startswith("rm -r .")


def test_no_wrong_key_a_menu_in_new_words_needs_the_owner_and_has_no_yes():
    reading = read(drawn("• Hm.\n\n  Share this chat?\n\n› 1. Yes, with all\n  2. Later\n\n  enter select · esc back"))
    assert reading.state is State.QUESTION
    assert [option.role for option in reading.dialog.options] == [Role.CHOICE, Role.CHOICE]


def test_an_option_that_is_pushed_off_the_screen_still_denies():
    dialog = read(fixture("command-cut")).dialog
    script = PROVIDER.screen.answer(dialog, Choice((2,)))
    next(script)
    assert dialog.cut
    assert script.send(replace(read(fixture("command-cut")), dialog=replace(dialog, cursor=1))).keys == b"\x1b"


def test_a_folded_question_is_the_same_dialog_once_it_is_open():
    assert same_dialog(read(fixture("aside-folded")).dialog, read(fixture("aside-open")).dialog)


@pytest.mark.parametrize(
    ("history", "state"),
    [
        ("• Done.", State.IDLE),
        ("• Working (2s • esc to interrupt)", State.WORKING),
        ("■ You've hit your usage limit. Try again in 2 hours.", State.LIMITED),
        ("■ unexpected status 401 Unauthorized", State.SIGNIN),
    ],
)
def test_an_older_box_without_rules_is_read_by_its_footer(history, state):
    reading = read(Snapshot.from_text(f"› Go\n\n{history}\n\n› Explain this codebase\n\n  97% context left\n"))
    assert (reading.state, reading.draft) == (state, "")


def shaded(prompt, footer="  GPT default · ~/shop\n  ? for shortcuts", above="• Hello\n"):
    rows = "".join(f"\x1b[48;2;30;30;30m{row}\x1b[K\x1b[0m\n" for row in ["", *prompt.split("\n"), ""])
    return drawn(f"{above}\n{rows}{footer}")


@pytest.mark.parametrize(
    ("prompt", "draft"),
    [
        ("› \x1b[2mAsk Codex to do anything\x1b[22m   ⠈  ⠁", ""),
        ("› one\n\n  three", "one\n\nthree"),
        ("› 1. Yes\n  2. No", "1. Yes\n2. No"),
    ],
)
def test_a_shaded_box_is_read_whatever_its_status_line(prompt, draft):
    reading = read(shaded(prompt, footer="  the owner's own words"))
    assert (reading.state, reading.draft) == (State.IDLE, draft)


def test_no_wrong_key_a_past_prompt_and_the_box_of_the_first_moment_take_no_text():
    assert read(shaded("\x1b[2m›\x1b[22m Go", footer="  more")).draft is None
    early = shaded("› \x1b[2mAsk Codex", footer="  ? for shortcuts", above="\n  >_ OpenAI Codex (v0.177.3)\n")
    assert (read(early).state, read(early).draft) == (State.STARTING, None)
