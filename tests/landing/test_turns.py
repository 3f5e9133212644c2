"""The turn at the target and the gate slots, between a loop and two merges."""

from loopdeck.landing import queue
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, Composition, RedCommand
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.single_merge import new_merge, step
from loopdeck.model.merge import KnownGate, MergePlan
from tests.loop.driver import GATE, Run, task


class Merging:
    """A single agent's merge, on the queue of a loop's run."""

    def __init__(self, run, agent, typed=GATE, known=KnownGate((GATE,))):  # noqa: B008
        self.run, self.agent = run, agent
        self.state = new_merge(run.now, MergePlan(agent, "tree", 1, "main", typed, "", "", ""), "/fix", known)
        self.feed(ev.Tick)
        self.reply(ev.CandidateTaken, Candidate("work", "tree", "base", ("a",)))

    def feed(self, kind, *fields):
        self.state, self.run.queue, _ = step(self.state, self.run.queue, kind(self.run.now, *fields))

    @property
    def doing(self):
        return [job.effect for job in self.state.loop.jobs.values()]

    def reply(self, kind, *fields):
        (effect,) = self.doing
        self.feed(kind, effect.id, *fields)
        return effect

    def compose(self):
        self.reply(
            ev.Composed, Composition("main", "merged", f"tree {len(self.state.loop.check_results)}", {self.agent: "m"})
        )

    def land(self):
        self.compose()
        self.reply(ev.Checked)
        assert isinstance(self.reply(ev.Done), do.MoveTarget)


def test_the_turn_goes_by_order_of_arrival_and_a_loop_with_more_work_goes_to_the_back():
    run = Run(task("A"), task("B"), gates_at_once=2)
    run.prove("w1")
    first, second = Merging(run, "one"), Merging(run, "two")
    run.prove("w2")
    assert (first.doing, second.state.shown.said) == ([], "Waiting for loop1 and the merge of one")
    assert run.land() == ("A",)
    second.feed(ev.Tick)
    assert (run.pending(do.Compose), second.doing, queue.next_up(run.queue)) == ([], [], ["the merge of one"])
    for merge in (first, second):
        merge.feed(ev.Tick)
        merge.land()
    run.feed(ev.Tick)
    assert run.land() == ("B",) and run.queue == LandingQueue(2)


def test_gate_slots_are_shared_and_a_busy_loop_lets_a_merge_have_the_next():
    run = Run(task("A"), task("B"))
    run.claim("w1")
    run.claim("w2")
    merge = Merging(run, "one")
    run.reply(do.RunCheck, ev.Checked)
    merge.compose()
    assert merge.doing == []
    run.reply(do.RunCheck, ev.Checked)
    assert (run.pending(do.RunCheck), queue.next_up(run.queue)) == ([], ["the merge of one"])
    merge.feed(ev.Tick)
    merge.reply(ev.Checked)
    assert queue.next_up(run.queue) == ["loop1"]


def test_a_merge_that_is_stopped_or_gone_holds_nobody_up():
    run = Run(task("A"), gates_at_once=2)
    merge = Merging(run, "one")
    merge.compose()
    run.prove("w1")
    assert queue.next_up(run.queue) == [] and queue.next_up(queue.only(run.queue, ["loop1"])) == ["loop1"]
    merge.feed(ev.EmergencyStop)
    assert (merge.state.closed, merge.state.shown.outcome, queue.next_up(run.queue)) == (True, "held", ["loop1"])


def test_what_lands_is_what_was_gated_whatever_command_is_typed_for_a_merge():
    merge = Merging(Run(), "one", typed="true")
    merge.compose()
    ran = [merge.reply(ev.Checked), merge.reply(ev.Checked, (RedCommand(GATE, "sore spot"),))]
    assert [check.commands for check in ran] == [("true",), (GATE,)]
    assert (merge.state.closed, merge.state.shown.outcome) == (True, "faulty")


def test_a_failure_that_the_charter_names_as_already_red_does_not_stop_a_merge():
    merge = Merging(Run(), "one", known=KnownGate((GATE,), red_at_base=("t::old",)))
    merge.compose()
    merge.reply(ev.Checked, (RedCommand(GATE, "", ("t::old",)),))
    assert isinstance(merge.doing[0], do.MoveTarget)


def test_a_merge_gives_up_on_a_target_that_keeps_moving():
    merge = Merging(Run(), "one")
    for _ in range(3):
        merge.compose()
        merge.reply(ev.Checked)
        merge.reply(ev.TargetMoved)
    assert merge.state.closed and "moved during each of 3 runs" in merge.state.shown.said
