import json
from dataclasses import replace

import pytest

from loopdeck.landing.values import Rejection
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import criteria
from loopdeck.loop.goal.state import GoalCriterion, GoalLocation, Proposed, ReopenGoal, Reported, StopGoal, TokensRead
from loopdeck.loop.goal.view import work_status
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import KnownGate
from loopdeck.model.states import State
from loopdeck.model.tools import CriteriaProposal, ProposedCriterion
from loopdeck.runner.goal.engine import GOAL
from tests.loop.goal.driver import CAPS, Driver


def proposed(*commands, manual=(), worktree=True, **options):
    goal = Driver(**options)
    listed = [ProposedCriterion(f"{each} holds", each) for each in commands] + list(map(ProposedCriterion, manual))
    goal.says(Proposed, CriteriaProposal(tuple(listed), worktree))
    return goal


def test_an_agents_command_runs_only_once_the_owner_has_confirmed_it_even_with_yes():
    goal = proposed("a", manual=["It reads well"], yes=True)
    goal.wait(3600)
    assert (goal.card.kind, goal.ran, goal.goal.loop.lanes) == ("criteria", [], {})
    assert "a holds\n   $ a\n2. It reads well (you sign this off)" in goal.card.text
    assert "in a worktree, on loop/x-1 off main" in goal.card.text
    goal.answer("yes")
    assert (goal.ran, goal.view.stage, goal.card) == ([("a", "base")], "working", None)


def test_a_proposed_command_that_already_passes_is_put_to_the_owner_again_before_any_work():
    goal = proposed("a", "b", base="b")
    goal.answer("yes")
    assert "$ b\n   Warning: this already passes" in goal.card.text
    assert not goal.goal.loop.lanes
    goal.answer("yes")
    assert (goal.view.stage, len(goal.ran)) == ("working", 2)


def test_the_owners_own_checks_are_tried_first_so_one_card_holds_the_warning():
    goal = Driver("a", "b", yes=False, base="a")
    assert "$ a\n   Warning" in goal.card.text
    goal.answer("yes")
    assert (goal.view.stage, goal.states) == ("working", ["passing", "failing"])


def test_a_slow_first_run_holds_up_neither_the_agent_nor_its_verdict():
    goal = Driver("a", hold=fx.RunCheck)
    assert goal.view.stage == "starting"
    goal.wait(15)
    assert goal.view.stage == "working"
    goal.ends_turn("a")
    assert [check.commit for check in goal.held] == ["base", "a"]
    assert list(goal.goal.loop.jobs) == [goal.held[1].id]


def test_an_edit_is_shown_before_it_runs_and_an_unchanged_command_keeps_its_description():
    goal = proposed("a", "b")
    assert goal.card.draft == "$ a\n$ b"
    goal.answer("text", "$ a\n\n  $ c \nIt costs $ 5")
    assert goal.goal.criteria == (GoalCriterion("a holds", "a"), GoalCriterion("", "c"), GoalCriterion("It costs $ 5"))
    assert (goal.card.kind, goal.ran) == ("criteria", [])
    with pytest.raises(Refusal, match="from 1 to 20 criteria"):
        goal.answer("text", "$")
    with pytest.raises(Refusal, match="Nothing was confirmed"):
        goal.answer("yes", "$ d")


def test_a_check_of_several_lines_survives_an_edit():
    given = criteria.given(["cd x\n  make", "b"])
    assert criteria.from_text(criteria.as_text(given), given) == given


@pytest.mark.parametrize("command", ["a\nrm x", "a\x1b[2K", "a\u202eb", "a" * 2001])
def test_a_proposed_command_cannot_hide_anything(command):
    with pytest.raises(Refusal, match="one line of plain text"):
        proposed(command)


