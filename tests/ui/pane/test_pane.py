"""The widget under Textual's headless driver."""

from contextlib import ExitStack, asynccontextmanager

import pytest
from rich.color import ColorType
from textual import events
from textual.geometry import Region
from textual.screen import Screen

from loopdeck.ui.pane import outer_terminal
from tests.support import eventually
from tests.terminal.ptys import program
from tests.ui.driving import PatientPilot
from tests.ui.pane.host_app import HostApp

NUMBERED = "".join(f"line {n}\r\n" for n in range(100))


@asynccontextmanager
async def hosted(output="", **options):
    """A 40x10 pane."""
    with program() as child:
        app = HostApp(child.terminal, **options)
        async with app.run_test(size=(42, 13)):
            pilot = PatientPilot(app)
            await eventually(lambda: app.sizes)
            await pilot.catch_up()
            child.write(output)
            yield pilot, app.pane, child


async def shows(pane, y, text):
    await eventually(lambda: pane.text()[y:][:1] == [text], lambda: "\n".join(pane.text()))


def wheel(pane, kind):
    pane.post_message(kind(pane, 3, 2, 0, 0, 0, False, False, False))


@pytest.fixture
def copied(monkeypatch):
    texts = []

    async def copy(app, text):
        texts.append(text)
        return "Copied."

    monkeypatch.setattr(outer_terminal, "copy", copy)
    return texts


async def test_keys_reach_the_program_only_between_enter_and_the_leave_key():
    async with hosted("\x1b[?2004h") as (pilot, pane, child):
        await pilot.press("y", "enter", "y", "tab", "shift+tab", "ctrl+c", "ctrl+q", "ctrl+p", "escape", "alt+b", "up")
        pane.post_message(events.Paste("a\nb"))
        await child.gets(b"y\t\x1b[Z\x03\x11\x10\x1b\x1bb\x1b[A\x1b[200~a\nb\x1b[201~")
        await pilot.press("ctrl+backslash", "y")
        assert (pilot.app.approvals, pane.has_keyboard, child.received()) == (2, False, b"")
        assert type(pilot.app.focused).__name__ == "Bar"


async def test_the_leave_key_can_be_rebound():
    async with hosted(leave_keys=["alt+q"]) as (pilot, pane, child):
        await pilot.press("enter", "ctrl+backslash", "alt+q")
        await child.gets(b"\x1c")
        assert not pane.has_keyboard


async def test_no_wrong_key_switching_terminals_gives_the_keyboard_back():
    async with hosted() as (pilot, pane, _):
        with program() as other:
            await pilot.press("enter")
            pane.show(other.terminal)
            await pilot.press("x")
            assert (pane.has_keyboard, other.received()) == (False, b"")


async def test_wide_text_and_its_cursor_survive_switching_away_and_back():
    async with hosted("日本語👩‍💻") as (_, pane, child):
        pane.show(None)
        assert set(pane.text()) == {""}
        pane.show(child.terminal)
        pane.take_keyboard()
        assert pane.text()[0].rstrip() == "日本語👩‍💻"
        assert (pane.cursor().x, pane.cursor().y) == (1 + 8, 2)


async def test_indexed_colours_stay_indexed_and_every_strip_is_as_wide_as_the_pane():
    async with hosted("\x1b[31ma\x1b[38;5;200mb\x1b[2;38;2;1;2;3mc\x1b[m\r\n⚠️x 👍🏽 🇫🇷 é 👩‍") as (_, pane, _):
        await eventually(lambda: pane.text()[1])
        first, second = pane.render_lines(Region(0, 0, 40, 2))
        a, b, c, rest = (segment.style for segment in first)
        assert (a.color.number, b.color.number, c.color.triplet, c.dim) == (1, 200, (1, 2, 3), True)
        assert rest.bgcolor.type == ColorType.DEFAULT
        assert sum(segment.cell_length for segment in second) == 40


async def test_only_changed_rows_are_repainted_and_hidden_output_draws_no_frame(monkeypatch):
    async with hosted("one\r\ntwo") as (pilot, pane, child):
        await shows(pane, 1, "two")
        await pilot.pause()
        asked, refresh = [], pane.refresh
        monkeypatch.setattr(pane, "refresh", lambda *regions, **how: asked.append(regions) or refresh(*regions, **how))
        with ExitStack() as stack:
            for hidden in [stack.enter_context(program()) for _ in range(9)]:
                pane.show(hidden.terminal)
                pane.show(child.terminal)
                asked.clear()
                hidden.write(NUMBERED)
                assert asked == []
        child.write("!")
        await shows(pane, 1, "two!")
        assert asked == [(Region(0, 1, 40, 1),)]


async def test_half_a_synchronised_frame_is_never_shown():
    async with hosted("old") as (_, pane, child):
        await shows(pane, 0, "old")
        child.write("\x1b[?2026h\x1b[2J\x1b[Hne")
        assert pane.render_lines(Region(0, 0, 40, 1))[0].text.rstrip() == "old"
        child.write("w\x1b[?2026l")
        await shows(pane, 0, "new")


