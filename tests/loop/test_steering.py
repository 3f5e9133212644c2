import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.model.states import State
from loopdeck.model.usage import UsageWindow
from tests.loop.driver import NORTH, SOUTH, Run, prose, red, task

RESET = 1000 + 5 * HOUR


def window(provider, left, resets_at=RESET, group="default"):
    return UsageWindow(provider, group, "five_hour", left, resets_at, 1000.0)


def limited(run, lane="w1", **details):
    run.seen(lane, State.LIMITED, **{"message": "limit", "resets_at": RESET, **details})


@pytest.mark.parametrize(
    ("reading", "route"),
    [
        (window("north", 11), NORTH),
        (window("north", 10), SOUTH),
        (window("north", 0, resets_at=999), NORTH),
        (window("north", 0, group="other models"), NORTH),
    ],
)
def test_dispatch_takes_the_first_route_with_room_above_the_reserve(reading, route):
    run = Run(task("A"), workers=(NORTH, SOUTH), first=[(ev.LimitsRead, (reading,))])
    assert run.all(do.StartLane)[0].route == route


def test_with_every_provider_out_the_loop_says_until_when_it_waits():
    readings = (window("north", 0, RESET + HOUR), window("south", 3))
    run = Run(task("A"), workers=(NORTH, SOUTH), first=[(ev.LimitsRead, readings)])
    assert (run.lanes(), run.view.waiting_until) == ([], RESET)
    run.wait(5 * HOUR)
    assert run.all(do.StartLane)[0].route == SOUTH


def test_a_limited_lane_is_ended_before_another_route_takes_over_its_worktree():
    run = Run(task("A"), workers=(NORTH, SOUTH))
    run.by_hand = (do.StopLane,)
    limited(run)
    assert len(run.all(do.StartLane)) == 1
    run.reply(do.StopLane)
    heir = run.all(do.StartLane)[-1]
    assert (heir.route, heir.workspace, run.state.works["A"].repairs) == (SOUTH, "w1", 0)


def test_a_limited_lane_sleeps_and_resumes_exactly_once_across_restarts():
    run = Run(task("A"))
    limited(run)
    assert (run.lanes(), run.view.lanes[0].until) == (["w1 A limited"], RESET)
    for _ in range(3):
        run.now += 3 * HOUR
        run.feed(ev.Restarted)
        limited(run)
        run.wait(6 * MINUTE if run.now < RESET else MINUTE)
    run.seen("w1", State.WORKING)
    run.wait(3 * HOUR)
    assert (len(run.told("w1")), run.lanes()) == (1, ["w1 A working"])


@pytest.mark.parametrize("does_resume", [True, False])
def test_a_cli_that_resumes_itself_is_not_raced(does_resume):
    run = Run(task("A"))
    limited(run, resumes_itself=True)
    run.wait(5 * HOUR + MINUTE)
    assert run.told("w1") == []
    if does_resume:
        run.seen("w1", State.WORKING)
    run.wait(5 * MINUTE)
    assert (len(run.told("w1")), run.lanes()) == (0 if does_resume else 1, ["w1 A working"])


@pytest.mark.parametrize("comes_back", [ev.Restarted, ev.Tick])
def test_a_cli_that_resumes_itself_is_not_raced_after_a_restart_or_a_suspend(comes_back):
    run = Run(task("A"))
    limited(run, resumes_itself=True)
    run.now += 9 * HOUR
    run.feed(comes_back)
    run.wait(MINUTE)
    run.seen("w1", State.WORKING)
    run.wait(HOUR)
    assert run.told("w1") == []


def test_a_sleeping_lane_that_died_in_a_reboot_is_revived_with_one_prompt():
    run = Run(task("A"))
    limited(run)
    run.now += 9 * HOUR
    run.feed(ev.Restarted)
    run.seen("w1", State.EXITED)
    run.wait(MINUTE)
    assert [tell.revive for tell in run.all(do.Tell)] == [True]


def test_a_limit_with_no_time_takes_it_from_the_window():
    run = Run(task("A"))
    run.feed(ev.LimitsRead, (window("north", 0),))
    limited(run, resets_at=None)
    assert run.view.waiting_until == RESET


def test_a_suspended_laptop_trips_no_wire():
    run = Run(task("A"))
    run.seen("w1", State.WORKING)
    run.now += 9 * HOUR
    run.feed(ev.Tick)
    assert run.lanes() == ["w1 A working"]


def test_a_passing_error_is_retried_with_backoff_and_a_lasting_one_changes_route():
    run = Run(task("A"), workers=(NORTH, SOUTH))
    pauses = []
    for _ in range(3):
        run.seen("w1", State.ERROR, message="overloaded")
        pauses.append(run.view.lanes[0].until - run.now)
        run.wait(pauses[-1])
        run.seen("w1", State.WORKING)
    assert (pauses, len(run.told("w1"))) == ([2, 20, 120], 3)
    run.seen("w1", State.ERROR, message="overloaded")
    assert run.view.lanes[0].provider == "south"


def test_an_error_that_returns_with_no_change_of_state_is_retried_too():
    run = Run(task("A"))
    run.seen("w1", State.ERROR, message="overloaded")
    run.wait(11 * MINUTE)
    assert len(run.told("w1")) == 2


def test_a_lane_that_dies_is_resumed_but_not_for_ever():
    run = Run(task("A"))
    run.fail("w1", red("check A"))
    for _ in range(4):
        run.seen("w1", State.WORKING)
        run.seen("w1", State.EXITED)
        run.wait(2 * MINUTE)
    assert [tell.revive for tell in run.all(do.Tell)] == [False, True, True, True]
    assert "keeps dying" in run.park("A").blocker