def test_an_agent_without_tools_proposes_in_its_reply_and_is_told_of_a_fault():
    goal = Driver()
    goal.ends_turn(reply='{"criteria": [{"command": "a"}]}')
    assert "criteria.0.text: Field required" in goal.told
    reply = 'Here:\n```json\n{"criteria": [\n{"text": "A", "command": "a"}, {"text": "B", "command": null}],\n'
    goal.ends_turn(reply=reply + '"worktree": false}\n```')
    assert goal.goal.criteria == (GoalCriterion("A", "a"), GoalCriterion("B"))
    assert "No worktree" in goal.card.text
    goal.answer("Use a worktree instead")
    assert "in a worktree" in goal.card.text


def test_a_study_that_had_its_question_answered_still_has_to_propose():
    goal = Driver()
    goal.says(ev.Asked, "Which importer?", "CSV")
    goal.answer("yes")
    goal.ends_turn(reply="Thanks.")
    assert "no valid proposal" in goal.told


def test_an_agent_that_never_proposes_cannot_define_done():
    goal = Driver()
    for _ in range(4):
        goal.ends_turn(reply="Hmm.")
    assert (goal.card.kind, goal.card.title) == ("escalation", "goal1: cannot define done")
    goal.answer("text", "$ a")
    assert (goal.card.kind, goal.goal.loop.lanes) == ("criteria", {})


@pytest.mark.parametrize("obstacle", ["too_risky", "cannot_define_done"])
def test_an_obstacle_reaches_the_inbox_with_its_reason_and_a_hand_off(obstacle):
    goal = Driver()
    goal.says(Proposed, CriteriaProposal(obstacle=obstacle, reason="It drops a table."))
    assert (goal.card.kind, goal.card.title) == ("escalation", f"goal1: {obstacle.replace('_', ' ')}")
    assert goal.card.text.startswith("Reason: It drops a table.\n\nHand-off\nGoal: Do it")
    goal.answer("yes", "It is a copy.")
    assert goal.view.stage == "proposing"
    assert "It is a copy." in goal.goal.loop.works["goal1-study"].prompt


def test_the_worker_cannot_change_the_criteria_but_may_call_the_goal_too_risky():
    goal = Driver("a")
    with pytest.raises(Refusal, match="they stand"):
        goal.says(Proposed, CriteriaProposal((ProposedCriterion("Easy", "true"),)))
    goal.says(Proposed, CriteriaProposal(obstacle="too_risky", reason="It needs production."))
    goal.ends_turn("half")
    assert (goal.card.title, goal.position.next) == ("goal1: too risky", "ESCALATE")


def test_done_is_measured_and_an_early_claim_is_told_what_fails():
    goal = Driver("a", "b")
    goal.tree, goal.hold = "a", fx.RunCheck
    goal.says(ev.DoneClaimed, "All done")
    assert (goal.position.next, goal.states) == ("WAIT", ["running", "failing"])
    goal.release()
    assert "1 of 2 commands pass. What fails:\n\n$ b\nb is red" in goal.told
    assert (goal.position.next, goal.position.failing, goal.card) == ("CONTINUE", ("$ b",), None)
    goal.ends_turn("a b")
    assert (goal.position.next, goal.card.kind, goal.states) == ("DONE", "merge", ["passing"] * 2)
    assert (goal.view.counts.turns, goal.view.counts.checks) == (1, 2)


def test_six_checks_with_no_more_criteria_passing_are_stuck_and_progress_starts_the_count_again():
    goal = Driver("a", "b")
    for tree in ["x"] * 5 + ["a"] * 6:
        goal.ends_turn(tree)
        assert goal.card is None
    goal.ends_turn("a")
    assert (goal.card.kind, goal.card.title, goal.position.next) == ("escalation", "goal1: stuck", "ESCALATE")
    assert "No more criteria pass after 6 checks.\n\nHand-off\nGoal: Do it\n✓ $ a\n✗ $ b\nBranch" in goal.card.text
    goal.answer("text", "Look at the cache.")
    assert "Look at the cache." in goal.told
    goal.ends_turn("a")
    assert goal.card is None