async def test_a_taller_terminal_shows_the_part_that_ends_at_its_last_text():
    async with hosted(resizes=False) as (_, pane, child):
        child.terminal.resize(60, 50)
        child.write("\x1b[?25l" + "\r\n".join(f"row {n}" for n in range(25)) + "\r\n" + "x" * 39 + "日\x1b[50H")
        await shows(pane, 9, "x" * 39)
        assert pane.text()[0] == "row 16"


async def test_a_pane_hidden_while_the_window_shrinks_comes_back_at_the_right_size():
    async with hosted("a" * 30 + "\r\n$ ") as (pilot, pane, child):
        pane.display = False
        await pilot.resize_terminal(22, 9)
        pane.display = True
        await shows(pane, 1, "a" * 10)
        assert pane.text() == ["a" * 20, "a" * 10, "$", "", "", ""]
        assert (child.terminal.cols, child.terminal.rows) == (20, 6)


async def test_old_scrollback_is_wrapped_again_when_it_is_read():
    async with hosted("a" * 30 + "\r\n" + NUMBERED) as (pilot, pane, child):
        await pilot.resize_terminal(22, 13)
        await eventually(lambda: child.terminal.cols == 20)
        await pilot.press("[", "g")
        assert pane.text()[:3] == ["a" * 20, "a" * 10, "line 0"]


async def test_output_behind_another_screen_is_drawn_only_when_that_closes():
    async with hosted() as (pilot, pane, child):
        await pilot.app.push_screen(Screen())
        child.terminal.type(b"k")  # Output right after a key is drawn at once, if at all.
        child.write("meanwhile")
        assert pane.text()[0] == ""
        await pilot.app.pop_screen()
        await shows(pane, 0, "meanwhile")


async def test_the_wheel_scrolls_back_output_does_not_move_it_and_a_key_returns():
    async with hosted(NUMBERED) as (pilot, pane, child):
        await pilot.press("enter")
        wheel(pane, events.MouseScrollUp)
        await shows(pane, 1, "line 89")
        child.write("more\r\nmore\r\n")
        await eventually(lambda: pane.text()[0].endswith("↑ 5"))
        assert pane.text()[1] == "line 89"
        await pilot.press("x")
        await shows(pane, 8, "more")
        await child.gets(b"x")


async def test_the_wheel_goes_to_a_program_that_wants_it_and_is_arrows_for_a_pager():
    async with hosted("\x1b[?1049h\x1b[?1h") as (pilot, pane, child):
        wheel(pane, events.MouseScrollDown)
        await pilot.press("enter")
        wheel(pane, events.MouseScrollUp)
        await child.gets(b"\x1bOA" * 3)
        child.write("\x1b[?1000;1006h")
        wheel(pane, events.MouseScrollDown)
        await child.gets(b"\x1b[<65;4;3M")


async def test_no_wrong_key_the_click_that_enters_a_pane_is_not_passed_on():
    async with hosted("\x1b[?1000;1006h") as (pilot, pane, child):
        await pilot.click(pane, offset=(1, 1))
        assert pane.has_keyboard
        await pilot.click(pane, offset=(4, 2))
        await child.gets(b"\x1b[<0;5;3M\x1b[<0;5;3m")


async def test_dragging_copies_and_joins_wrapped_rows(copied):
    async with hosted("ab 日本" + "x" * 35 + "\r\nnext line") as (pilot, pane, _):
        await pilot.mouse_down(pane, offset=(4, 0))
        await pilot.hover(pane, offset=(3, 2))
        await pilot.mouse_up(pane, offset=(3, 2))
        await eventually(lambda: copied)
        assert copied == ["日本" + "x" * 35 + "\nnext"]


async def test_searching_the_scrollback_and_copying_from_it(copied):
    async with hosted("x" * 37 + "Needle one\r\n" + NUMBERED + "needle two\r\n") as (pilot, pane, child):
        await pilot.press("[", "/", *"nope", "enter")
        assert "not found: nope" in pane.text()[-1]
        await pilot.press("/", *"needle", "enter", "n")
        assert pane.text()[:2] == ["x" * 37 + "Nee", "dle one"]
        await pilot.press("v", "j", "j", "$", "y")
        await eventually(lambda: copied)
        assert copied == ["Needle one\nline 0"]
        assert (pane.browsing, pane.text()[8], child.received(), pilot.app.approvals) == (False, "needle two", b"", 0)


async def test_a_program_reaches_the_clipboard_only_while_the_owner_is_in_its_pane(copied):
    async with hosted("\x1b]52;c;bm8=\x07") as (pilot, _, child):
        await pilot.press("enter")
        child.write("\x1b]52;c;eWVz\x07\x1b]52;c;?\x07")
        await eventually(lambda: copied)
        assert (copied, child.received()) == (["yes"], b"")


async def test_a_copy_that_nothing_confirmed_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with hosted() as (pilot, _, _):
        assert "may not have reached the clipboard" in await outer_terminal.copy(pilot.app, "text")


async def test_the_place_in_the_scrollback_stays_on_a_line_that_exists_after_a_resize():
    async with hosted("\x1b[?1049h\x1b[10Hlast") as (pilot, pane, _):
        await shows(pane, 9, "last")
        await pilot.press("[")
        await shows(pane, 9, " 10/10  q back · / search · v select")
        await pilot.resize_terminal(42, 9)
        await shows(pane, 5, " 6/6  q back · / search · v select")
