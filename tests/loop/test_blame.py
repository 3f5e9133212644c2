"""A failure is the task's, the provider's or the machine's, and only the first counts against the task."""

import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import error_messages
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, MINUTE, Route
from loopdeck.model.charter import Land
from loopdeck.model.states import State
from tests.loop.driver import NORTH, PASS, SOUTH, Run, prose, red, task

NIGHT = [(ev.Overnight,)]
OPUS, SONNET = Route("north", "opus"), Route("north", "sonnet")
FILTERED = "API Error: 400 Output blocked by content filtering policy"
OF_A_CONVERSATION = (
    FILTERED,
    "Prompt is too long · the request is ~250000 tokens (limit 200000)",
    "Request too large (max 32MB). Accumulated images and attachments in the conversation pushed the request over",
    "Image was too large. Double press esc to go back and try again with a smaller image.",
    "API Error: 400 due to tool use concurrency issues. Run /rewind to recover the conversation.",
    "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
    "Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying.",
    "unexpected status 413 Payload Too Large: Request Entity Too Large, url: http://127.0.0.1:4596/v1/responses",
    '400: {"message":"Your input exceeds the context window of this model.","code":"context_length_exceeded"}',
)
OF_THE_SET_UP = (
    "There's an issue with the selected model (claude-nope). It may not exist or you may not have access to it.",
    "unexpected status 404 Not Found: The model `nope` does not exist, url: http://127.0.0.1:4596/v1/responses",
    '{"error": {"type": "invalid_request_error", "message": "Unsupported parameter: \'temperature\'"}}',
)
UNEXPLAINED = "API Error: 400 The request was malformed"
DYING = "exit status 1: Error loading configuration"


def refuse(run, lane, message=FILTERED):
    run.seen(lane, State.WORKING, turn=1)
    run.seen(lane, State.ERROR, message=message, turn=1)


def refuse_all(run, message):
    while new := [lane.name for lane in run.state.lanes.values() if lane.seen is State.STARTING]:
        refuse(run, new[0], message)


def die_at_launch(run, *lanes):
    for lane in lanes:
        run.seen(lane, State.EXITED, message=DYING)
    run.wait(2)
    for lane in lanes:
        run.seen(lane, State.EXITED, message=DYING)


def fail_setup(run):
    for _ in range(3):
        for start in run.pending(do.StartLane):
            run.feed(ev.Failed, start.id, "npm ci: the network is unreachable", of_machine=True)
        run.wait(5)


@pytest.mark.parametrize(
    "message",
    [
        "API Error: 529 Overloaded",
        'API Error: 500 {"type":"error","error":{"message":"the request took too long"}}',
        "stream disconnected before completion: error sending request for url (http://127.0.0.1:400/v1)",
        "Retry failed after 3 attempts: 503: unavailable",
    ],
)
def test_an_error_that_may_pass_is_no_refusal(message):
    assert not error_messages.is_refusal(message)


@pytest.mark.parametrize("message", [*OF_A_CONVERSATION, *OF_THE_SET_UP, UNEXPLAINED])
def test_a_request_that_only_one_task_cannot_make_parks_it_at_once_and_rests_nobody(message):
    run = Run(task("A"), task("B"), task("C"), lanes=1, workers=(NORTH, SOUTH))
    refuse(run, "w1", message)
    assert run.lanes() == ["w2 B working"]
    run.prove("w2")
    assert (run.lanes()[-1], run.all(do.StartLane)[-1].workspace) == ("w3 A working", "w1")
    refuse(run, "w3", message)
    assert (run.park("A").reason, message in run.park("A").blocker) == ("defect", True)
    assert (run.lanes()[-1], run.state.outages, run.cards, run.now) == ("w4 C working", {}, [], 1000)
    assert {start.route for start in run.all(do.StartLane)} == {NORTH}


def test_a_conversation_that_has_grown_too_long_goes_on_in_a_new_one():
    run = Run(task("A"))
    refuse(run, "w1", "Prompt is too long")
    run.prove("w2")
    assert run.land() == ("A",)


