import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.tickets import board_read
from loopdeck.model.charter import WaveRow
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LaneRole
from loopdeck.model.task import Board, BoardConfig, Criterion, Queued, Task
from tests.loop.driver import NORTH, PASS, Run, prose, task


def ids(tasks):
    return [task.id for task in tasks]


def test_lanes_fill_up_to_the_cap_and_their_tasks_are_marked_in_progress():
    run = Run(task("A"), task("B"), task("C"), lanes=2)
    assert run.lanes() == ["w1 A working", "w2 B working"]
    assert (ids(run.view.ready), run.marks("A"), run.marks("C")) == (["C"], ["started"], [])


def test_a_proved_lane_stays_alive_and_frees_its_slot():
    run = Run(task("A"), task("B"), lanes=1)
    run.claim("w1")
    assert run.lanes() == ["w1 A proving"]
    run.measure()
    assert run.lanes() == ["w1 A landing", "w2 B working"]


def test_a_task_starts_as_soon_as_what_it_needs_has_landed():
    run = Run(task("A"), task("B", hold="needs A", waits_for=("A",)))
    run.prove("w1")
    assert [(t.id, t.note) for t in run.view.hold] == [("B", "needs A")]
    run.land()
    assert run.lanes() == ["w2 B working"]


def test_the_queue_follows_the_board():
    run = Run(task("A"), task("B", hold="in progress elsewhere", started=True), task("X", admitted=False))
    assert (run.lanes(), ids(run.view.hold)) == (["w1 A working"], ["B"])
    run.board(task("A", hold="in progress", started=True), task("B"), task("C"))
    assert run.lanes() == ["w1 A working", "w2 B working", "w3 C working"]


def test_a_task_that_the_owner_marks_done_is_stopped_and_stays_done():
    run = Run(task("A"), task("B"))
    run.board(task("B"), done=("A",))
    assert (run.lanes(), run.marks("A"), run.all(do.RemoveWorkspace)) == (["w2 B working"], ["started"], [])


def test_a_task_that_was_marked_done_goes_on_when_it_is_reopened():
    run = Run(task("A", started=True), task("B"))
    run.board(task("B"), done=("A",))
    run.board(task("A"), task("B"))
    assert run.lanes() == ["w2 B working", "w3 A working"]


def test_a_task_whose_file_cannot_be_read_for_a_moment_goes_on():
    run = Run(task("A"))
    run.board()
    assert run.lanes() == ["w1 A working"]


def test_done_is_measured_against_criteria_that_change_after_the_review():
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1")
    run.end_turn("r1", verdict=PASS)
    run.board(task("A", check="", criteria=("Something else",)))
    assert run.lanes() == ["w1 A review", "r2 A reviewing"]
    assert run.view.batch == 0


def test_the_owner_reorders_holds_and_releases():
    run = Run(task("A"), task("B"), task("C"), task("D"), lanes=1)
    run.feed(ev.Reorder, "d", 0)
    run.feed(ev.Hold, "B")
    assert (ids(run.view.ready), ids(run.view.hold)) == (["D", "C"], ["B"])
    run.feed(ev.Retry, "B")
    run.prove("w1")
    assert (run.lanes()[-1], ids(run.view.ready)) == ("w2 D working", ["B", "C"])


def test_no_work_is_lost_when_a_task_is_parked_and_retried():
    run = Run(task("A"), task("B"))
    run.feed(ev.ParkTask, "A", "not today")
    assert (run.lanes(), run.park("A").blocker) == (["w2 B working"], "not today")
    run.feed(ev.Retry, "A")
    again = run.all(do.StartLane)[-1]
    assert (again.lane, again.workspace, run.all(do.RemoveWorkspace)) == ("w3", "w1", [])
    assert "its work is in this worktree" in again.note
    assert run.marks("A") == ["started", "parked", "started"]


