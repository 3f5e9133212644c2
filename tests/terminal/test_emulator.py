import base64
import gzip
from pathlib import Path

import pytest

from loopdeck.model.screen import ProgramStatus, Span
from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.emulator.pen import CellStyle, style_of
from loopdeck.terminal.emulator.row import packed_text
from loopdeck.terminal.emulator.screen import BRACKETED_PASTE

RECORDINGS = sorted((Path(__file__).parent / "fixtures").glob("*.raw.gz"))


def fed(text, cols=10, rows=4, **options):
    emulator = Emulator(cols, rows, **options)
    emulator.feed(text.encode())
    return emulator


def shown(emulator):
    return "\n".join(emulator.snapshot().rows).rstrip("\n")


def history(emulator):
    emulator.screen.fit_history()
    return [packed_text(row) for row in emulator.screen.history]


def test_recordings_of_the_real_agents_render_as_tmux_rendered_them():
    assert {path.name.split("--")[0] for path in RECORDINGS} == {"claude", "codex", "pi"}
    for path in RECORDINGS:
        name = path.name.removesuffix(".raw.gz")
        emulator = Emulator(*map(int, name.split("--")[-1].split("x")))
        emulator.feed(gzip.decompress(path.read_bytes()))
        expected = "\n".join(row.rstrip(" ") for row in path.with_name(f"{name}.txt").read_text("utf-8").split("\n"))
        assert shown(emulator) == expected.rstrip("\n"), name


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("a\x1b[?4m\x1b[?1049r\x1b[1;2Cb", "a b"),
        ("a\x1b[4:3m\x1b[<u\x1b[=1;1u\x1bP+q54\x1b\\\x1b_Gi=31,a=q;AAAA\x1b\\b", "ab"),
        ("⚠️ a👨‍👩‍👧b", "⚠️ a👨‍👩‍👧b"),
        ("abc\x1b[3J", "abc"),
        ("123456789日", "123456789\n日"),
        ("日本\x1b[2Gx", " x本"),
        ("日本\x1b[3G\x1b[P", "日"),
        ("main\x1b[?1049halt\x1b[?1049l!", "main!"),
        ("a\x1b[3b\x1b[s\x1b[3Hb\x1b[uc", "aaaac\n\nb"),
        ("\x1b(0lqk\x1b(Bq\x1b)0\x0eq\x0fq", "┌─┐q─q"),
        ("ab\x1b[\r1Cx", "ax"),
        ("a\x1b[12\x18b\x1b]0;cut\x1ac", "abc"),
        ("a\x9b\u202e\u2028\x00\x7fb", "ab"),
        ("\x1b[2;3r\x1b[?6h\x1b[9;2Hx", "\n\n x"),
    ],
)
def test_text(output, expected):
    assert shown(fed(output)) == expected


@pytest.mark.parametrize(
    ("output", "look"),
    [
        ("\x1b[>4;2m", CellStyle()),
        ("\x1b[2;8m", CellStyle(dim=True, conceal=True)),
        ("\x1b[1;2m\x1b[22;105m", CellStyle(bg=13)),
        ("\x1b[4:3;58;5;1m", CellStyle(underline=3, underline_colour=1)),
        ("\x1b[38;5;200;48:2::1:2:3;3m", CellStyle(fg=200, bg=(1, 2, 3), italic=True)),
        ("\x1b[38;2;300;0;0;1m\x1b[48;5m", CellStyle(bold=True)),
        ("\x1b]8;id=1;https://a.example/é x\x1b\\\x1b[0m", CellStyle(link="https://a.example/%C3%A9%20x")),
        ("\x1b]8;;https://a.example\x07\x1b[1m\x1b]8;;\x07", CellStyle(bold=True)),
    ],
)
def test_styles(output, look):
    assert style_of(fed(output + "x").screen.rows[0].pens[0]) == look


def test_erasing_leaves_the_background_colour_only():
    assert fed("a\x1b[1;7;44m\x1b[K").snapshot().spans(0) == [Span("a"), Span(" " * 9, bg=4)]