def test_see_sawing_is_stuck():
    goal = Driver("a", "b")
    for tree in "abababa":
        assert goal.card is None
        goal.ends_turn(tree)
    assert "see-saws" in goal.card.text


def test_help_in_the_pane_answers_an_escalation():
    goal = Driver("a", caps=replace(CAPS, checks=1))
    goal.ends_turn("x")
    assert goal.card.title == "goal1: stuck"
    goal.ends_turn("a")
    assert goal.card.kind == "merge"


def test_an_agent_that_changes_nothing_is_not_done_because_the_check_passed_anyway():
    goal = Driver("a", base="a")
    for _ in range(3):
        goal.ends_turn()
        assert "you have changed nothing" in goal.told
    goal.ends_turn()
    assert goal.card.title == "goal1: stuck"


@pytest.mark.parametrize(
    ("spend", "cap"),
    [
        (lambda goal: [goal.ends_turn("x") for _ in range(2)], "2 turns"),
        (lambda goal: (goal.says(ev.LaneSeen, State.WORKING), goal.wait(7200)), "120 minutes"),
        (lambda goal: goal.feed(TokensRead(goal.now, goal.view.counts.tokens + 1000)), "1,000 tokens"),
    ],
)
def test_a_cap_stops_the_run_and_the_owner_may_grant_as_much_again(spend, cap):
    goal = Driver("a", caps=replace(CAPS, turns=2))
    for lane in ("w1", "w2"):
        spend(goal)
        assert (goal.card.title, goal.of(fx.StopLane)[-1].lane) == ("goal1: stopped at a cap", lane)
        assert cap in goal.card.text
        assert work_status(goal.goal, lane).next == "STOP"
        goal.answer("yes")
        assert "Another agent began this task" in goal.of(fx.StartLane)[-1].note
    assert not goal.of(fx.RemoveWorkspace)


def test_time_at_a_dialog_or_with_the_deck_down_is_not_charged():
    goal = Driver("a")
    goal.says(ev.LaneSeen, State.WORKING)
    goal.wait(60)
    goal.says(ev.LaneSeen, State.PERMISSION)
    goal.wait(9000)
    goal.says(ev.LaneSeen, State.WORKING)
    goal.now += 9000
    goal.feed(ev.Restarted(goal.now))
    assert (goal.view.counts.worked_s, goal.card) == (60, None)


def test_a_question_goes_to_the_owner_by_the_lanes_rules():
    goal = Driver("a")
    goal.says(ev.Asked, "Which port?", "8080")
    assert (goal.card.kind, goal.position.next) == ("question", "WAIT")
    assert goal.card.agent == "goal1-w1"
    goal.answer("yes")
    assert "The owner answers: 8080" in goal.told


def test_a_manual_criterion_is_signed_off_against_the_proof_and_only_for_that_tree():
    goal = proposed("a", manual=["It reads well"])
    goal.answer("yes")
    goal.says(Reported, "See the second paragraph.")
    goal.ends_turn("a")
    assert (goal.card.kind, goal.position.next) == ("criteria", "WAIT")
    assert "See the second paragraph." in goal.card.text
    goal.answer("no", "Too long.")
    assert "does not sign this off: It reads well\n\nThe owner says: Too long." in goal.told
    goal.ends_turn("a shorter", "I cut it.")
    assert "I cut it." in goal.card.text
    goal.answer("yes")
    assert (goal.card.kind, goal.states) == ("merge", ["passing"] * 2)
    goal.ends_turn("a changed")
    assert (goal.card.kind, goal.states) == ("criteria", ["passing", "unchecked"])


def ready():
    goal = Driver("a")
    goal.ends_turn("a")
    return goal


