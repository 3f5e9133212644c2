import os
import sys
import time
from datetime import datetime

import psutil
import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Dialog, Option, Reading
from loopdeck.model.states import State
from loopdeck.providers.common import scripts
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import as_count, as_text, tail
from loopdeck.providers.common.menu import last_menu
from loopdeck.providers.common.program import at_least, run
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.ports import Install
from tests.support import wait_until


def instant(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "now", "expected"),
    [
        ("resets 10:51am (UTC)", "2027-01-12T08:00Z", "2027-01-12T10:51Z"),
        ("resets 10:51am (America/Los_\nAngeles)", "2027-01-12T08:00Z", "2027-01-12T10:51-08:00"),
        ("resets 12am (Europe/Paris)", "2027-01-12T22:30+01:00", "2027-01-13T00:00+01:00"),
        ("resets 12:10pm (Asia/Kolkata)", "2027-01-12T23:00Z", "2027-01-13T12:10+05:30"),
        ("resets 11:58pm (UTC)", "2027-01-13T00:03Z", "2027-01-12T23:58Z"),
        ("resets 4am (America/New_York)", "2027-03-13T23:30-05:00", "2027-03-14T04:00-04:00"),
        ("resets 4am (America/New_York)", "2027-11-06T23:30-04:00", "2027-11-07T04:00-05:00"),
        ("resets 1:30am (America/New_York)", "2027-11-07T01:10-05:00", "2027-11-07T01:30-05:00"),
        ("resets Jan 2 at 3pm (UTC)", "2026-12-29T08:00Z", "2027-01-02T15:00Z"),
        ("resets Mon 9am (UTC)", "2027-01-12T08:00Z", "2027-01-18T09:00Z"),
        ("or try again at\n10:46 AM.", "2027-01-12T08:00+09:00", "2027-01-12T10:46+09:00"),
        ("try again at Jul 23rd, 2027 4:19 AM.", "2027-07-20T08:00Z", "2027-07-23T04:19+09:00"),
        ("(resets 03:58 on 28 Dec)", "2026-12-25T08:00Z", "2026-12-28T03:58+09:00"),
        ("Resets in 143h57m55s.", "2027-01-01T00:00Z", "2027-01-06T23:57:55Z"),
        ("Try again in 1 day 2 hours and 3 minutes.", "2027-01-01T00:00Z", "2027-01-02T02:03Z"),
    ],
)
def test_reset_times_are_right_across_zones_midnight_and_daylight_saving(in_tokyo, message, now, expected):
    assert reset_time(message, instant(now)) == instant(expected)


@pytest.mark.parametrize("message", ["Quota exceeded.", "Try again later.", "resets 25:99", "failed at 10:30"])
def test_a_message_with_no_reset_time_gives_none(message):
    assert reset_time(message, 1_800_000_000) is None


def test_a_tail_waits_for_a_torn_line_skips_bad_ones_and_notices_a_new_file(tmp_path):
    path = tmp_path / "log"
    assert tail(path).records == ()
    path.write_bytes(b'{"n": 1}\nnonsense\n[2]\n{"n"')
    first = tail(path)
    path.write_bytes(path.read_bytes() + b": 3}\n")
    second = tail(path, first.offset)
    path.write_bytes(b'{"n": 4}\n')
    third = tail(path, second.offset)
    assert [(each.records, each.restarted) for each in (first, second, third)] == [
        (({"n": 1},), False),
        (({"n": 3},), False),
        (({"n": 4},), True),
    ]


def test_values_of_the_wrong_shape_are_harmless():
    assert [as_count(value) for value in (3, -1, "3", True, float("nan"), 10**400)] == [3, 0, 0, 0, 0, 0]
    assert as_text("a\ud800b") == "a?b"


def test_a_program_that_hangs_is_ended_with_its_children(tmp_path):
    pid = tmp_path / "pid"
    output = run(Install("sh", os.environ), "-c", f"sleep 600 & echo $! > {pid}; wait", timeout_s=2)
    assert output.status is None and "did not answer" in output.stderr

    def ended():
        try:
            return psutil.Process(int(pid.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(ended)
    assert run(Install(sys.executable, os.environ), "-c", "print(1)").stdout == "1\n"
    assert "cannot start" in run(Install(str(tmp_path / "none"), {})).stderr
    assert at_least("0.177.3", "0.99") and not at_least("0.99.0", "0.177")


def test_the_lowest_menu_is_read_with_its_wrapped_labels():
    menu = last_menu(["  1. In a reply", "", "  1. Yes", "› 2. Always, for", "     3. this", "  3. No", "", "hint"])
    assert [item.label for item in menu.items] == ["Yes", "Always, for 3. this", "No"]
    assert (menu.cursor, menu.start, menu.end) == (1, 2, 6)


def test_no_wrong_key_enter_is_not_pressed_once_the_dialog_is_another():
    options = (Option("Yes"), Option("No"))
    script = scripts.choose(Dialog("Run", "ls", options, cursor=0), 1)
    step = next(script)
    other = Reading(State.PERMISSION, "", Dialog("Run", "rm -r .", options, cursor=1))
    assert step.keys == scripts.DOWN and step.until(other)
    with pytest.raises(Refusal, match="changed"):
        script.send(other)


def test_a_diff_has_whole_lines_also_for_fragments():
    assert unified("a.py", "x\ny", "x\nz") == "--- a.py\n+++ a.py\n@@ -1,2 +1,2 @@\n x\n-y\n+z\n"
    assert unified("a.py", "", "x\n").startswith("--- /dev/null\n") and unified("a.py", "x", "x") == ""