@pytest.mark.parametrize(("state", "message"), [(State.SIGNIN, ""), (State.ERROR, "Credit balance is too low")])
def test_a_lost_sign_in_or_spent_credit_stops_dispatch_and_tells_the_owner_once(state, message):
    run = Run(task("A"), task("B"))
    for lane in ("w1", "w2"):
        run.seen(lane, state, message=message)
    run.board(task("A"), task("B"), task("C"))
    run.wait(HOUR)
    assert ([card.title for card in run.cards], len(run.lanes()), run.all(do.Tell)) == (["north is out"], 2, [])
    run.answer("That is put right")
    assert run.lanes() == ["w1 A working", "w2 B working", "w3 C working"]


def test_a_reviewer_that_cannot_start_leaves_the_review_to_the_owner():
    run = Run(task("A", guarded=True), reviewers=(SOUTH,))
    run.by_hand = (do.StartReviewer,)
    run.prove("w1")
    run.break_down(do.StartReviewer, "south is not installed")
    assert [card.title for card in run.cards] == ["south is out", "Review A"]


@pytest.mark.parametrize("overnight", [False, True])
def test_a_repair_that_could_not_be_typed_goes_to_a_new_agent_in_the_same_worktree(overnight):
    run = Run(task("A"), first=[(ev.Overnight,)] * overnight)
    run.fail("w1", red("check A"))
    run.feed(ev.Undelivered, "w1", "The text never appeared in the input box.")
    if not overnight:
        run.wait(5 * MINUTE - 1)
        assert run.lanes() == ["w1 A repairing"]
        run.wait(1)
    heir = run.all(do.StartLane)[-1]
    assert (run.lanes(), heir.workspace, run.state.works["A"].repairs) == (["w2 A repairing"], "w1", 1)
    assert "check A went wrong" in heir.note
    assert run.decisions("trouble") == ["a prompt could not be typed to w1: The text never appeared in the input box."]


def test_a_lane_stays_when_the_owner_gets_its_message_through():
    run = Run(task("A"))
    run.feed(ev.Undelivered, "w1", "You typed in the pane meanwhile.")
    run.wait(MINUTE)
    run.seen("w1", State.WORKING)
    run.seen("w1", State.IDLE, background=True)
    run.wait(10 * MINUTE)
    assert run.lanes() == ["w1 A working"]


def test_a_task_whose_lanes_take_no_brief_tries_the_other_provider_and_is_not_charged():
    run = Run(task("A"), workers=(NORTH, SOUTH), first=[(ev.Overnight,)])
    for lane in ("w1", "w2", "w3", "w4", "w5", "w6"):
        run.feed(ev.Undelivered, lane, "It never took its first prompt.")
    assert [start.route for start in run.all(do.StartLane)] == [NORTH] * 3 + [SOUTH] * 3
    assert (run.marks("A"), "could not be typed to w6" in run.closeout.undone[1]) == (["started", "todo"], True)


def test_a_message_that_cannot_be_queued_is_one_that_could_not_be_typed():
    run = Run(task("A"), first=[(ev.Overnight,)])
    run.by_hand = (do.Tell,)
    run.fail("w1", red("check A"))
    run.break_down(do.Tell, "It cannot be resumed.")
    assert run.lanes() == ["w2 A repairing"]


def test_a_reviewer_that_takes_no_brief_is_replaced():
    run = Run(prose("A"), reviewers=(SOUTH,), first=[(ev.Overnight,)])
    run.prove("w1")
    run.feed(ev.Undelivered, "r1", "It never took its first prompt.")
    assert run.lanes()[-1] == "r2 A reviewing"


@pytest.mark.parametrize("failed_turns", [0, 1])
def test_the_cap_holds_when_a_message_is_replayed_as_the_turn_of_the_claim_ends(failed_turns):
    run = Run(task("A"), task("B"), lanes=1)
    for turn in range(1, 1 + failed_turns):
        run.seen("w1", State.ERROR, turn=turn)
        run.wait(2)
    run.seen("w1", State.WORKING, turn=1 + failed_turns)
    run.by_hand = (do.Tell,)
    run.feed(ev.DoneClaimed, "w1")
    run.take("tree")
    run.measure(red("check A"))
    run.feed(ev.Restarted)
    run.feed(ev.TurnEnded, "w1", 1 + failed_turns)
    assert (run.lanes(), run.pending(do.TakeCandidate)) == (["w1 A repairing"], [])
    run.feed(ev.TurnEnded, "w1", 2 + failed_turns)
    assert run.phase("A") == "proving"


def test_a_limit_holds_when_the_owner_puts_a_lost_sign_in_right():
    run = Run(task("A"), task("B"))
    limited(run)
    run.seen("w2", State.SIGNIN)
    run.answer("That is put right")
    run.wait(5 * HOUR - 1)
    assert run.all(do.Tell) == []
    run.wait(1)
    assert len(run.told("w1")) == len(run.told("w2")) == 1


def test_a_lane_that_meets_a_limit_during_its_backoff_is_not_retried():
    run = Run(task("A"))
    run.seen("w1", State.ERROR)
    limited(run)
    run.wait(HOUR)
    assert (run.lanes(), run.told("w1")) == (["w1 A limited"], [])


def test_a_limit_that_a_resting_lane_meets_holds_for_its_repair():
    run = Run(task("A"), workers=(NORTH, SOUTH))
    run.claim("w1")
    limited(run)
    run.measure(red("check A"))
    assert (run.told("w1"), run.all(do.StartLane)[-1].route) == ([], SOUTH)