@pytest.mark.parametrize(
    ("query", "reply"),
    [
        ("\x1b[c", "\x1b[?62;22c"),
        ("\x1b[>c", "\x1b[>1;10;0c"),
        ("\x1b[2;3H\x1b[6n\x1b[?6n\x1b[5n", "\x1b[2;3R\x1b[?2;3R\x1b[0n"),
        ("0123456789\x1b[6n", "\x1b[1;10R"),
        ("\x1b[?2026$p\x1b[?2026h\x1b[?2026$p\x1b[?1016$p", "\x1b[?2026;2$y\x1b[?2026;1$y\x1b[?1016;0$y"),
        ("\x1b[8$p\x1b[4$p", "\x1b[8;0$y\x1b[4;2$y"),
        ("\x1b[?u\x1b[>7u\x1b[?u\x1b[=2;3u\x1b[?u\x1b[<u\x1b[?u", "\x1b[?0u\x1b[?7u\x1b[?5u\x1b[?0u"),
        ("\x1b[?1049h\x1b[>7u\x1b[?1049l\x1b[?u", "\x1b[?0u"),
        ("\x1b]10;?\x07\x1b]11;?\x1b\\", "\x1b]10;rgb:e5e5/e5e5/e5e5\x07\x1b]11;rgb:0000/0000/0000\x1b\\"),
        ("\x1b]4;1;?;999;?\x07", "\x1b]4;1;rgb:cdcd/0000/0000\x07"),
        ("\x1b]7501;?\x07", "\x1b]7501;?\x1b\\"),
        ("\x1b[?996n\x1b[18t", "\x1b[?997;1n\x1b[8;4;10t"),
        ("\x1b]2;rm -rf\x07\x1b[21t\x1b]52;c;?\x07", ""),
    ],
)
def test_queries(query, reply):
    replies = []
    fed(query, reply=replies.append)
    assert b"".join(replies).decode() == reply


def test_it_names_itself():
    replies = []
    fed("\x1b[>0q", reply=replies.append)
    assert replies[0].startswith(b"\x1bP>|loopdeck ")


def test_status_records_are_kept_and_cleared():
    message = base64.b64encode(b"approve\x1b[2J Bash:\nls").decode().rstrip("=")
    emulator = fed(f"\x1b]7501;state=idle\x07\x1b]7501;state=blocked:app=x:kind=permission:msg={message}\x1b\\")
    for name in ("a", "a/b", "ab"):
        emulator.feed(f"\x1b]7501;state=working:id={name}:title=aGk=:msg=!\x07".encode())
    emulator.feed(b"\x1b]7501;state=clear:id=a\x07\x1b]7501;nonsense\x07")
    assert emulator.snapshot().status == ProgramStatus("blocked", "permission", "approve[2J Bash: ls")
    assert emulator.snapshot().children == (ProgramStatus("working", id="ab", title="hi"),)
    emulator.feed(b"\x1b]7501;state=clear\x07")
    assert (emulator.snapshot().status, emulator.snapshot().children) == (None, ())


def test_the_title_holds_no_control_characters_and_can_be_pushed():
    assert fed("\x1b]0;a\r\n\x9bb\x07\x1b[22t\x1b]2;vim\x07\x1b[23t").snapshot().title == "ab"


def test_lines_that_leave_a_region_at_the_top_row_are_all_in_the_scrollback():
    lines = "".join(f"{n}\r\n" for n in range(102))
    assert history(fed("\x1b[1;3r" + lines)) == [str(n) for n in range(100)]
    assert history(fed("\x1b[2;4r\x1b[2H" + lines)) == history(fed("\x1b[?1049h" + lines)) == []
    assert history(fed(lines, scrollback=2)) == ["97", "98"]


def test_resizing_wraps_lines_again_and_keeps_the_cursor_on_its_cell():
    emulator = fed("first line is long\r\n\x1b[31mab日本語cd\x1b[m\r\n$ x")
    before = emulator.snapshot()
    emulator.resize(5, 4)
    assert (history(emulator), shown(emulator)) == (["first", " line", " is l", "ong"], "ab日\n本語c\nd\n$ x")
    assert emulator.snapshot().cursor == (3, 3)
    emulator.resize(10, 4)
    assert (emulator.snapshot(), history(emulator)) == (before, [])
    assert emulator.snapshot().spans(2) == [Span("ab日本語cd", fg=1)]


def test_the_main_screen_is_fitted_behind_the_alternate_one():
    emulator = fed("0123456789\r\n$ \x1b[?1049h\x1b[Hfull screen")
    emulator.resize(5, 4)
    emulator.feed(b"\x1b[?1049lx")
    assert shown(emulator) == "01234\n56789\n$ x"


def test_a_saved_screen_goes_on_where_it_stopped_even_inside_a_sequence():
    emulator = fed("1\r\n2\r\n3\r\n4\r\nmain\x1b[?1049h\x1b[?2004h\x1b[>5u\x1b]2;t\x07\x1b]7501;state=done\x07é\x1b[3")
    restored = Emulator(10, 4)
    assert restored.restore(emulator.save())
    assert restored.snapshot() == emulator.snapshot()
    assert restored.screen.has(BRACKETED_PASTE) and restored.screen.kitty_flags == 5
    restored.feed(b"1mx")
    assert restored.snapshot().spans(3)[-1] == Span("x", fg=1)
    restored.feed(b"\x1b[?1049l")
    assert (history(restored), shown(restored)) == (["1"], "2\n3\n4\nmain")


@pytest.mark.parametrize("saved", [b"", b"nonsense", Emulator(5, 5).save()[:-3]])
def test_a_damaged_save_changes_nothing(saved):
    emulator = fed("kept")
    assert (emulator.restore(saved), shown(emulator)) == (False, "kept")
