from random import Random

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.terminal import keys
from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.input import InputParser
from tests.terminal.generate import noise

KITTY, MODIFY_OTHER_KEYS = b"\x1b[>1u", b"\x1b[>4;2m"


def screen(modes=b""):
    emulator = Emulator(300, 5)
    emulator.feed(modes)
    return emulator.screen


@pytest.mark.parametrize("arrives", [b"\x1b[13;2u", b"\x1b[27;2;13~", b"\x1b[13;130u", b"\x1b[57414;2u"])
@pytest.mark.parametrize(
    ("modes", "sent"), [(KITTY, b"\x1b[13;2u"), (MODIFY_OTHER_KEYS, b"\x1b[27;2;13~"), (b"", b"\n")]
)
def test_shift_enter_is_a_newline_key_however_it_arrives(arrives, modes, sent):
    assert keys.for_program(arrives, screen(modes)) == sent


@pytest.mark.parametrize(
    ("arrives", "legacy", "kitty"),
    [
        (b"\x1b", b"\x1b", b"\x1b[27u"),
        (b"\x1b[27u", b"\x1b", b"\x1b[27u"),
        (b"\x1b[99;5u", b"\x03", b"\x1b[99;5u"),
        (b"\x1b[1089::99;5u", b"\x03", b"\x1b[99;5u"),
        (b"\x1b[27;5;99~", b"\x03", b"\x1b[99;5u"),
        (b"\x1b[98;3u", b"\x1bb", b"\x1b[98;3u"),
        (b"\x1b[46:62;4u", b"\x1b>", b"\x1b[46;4u"),
        (b"\x1b[127;3u", b"\x1b\x7f", b"\x1b[127;3u"),
        (b"\x1b[13;3u", b"\x1b\r", b"\x1b[13;3u"),
        (b"\x1b[32;5u", b"\x00", b"\x1b[32;5u"),
        (b"\x1b[107;9u", b"", b"\x1b[107;9u"),
        (b"\x1b[9;2u", b"\x1b[Z", b"\x1b[Z"),
        (b"\x1b[27;2;65~", b"A", b"A"),
        (b"\x1b[57400u", b"1", b"1"),
        (b"\x1b[1;129A", b"\x1b[A", b"\x1b[A"),
        (b"\x1b[1;5D", b"\x1b[1;5D", b"\x1b[1;5D"),
        (b"\x1b[13~", b"\x1bOR", b"\x1bOR"),
        (b"\x1bb", b"\x1bb", b"\x1bb"),
    ],
)
def test_a_key_is_sent_in_the_programs_encoding(arrives, legacy, kitty):
    assert (keys.for_program(arrives, screen()), keys.for_program(arrives, screen(KITTY))) == (legacy, kitty)


def test_cursor_keys_pastes_and_the_mouse_follow_the_programs_modes():
    assert keys.for_program(b"\x1b[A", screen(b"\x1b[?1h")) == b"\x1bOA"
    assert keys.paste(b"a\x1b[20\x1b[201~1~b", screen(b"\x1b[?2004h")) == b"\x1b[200~ab\x1b[201~"
    assert keys.paste(b"a\rb", screen()) == b"a\rb"
    assert keys.mouse(0, 0, 0, screen()) == keys.mouse(35, 0, 0, screen(b"\x1b[?1002h")) == b""
    assert keys.mouse(32, 1, 2, screen(b"\x1b[?1002;1006h")) == b"\x1b[<32;2;3M"
    assert keys.mouse(0, 299, 0, screen(b"\x1b[?1000h"), released=True) == b"\x1b[M#\xff!"


@pytest.mark.parametrize("arrives", [b"\x1c", b"\x1b[92;5u", b"\x1b[92;69u", b"\x1b[27;5;92~", b"\x1b[24~"])
def test_the_leave_keys_are_known_in_every_encoding(arrives):
    assert keys.plain(arrives) in keys.leave_keys(keys.DEFAULT_LEAVE_KEYS)


@pytest.mark.parametrize("names", [[], [""], ["q"], ["escape"], ["ctrl+c"], ["ctrl+m"], ["hyper+x"], ["ctrl+nothing"]])
def test_a_leave_key_that_cannot_work_is_refused(names):
    with pytest.raises(Refusal, match=r"ctrl\+backslash"):
        keys.leave_keys(names)


def test_escape_alone_does_not_wait_and_twice_is_two_keys():
    parser = InputParser()
    assert (parser.feed(b"\x1b"), parser.wait_s) == ([("key", b"\x1b")], None)
    assert parser.feed(b"\x1b\x1b") + parser.give_up() == [("key", b"\x1b")] * 2


def test_input_split_anywhere_is_cut_the_same():
    items = [
        ("key", b"\x1b[13;2u"),
        ("text", "日".encode()),
        ("paste", b"\x1c\x1b[A\ry"),
        ("report", b"\x1b]11;rgb:0/0/0\x1b\\"),
        ("mouse", b"\x1b[<35;1;2M"),
        ("focus", b"\x1b[I"),
        ("report", b"\x1b[?2026;2$y"),
        ("key", b"\x1bOP"),
        ("key", b"\x1bb"),
    ]
    data = b"".join(b"\x1b[200~%s\x1b[201~" % data if kind == "paste" else data for kind, data in items)
    for cut in range(2, len(data)):
        parser = InputParser()
        assert parser.feed(data[:cut]) + parser.feed(data[cut:]) == items, cut


def test_half_a_sequence_is_not_typed():
    parser = InputParser()
    assert parser.feed(b"\x1b[<35;1") + parser.give_up() == []


def test_any_input_can_be_translated():
    kitty = screen(KITTY)
    for seed in range(100):
        random, parser = Random(seed), InputParser()
        data = noise(random) + b"\x1b[%d:%d;%du" % tuple(random.choice((0, 13, 223, 55296, 999)) for _ in range(3))
        for item in parser.feed(data) + parser.give_up():
            assert len(keys.for_program(item.data, kitty)) <= len(item.data) + 8, f"seed {seed}"
            assert len(keys.plain(item.data)) <= len(item.data) + 8, f"seed {seed}"