def test_several_bad_tasks_at_the_head_of_the_board_do_not_stop_the_rest():
    run = Run(*map(task, "ABCD"), lanes=1)
    for lane in ("w1", "w2", "w3"):
        refuse(run, lane, UNEXPLAINED)
    run.prove("w4")
    for lane in ("w5", "w6", "w7"):
        refuse(run, lane, UNEXPLAINED)
    assert ([each.id for each in run.view.parked], run.land(), run.state.outages) == (["A", "B", "C"], ("D",), {})


@pytest.mark.parametrize("message", [FILTERED, *OF_THE_SET_UP, UNEXPLAINED, "Credit balance is too low"])
@pytest.mark.parametrize("tasks", ["AB", "ABCDEFGHIJ"])
def test_a_request_that_no_task_can_make_is_the_providers_and_parks_nothing(message, tasks):
    run = Run(*map(task, tasks), lanes=2, first=NIGHT)
    refuse_all(run, message)
    assert (run.closeout.parked, run.closeout.undone) == ((), (f"north could not be used: {message}",))
    assert {run.marks(name)[-1] for name in tasks if run.marks(name)} == {"todo"}
    assert len(run.all(do.StartLane)) <= 6


def test_a_bad_model_leaves_another_model_of_its_provider_usable():
    run = Run(task("A"), workers=(OPUS, SONNET))
    refuse(run, "w1", OF_THE_SET_UP[0])
    assert (run.all(do.StartLane)[-1].route, [card.title for card in run.cards]) == (SONNET, ["north (opus) is out"])


def test_a_provider_that_has_worked_is_tried_again_by_itself_and_its_item_goes():
    run = Run(task("A"), task("B"), task("C"), lanes=1, first=NIGHT)
    run.prove("w1")
    for lane in ("w2", "w3"):
        refuse(run, lane, UNEXPLAINED)
    assert UNEXPLAINED in run.cards[0].text
    run.wait(5 * MINUTE)
    run.prove("w4")
    assert (run.cards, run.view.parked) == ([], ())


def test_a_review_that_is_refused_twice_parks_its_task_and_the_next_is_the_providers_fault():
    run = Run(prose("A"), prose("B"), reviewers=(SOUTH,))
    run.prove("w1")
    for lane in ("r1", "r2"):
        refuse(run, lane)
    assert "its review failed twice on south" in run.park("A").blocker
    run.prove("w2")
    refuse(run, "r3")
    assert [card.title for card in run.cards] == ["south is out", "Review B"]


def test_a_reviewer_that_dies_at_launch_leaves_the_review_to_the_next_route():
    run = Run(prose("A"), reviewers=(SOUTH, NORTH))
    run.prove("w1")
    die_at_launch(run, "r1")
    run.end_turn("r2", verdict=PASS)
    assert (run.land(), DYING in run.closeout.undone[0]) == (("A",), True)


def test_a_scout_that_dies_at_launch_leaves_the_task_to_the_next_scout():
    run = Run(task("A"), scouts=(SOUTH, NORTH))
    for _ in range(3):
        run.fail("w1", red("check A"))
    die_at_launch(run, "s1")
    assert (run.lanes(), DYING in run.cards[0].text) == (["s2 A scouting"], True)


def test_a_cli_that_dies_at_launch_shows_its_message_and_the_next_route_goes_on():
    run = Run(task("A"), task("B"), workers=(NORTH, SOUTH), first=NIGHT)
    die_at_launch(run, "w1", "w2")
    assert ([lane.provider for lane in run.view.lanes], DYING in run.cards[0].text) == (["south", "south"], True)


def test_with_no_other_route_a_cli_that_dies_at_launch_uses_up_no_task():
    run = Run(task("A"), task("B"), task("C"), lanes=2, first=NIGHT)
    die_at_launch(run, "w1", "w2")
    run.seen("w3", State.EXITED, message=DYING)
    run.wait(2)
    run.seen("w3", State.EXITED, message=DYING)
    assert (run.closeout.parked, DYING in run.closeout.undone[0]) == ((), True)
    assert [run.marks(name) for name in "ABC"] == [["started", "todo"]] * 3
    assert [each.workspace for each in run.all(do.RemoveWorkspace)] == ["w1", "w2", "w3"]