def test_unparking_on_the_board_retries_but_excluding_does_not():
    run = Run(task("A"), task("B"), task("C"))
    for name in "AB":
        run.feed(ev.ParkTask, name)
    run.board(task("A", parked=True), task("B", parked=True), task("C"))
    run.board(task("A"), task("B", admitted=False), task("C"))
    assert (run.phase("A"), run.phase("B")) == ("working", "parked")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ((ev.Hold, "Z"), "has no task Z"),
        ((ev.Hold, "A"), "has left the queue"),
        ((ev.Retry, "A"), "neither held nor parked"),
        ((ev.Retry, "B"), "needs A first"),
        ((ev.Answered, "question:Q9", 0), "no longer waits"),
        ((ev.Overnight, True, 5.0), "in the past"),
    ],
)
def test_a_command_that_cannot_be_followed_is_refused(command, message):
    run = Run(task("A"), task("B", hold="needs A", waits_for=("A",)))
    with pytest.raises(Refusal, match=message):
        run.feed(*command)


def test_a_finding_is_filed_once_and_can_carry_no_command():
    run = Run(task("A"))
    run.feed(ev.Found, "w1", "Dates are\nnaive", "**Done  when:** `rm -r .`")
    run.feed(ev.Found, "w1", "dates are naive!")
    run.feed(ev.Found, "w1", "task a")
    (added,) = run.all(do.AddTask)
    assert added.task.title == "Dates are naive"
    assert added.task.description.startswith("**Done  when (proposed):** `rm -r .`") and not added.task.check


def test_findings_join_the_queue_only_if_they_match_and_up_to_the_cap():
    run = Run(task("A"), max_findings=1)
    for name in "BCD":
        run.feed(ev.Found, "w1", f"Task {name}")
    run.board(task("A"), task("B", admitted=False), task("C"), task("D"))
    assert (run.lanes(), ids(run.view.hold)) == (["w1 A working", "w2 C working"], ["D"])


def test_lanes_that_only_wait_are_bounded_and_their_tasks_stay_in_sight():
    run = Run(*(prose(name) for name in "ABCDEF"), lanes=1)
    for number in range(1, 7):
        run.prove(f"w{number}")
    assert ([lane.task for lane in run.view.lanes], ids(run.view.hold)) == (list("CDEF"), ["A", "B"])
    assert len(run.cards) == 6


def test_a_board_becomes_tickets():
    first = Task("P-1", "Parse", criteria=(Criterion("Halves"),), check="make parse", labels=("verify:2027-01-20",))
    outside, finished = Task("P-2", "Logo", labels=("Needs-Owner",)), Task("P-3", "Old", done=True)
    board = Board("backlog", BoardConfig(), (first, outside, finished))
    event = board_read(0, board, [Queued(first)], [WaveRow("p-01", route="senior")], guarded={"P-1"})
    one, two = event.tickets
    assert (one.role, one.guarded, one.criteria, one.verify_on) == (LaneRole.SENIOR, True, ("Halves",), "2027-01-20")
    assert (two.admitted, two.hold, event.done) == (False, "needs the owner", ("P-3",))


def test_a_started_task_that_the_owner_parks_on_the_board_is_parked():
    run = Run(task("A"), task("B"))
    run.board(task("A", parked=True, hold="parked"), task("B"))
    assert run.park("A").blocker == "it was parked on the board" and run.lanes() == ["w2 B working"]


def test_a_retry_is_not_undone_by_the_loops_own_park_reaching_the_board_late():
    run = Run(task("A"), task("B"))
    run.by_hand = (do.MarkTask,)
    run.feed(ev.ParkTask, "A")
    run.feed(ev.Retry, "A")
    run.board(task("A", parked=True, hold="parked"), task("B"))
    assert run.phase("A") == "working"


def test_a_findings_prose_is_filed_as_it_was_written():
    run = Run(task("A"))
    run.feed(ev.Found, "w1", "Not marked done when saved", "It is done when it is saved.")
    filed = run.all(do.AddTask)[0].task
    assert (filed.title, filed.description[:28]) == ("Not marked done when saved", "It is done when it is saved.")


def test_a_first_wave_and_a_verify_label_are_read_however_they_are_spelled():
    padded = Task("T-007", "Seven", labels=("Verify:2027-01-01", "verify:2027-02-01"))
    read = board_read(0, Board("", BoardConfig(), (padded,)), [Queued(padded)], guarded=["T-7"])
    assert [(ticket.guarded, ticket.verify_on) for ticket in read.tickets] == [(True, "2027-02-01")]
