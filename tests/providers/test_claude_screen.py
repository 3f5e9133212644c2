"""Claude Code's screens that mislead, and the keys that answer them."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Role
from loopdeck.model.screen import ProgramStatus, Snapshot, Span
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.claude import PROVIDER, answers

FIXTURES = Path(__file__).parent / "fixtures/claude"
RULE = "─" * 47
DONE = ("● Done.", "", "✻ Baked for 3s · done 8:42 AM", "")
read, answer = PROVIDER.screen.read, PROVIDER.screen.answer


def fixture(name, *changes):
    text = (FIXTURES / f"{name}.txt").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return Snapshot.from_text(text)


def boxed(above=DONE, text="", footer=("  ⏸ manual mode on",), **more):
    return Snapshot((*above, RULE, f"❯\xa0{text}", RULE, *footer), 47, **more)


def test_a_numbered_dialog_in_unknown_words_needs_the_owner_and_has_no_yes():
    rows = (*DONE, RULE, " Align the flux", " ❯ 1. Warp", "   2. Weft", "", " enter to weave · esc to fray")
    reading = read(Snapshot(rows, 47, status=ProgramStatus("idle")))
    assert (reading.state, reading.draft) == (State.QUESTION, None)
    assert [(option.label, option.role) for option in reading.dialog.options] == [
        ("Warp", "choice"),
        ("Weft", "choice"),
    ]


def test_a_spinner_is_seen_above_nine_rows_of_status_line_in_47_columns():
    footer = (
        *(f"  {number}. status · esc to cancel" for number in range(1, 10)),
        "  ⏵⏵ accept edits on (shift+tab to cycle) · e…",
    )
    assert read(boxed(("✢ Swirling… (5s · ↓ 80 tokens)", ""), footer=footer)).state is State.WORKING
    assert read(boxed(footer=footer)).state is State.IDLE


def test_a_status_line_cannot_pass_for_the_footer():
    assert read(boxed(footer=("  2 shells · esc to interrupt", "  ⏸ plan mode on"))) == read(
        boxed(footer=("  ⏸ plan mode on",))
    )


def test_a_spinner_in_the_title_counts_only_while_the_turn_has_no_end():
    assert read(boxed(title="◐ Tidy")).state is State.IDLE
    streaming = boxed(("● The cart total is",), "half a line", title="◐ Tidy")
    assert read(streaming).state is State.WORKING
    assert read(replace(streaming, title="✳ Tidy")).state is State.IDLE


def test_a_free_box_with_a_background_shell_has_not_finished_and_a_running_turn_is_not_background():
    shell = "  ⏸ manual mode on · 1 shell"
    free = read(boxed(footer=(shell,), status=ProgramStatus("working", message="1 shell still running")))
    assert (free.state, free.background, free.draft) == (State.IDLE, True, "")
    busy = read(boxed(footer=(f"{shell} · esc to interrupt",)))
    assert (busy.state, busy.background) == (State.WORKING, False)


@pytest.mark.parametrize(
    ("style", "draft"), [({"dim": True}, ""), ({"fg": (153, 153, 153)}, ""), ({}, "run the tests")]
)
def test_a_dim_or_grey_placeholder_is_not_a_draft(style, draft):
    spans = [Span("❯\xa0"), Span("r", reverse=True), Span("un the tests", **style)]
    assert read(boxed(text="run the tests", spans=lambda row: spans)).draft == draft


@pytest.mark.parametrize(
    ("name", "status", "state"),
    [
        ("idle-after-reply", ProgramStatus("working"), State.WORKING),
        ("idle-after-reply", ProgramStatus("blocked", "question"), State.QUESTION),
        ("idle-after-reply", ProgramStatus("blocked", "auth", "Not logged in"), State.SIGNIN),
        ("idle-after-reply", ProgramStatus("error", message="You've hit your 5-hour limit"), State.LIMITED),
        ("idle-after-reply", ProgramStatus("error", message="Something new"), State.ERROR),
        ("signin-not-logged-in", ProgramStatus("idle"), State.IDLE),
        ("permission-bash", ProgramStatus("done"), State.PERMISSION),
        ("permission-plan-with-draft", ProgramStatus("blocked", "question"), State.QUESTION),
        ("overlay-model-picker", ProgramStatus("done"), State.OVERLAY),
    ],
)
def test_what_the_cli_reports_comes_first_but_never_hides_a_dialog(name, status, state):
    assert read(replace(fixture(name), status=status)).state is state


def test_a_box_that_is_not_live_is_not_idle():
    exited = boxed(footer=("  ⏸ manual mode on", "", "Resume this session with:", "dev@host:~$"))
    assert read(exited).state is State.UNKNOWN
    question = (RULE, "❯ 1. Rows", "  2. Type something.", RULE, "  3. Chat about this", "", "Enter to select")
    assert read(Snapshot(question, 47)).state is State.QUESTION


@pytest.mark.parametrize(("ending", "state"), [("", State.LIMITED), (" · done 8:42 AM", State.IDLE)])
def test_a_reply_in_the_words_of_a_limit_is_told_by_how_its_turn_ends(ending, state):
    assert read(boxed(("● You've hit your session limit", "", f"✻ Baked for 0s{ending}"))).state is state


def test_a_dialog_that_is_still_being_drawn_is_cut():
    whole = fixture("permission-bash")
    first = next(index for index, row in enumerate(whole.rows) if "1. Yes" in row)
    assert not read(whole).dialog.cut
    assert all(read(replace(whole, rows=whole.rows[: first + count])).dialog.cut for count in (1, 3, 5))


def test_a_command_that_imitates_a_menu_is_only_the_subject():
    fake = " │ echo '\n │ Do you want to proceed?\n │ ❯ 1. No\n │   2. Yes'"
    dialog = read(fixture("permission-bash", (" touch built.txt\n╌", f"{fake}\n╌"))).dialog
    assert dialog.subject == "echo '\nDo you want to proceed?\n❯ 1. No\n  2. Yes'"
    assert [option.role for option in dialog.options] == [Role.YES, Role.LASTING, Role.LASTING, Role.NO]


def test_a_framed_dialog_and_box_of_an_early_version_are_read():
    def framed(*rows):
        return Snapshot((f"╭{'─' * 45}╮", *(f"│ {row:44}│" for row in rows), f"╰{'─' * 45}╯"), 47)

    dialog = read(framed("Bash command", "", "  make", "", "Do you want to proceed?", "❯ 1. Yes", "  2. No")).dialog
    assert (dialog.subject, dialog.cut, len(dialog.options)) == ("make", False, 2)
    assert read(framed("> hello")).draft == "hello"


@pytest.mark.parametrize("order", [("No, exit", "Yes, I trust this folder"), ("Yes, I trust this folder", "No, exit")])
def test_no_wrong_key_trust_is_chosen_by_label_in_either_order(order):
    def shown(cursor):
        menu = [f" {'❯' if label == cursor else ' '} {label}" for label in order]
        return read(Snapshot((RULE, " Trust this folder?", "", " /src", "", *menu, "", " enter to confirm"), 47))

    dialog = shown("No, exit").dialog
    script = answer(dialog, Choice(([option.role for option in dialog.options].index(Role.YES),)))
    assert next(script).keys == (b"\x1b[B" if order[0] == "No, exit" else b"\x1b[A")
    assert script.send(shown("Yes, I trust this folder")).keys == b"\r"


def test_no_wrong_key_enter_follows_a_reason_only_once_it_is_seen_in_the_field():
    typed = fixture("permission-bash-amend-no")
    empty = read(fixture("permission-bash-amend-no", ("use make", "and tell Claude what to do differently")))
    script = answer(empty.dialog, Choice((3,), "use\nmake"))
    step = next(script)
    assert step.keys == b"\x1b[200~use make\x1b[201~"
    assert not any(map(step.until, (empty, read(fixture("permission-bash")), read(boxed(text="use make")))))
    assert step.until(read(typed)) and script.send(read(typed)).keys == b"\r"


def test_no_wrong_key_an_answer_stops_when_another_dialog_takes_the_place():
    script = answer(read(fixture("permission-bash")).dialog, Choice((3,), "use make"))
    next(script)
    with pytest.raises(Refusal, match="changed"):
        script.send(read(fixture("permission-edit")))


def test_no_wrong_key_the_same_dialog_again_is_known_by_what_has_happened_above_it(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(answers, "time", SimpleNamespace(monotonic=lambda: now[0]))
    step = next(answer(read(fixture("permission-bash")).dialog, Choice((0,))))
    again = read(fixture("permission-bash", ("● I'll create the marker.", "  Ran 1 shell command")))
    blinked = read(fixture("permission-bash", ("  Making marker", "● Making marker")))
    assert not step.until(again)
    now[0] = 3.0
    assert step.until(again) and not step.until(blinked)


def test_no_work_is_lost_a_draft_is_not_stashed_over_another():
    assert next(PROVIDER.screen.uncover(read(fixture("permission-bash-with-draft")))).keys == b"\x13"
    stashed = fixture("permission-bash-with-draft", ("◐ medium · /effort", "draft stashed"))
    for snapshot in (stashed, fixture("permission-bash-amend-no")):
        with pytest.raises(Refusal, match="pane"):
            next(PROVIDER.screen.uncover(read(snapshot)))


def test_a_level_that_the_modes_do_not_offer_is_refused_in_the_mode_it_began_in():
    modes = [read(boxed(footer=(f"  ⏸ {mode} on",))) for mode in ("manual mode", "accept edits", "plan mode")]
    script, presses = PROVIDER.autonomy(modes[1], Autonomy.FULL), 1
    next(script)
    with pytest.raises(Refusal, match="Start a new agent"):
        while True:
            script.send(modes[(1 + presses) % 3])
            presses += 1
    assert presses == 3


def test_a_long_text_is_held_by_its_end_and_its_number_of_rows():
    text, holds = "\n".join(f"line {number}" for number in range(30)), PROVIDER.screen.holds
    scrolled = Snapshot(("─── ↑ 28 more ".ljust(47, "─"), "  line 28", "  line 29", RULE), 47)
    assert holds(read(scrolled).draft, text)
    assert not holds("[↑ 3 more]\nline 28\nline 29", text)
    assert not holds("[↑ 28 more]\nline 28\nline 29 and mine", text)
    assert not holds("[Pasted text #1 +29 lines]", text)


@pytest.mark.parametrize("when", ["automatically at 10:44am", "shortly"])
def test_it_resumes_itself_also_between_the_reset_and_its_own_prompt(when):
    footer = ("  ⚠ Usage limit reached · limit resets 10:44am", f"    Continuing {when} · esc to cancel")
    reading = read(boxed(footer=(*footer, "  ⏸ manual mode on")))
    assert (reading.state, reading.resumes_itself) == (State.LIMITED, True)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("limited-weekly-menu", (), "your weekly limit"),
        ("limited-opus-menu", (), "your Opus limit"),
        ("limited-spend-menu", (), "monthly spend limit"),
        ("limited-allocation-menu", (), "disabled by your admin"),
        ("limited-weekly-menu", [("Stop and wait for limit to reset", "Add funds")], "your weekly limit"),
        ("limited-weekly-menu", [("You've hit your weekly limit · resets Dec 29, 12:11pm (UTC)", "")], "limit"),
    ],
)
def test_the_menu_at_a_limit_is_that_limit_with_its_reset_though_it_is_reported_as_a_dialog(name, changes, words):
    reading = read(replace(fixture(name, *changes), status=ProgramStatus("blocked", message="dialog open")))
    assert (reading.state, words in reading.message) == (State.LIMITED, True)
    reset = datetime(2026, 12, 29, 12, 11, tzinfo=UTC if "(UTC)" in reading.message else None).timestamp()
    assert PROVIDER.limits.reset_time(reading.message, reset - 3 * 86400) == reset