def test_a_task_with_work_on_it_is_kept_when_its_provider_stops_starting():
    run = Run(task("A"), first=NIGHT)
    run.seen("w1", State.WORKING, responses=4)
    run.seen("w1", State.SIGNIN, responses=4)
    assert (run.marks("A"), run.all(do.RemoveWorkspace)) == (["started", "parked"], [])


def test_a_lane_that_ran_already_does_not_make_a_failed_launch_the_tasks_fault():
    run = Run(task("A"), task("B"))
    run.seen("w1", State.WORKING)
    die_at_launch(run, "w2")
    run.prove("w1")
    run.wait(5 * MINUTE)
    die_at_launch(run, "w3")
    assert (run.phase("B"), [card.title for card in run.cards]) == ("queued", ["north is out"])


def test_a_setup_that_fails_for_every_lane_blames_no_task_and_no_provider():
    run = Run(lanes=1, workers=(NORTH, SOUTH))
    run.by_hand = (do.StartLane,)
    run.board(*map(task, "ABCD"))
    for _ in range(2):
        fail_setup(run)
    assert ([card.title for card in run.cards], run.pending(do.StartLane)) == (["Lanes cannot start"], [])
    assert (run.view.parked, "network is unreachable" in run.cards[0].text) == ((), True)
    run.answer("That is put right")
    assert run.pending(do.StartLane)[0].route == NORTH


def test_a_start_that_fails_for_one_task_only_parks_that_task():
    run = Run(lanes=1)
    run.by_hand = (do.StartLane,)
    run.board(task("A"), task("B"))
    fail_setup(run)
    run.reply(do.StartLane)
    run.seen("w2", State.WORKING)
    run.prove("w2")
    fail_setup(run)
    assert ("network is unreachable" in run.park("A").blocker, run.state.outages) == (True, {})


def test_a_setup_that_fails_before_the_check_and_on_the_base_too_costs_no_repair():
    run, broken = Run(task("A")), (red("npm ci", excusable=False),)
    run.claim("w1")
    while checks := run.pending(do.RunCheck):
        run.feed(ev.Checked, checks[0].id, broken)
    run.reply(do.WatchTarget, ev.TargetAt, "base")
    assert (run.told("w1"), [card.title for card in run.cards]) == ([], ["The target branch is red"])


@pytest.mark.parametrize(
    ("limit", "heir"),
    [
        ("You've hit your Opus limit · resets Dec 29", SONNET),
        ("You've hit your Fable limit · resets Dec 29", SONNET),
        ("You’ve hit your usage limit for GPT-6-Spark. Switch to another model now, or try again at 10:46 AM.", SONNET),
        ("You've hit your weekly limit · resets Dec 29", SOUTH),
        ("You've hit your org's monthly spend limit · your weekly limit resets Dec 29", SOUTH),
    ],
)
def test_a_limit_stops_its_model_or_its_whole_provider(limit, heir):
    run = Run(task("A"), workers=(OPUS, SONNET, SOUTH))
    run.seen("w1", State.LIMITED, message=limit, resets_at=run.now + 72 * HOUR)
    assert (run.all(do.StartLane)[-1].route, run.cards) == (heir, [])


def test_a_refused_push_is_in_the_inbox_overnight_and_leads_the_closeout():
    run = Run(task("A"), task("B"), land=Land.PUSH, first=NIGHT)
    run.prove("w1")
    run.land()
    run.reply(do.Push, ev.PushRefused, "remote: " + "banner " * 300 + "\nremote: main is frozen")
    assert "main is frozen" in run.cards[0].text
    run.feed(ev.EmergencyStop)
    assert run.closeout.undone[0].startswith("Not pushed") and "main is frozen" in run.closeout.undone[0]