def test_nothing_is_merged_without_the_owners_word():
    goal = ready()
    goal.wait(7 * 86400)
    assert [option.label for option in goal.card.options] == ["Merge", "Not yet"]
    goal.answer("no")
    assert (goal.view.stage, goal.card, goal.of(fx.Compose)) == ("held", None, [])
    goal.feed(ReopenGoal(goal.now))
    goal.answer("yes")
    assert (goal.view.stage, goal.goal.closed, len(goal.ran)) == ("merged", True, 2)


def test_a_worktree_that_changed_after_its_diff_was_shown_is_checked_and_shown_again():
    goal = ready()
    goal.tree = "a more"
    goal.answer("yes")
    assert (goal.card.kind, goal.ran[-1], goal.of(fx.Compose)) == ("merge", ("a", "a more"), [])


def test_what_lands_is_what_was_gated_when_the_base_moves_under_a_goal():
    goal = ready()
    goal.tip, goal.merged_tree = "moved", "broken"
    goal.answer("yes")
    assert (goal.card.title, goal.of(fx.MoveTarget)) == ("goal1: cannot merge", [])
    goal.merged_tree, goal.moves = "a with theirs", [ev.TargetMoved]
    goal.answer("Try the merge again")
    assert goal.ran[-1] == ("a", "a with theirs")
    assert [move.commit for move in goal.of(fx.MoveTarget)] == ["a with theirs"] * 2
    assert goal.view.stage == "merged"


def test_a_hook_that_refuses_the_commit_sends_the_work_back():
    goal = ready()
    goal.rejected = (Rejection("goal1", "hook", "trailing space"),)
    goal.answer("yes")
    assert ("trailing space" in goal.told, goal.view.stage) == (True, "working")


def test_a_restart_hands_out_the_merge_again_and_it_cannot_be_stopped_half_way():
    goal = ready()
    goal.hold = fx.MoveTarget
    goal.answer("yes")
    with pytest.raises(Refusal, match="being merged"):
        goal.feed(StopGoal(goal.now))
    goal.feed(ev.Restarted(goal.now))
    assert goal.held == [goal.held[0]] * 2
    goal.release()
    assert (goal.view.stage, len(goal.of(fx.RemoveWorkspace))) == ("merged", 1)


def test_no_work_is_lost_when_a_goal_is_stopped():
    goal = Driver("a")
    goal.hold = fx.RunCheck
    goal.ends_turn("a")
    goal.feed(StopGoal(goal.now))
    assert (goal.view.stage, goal.goal.closed, goal.of(fx.RemoveWorkspace)) == ("stopped", True, [])


def test_a_check_that_cannot_be_run_is_for_the_owner_and_not_the_agent():
    goal = Driver("a")
    goal.hold = fx.RunCheck
    goal.ends_turn("a")
    goal.feed(ev.Failed(goal.now, goal.held[0].id, "No space left on device"))
    assert ("No space left" in goal.card.text, goal.of(fx.Tell)) == (True, [])


def test_outside_git_it_is_simply_done_once_the_agent_has_heard_so():
    goal = Driver("a", place=GoalLocation("/plain"))
    goal.tree = "a"
    goal.says(ev.DoneClaimed)
    assert (goal.view.stage, goal.position.next, goal.card) == ("done", "DONE", None)
    goal.ends_turn()
    assert (goal.goal.closed, goal.of(fx.Compose), goal.of(fx.RemoveWorkspace)) == (True, [], [])


def test_a_paused_goal_prompts_nobody_until_it_is_resumed():
    driver = Driver("a")
    driver.feed(ev.Pause(driver.now))
    driver.ends_turn("b")
    driver.wait(3600)
    assert driver.view.paused and not driver.of(fx.Tell)
    driver.feed(ev.Resume(driver.now))
    assert "a is red" in driver.told


def test_an_emergency_stop_lets_a_move_of_the_target_finish_and_tries_no_other():
    driver = Driver("a", hold=fx.MoveTarget)
    driver.ends_turn("a")
    driver.answer("yes")
    driver.feed(ev.EmergencyStop(driver.now))
    assert driver.view.stage == "merging"
    driver.moves = [ev.TargetMoved]
    driver.release()
    assert driver.view.stage == "stopped" and len(driver.of(fx.Compose)) == 1 and not driver.of(fx.RemoveWorkspace)


def at_night(until=None):
    goal = Driver("a")
    goal.feed(ev.Overnight(goal.now, True, until))
    return goal


def test_overnight_a_goal_is_denied_what_was_not_granted_takes_its_recommendation_and_says_so_at_the_merge():
    goal = at_night()
    goal.says(ev.LaneSeen, State.PERMISSION, False, "curl example.test")
    assert [each.subject for each in goal.of(fx.Deny)] == ["curl example.test"]
    goal.says(ev.LaneSeen, State.WORKING)
    goal.says(ev.Asked, "How large?", "5 MB")
    assert (goal.card, goal.view.note, "follow the recommendation: 5 MB" in goal.told) == (None, "overnight", True)
    goal.ends_turn("a")
    assert goal.card.kind == "merge" and goal.of(fx.MoveTarget) == []
    assert (
        "Denied overnight: curl example.test\nDecided overnight, as it recommended: How large? → 5 MB" in goal.card.text
    )


@pytest.mark.parametrize("asked", [("Which?", ""), ("May I drop the table?", "Yes", True)])
def test_overnight_a_goal_waits_with_a_question_that_only_the_owner_may_answer(asked):
    goal = at_night()
    goal.says(ev.Asked, *asked)
    goal.wait(8 * 3600)
    assert (goal.card.kind, goal.of(fx.Tell)) == ("question", [])
    goal.answer("no")
    assert "The owner answers: No." in goal.told


def test_a_goals_overnight_ends_at_its_time():
    goal = at_night(until=2000.0)
    goal.wait(1000)
    goal.says(ev.LaneSeen, State.PERMISSION, False, "curl example.test")
    assert (goal.view.overnight, goal.of(fx.Deny)) == (False, [])


def test_a_cli_that_dies_at_launch_is_quoted_and_the_goal_goes_on_once_that_is_put_right():
    goal = Driver("a")
    for _ in range(2):
        goal.says(ev.LaneSeen, State.EXITED, False, "exit status 1: bad configuration")
        goal.wait(2)
    assert "bad configuration" in goal.card.text and not goal.goal.loop.lanes
    goal.answer("yes")
    assert (goal.view.stage, goal.lane) == ("working", "w2")


def test_a_refused_conversation_gets_one_new_agent_and_then_the_owner():
    goal = Driver("a")
    for _ in range(2):
        goal.says(ev.LaneSeen, State.ERROR, False, "Prompt is too long")
    assert ("Prompt is too long" in goal.card.text, goal.card.title.endswith("stuck")) == (True, True)
    assert len(goal.of(fx.StartLane)) == 2


def test_overnight_a_permission_is_denied_also_while_the_goal_waits_for_the_owner():
    goal = Driver("a")
    goal.feed(ev.Overnight(goal.now))
    goal.ends_turn("a")
    goal.says(ev.LaneSeen, State.PERMISSION, False, "npm publish")
    assert (goal.card.kind, [deny.subject for deny in goal.of(fx.Deny)]) == ("merge", ["npm publish"])


def test_a_merge_that_an_older_version_began_meets_the_repositorys_gate():
    goal = ready()
    goal.hold = fx.MoveTarget
    goal.answer("yes")
    old = json.loads(GOAL.dump(goal.goal))
    del old["_version"], old["gate"], old["loop"]["policy"]["attended"], old["loop"]["landing"]
    goal.goal, goal.gate = GOAL.load(json.dumps(old)), KnownGate(("make test",), "LOOP.md")
    goal.feed(ev.Restarted(goal.now))
    assert (len(goal.of(fx.MoveTarget)), goal.ran[-1]) == (1, ("make test", "a"))
    assert "fails the repository's tests" in goal.card.text
