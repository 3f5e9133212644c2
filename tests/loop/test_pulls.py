"""What people do to a pull request while loopdeck is at work on it."""

from dataclasses import replace

import pytest

from loopdeck.landing import forge_steps as steps
from loopdeck.landing.effects import StageCommit
from loopdeck.landing.proposals import Author, DoneMark, Proposal, ProposeWork, PullRepair, PullSeen, ResumePull
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, Composition
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.pulls import rules, standing, view
from loopdeck.loop.pulls.state import ProposalMade
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase
from loopdeck.model.pulls import PullFacts, PullStage
from loopdeck.runner.pulls.pull_run import PULL
from tests.loop.driver import Run, task


def proposal(name, *ticks):
    return Proposal(name, Candidate(f"c-{name}", name, "base", ("a.py",)), "Title", ("gate",), done=DoneMark(ticks))


class OpenPull:
    """Its first head is `h1`."""

    def __init__(self, asked=None):
        asked = asked or ProposeWork("1", "key", "A", proposal("first", 1))
        self.now, self.queue, self.effects = 1000.0, LandingQueue(1), []
        self.pull = rules.new_pull(self.now, asked, Author.TASK, "branch", "main", 1800, None)
        self.feed(ev.Tick)
        self.gate("h1")
        self.reply(steps.PublishPull, steps.PullPublished, PullFacts(7, "url", "h1", "main", True))
        self.read()

    def feed(self, kind, *fields):
        pull, self.queue, effects = rules.step(self.pull, self.queue, kind(self.now, *fields))
        self.pull, self.effects = PULL.load(PULL.dump(pull)), self.effects + effects

    def pending(self, kind):
        return [job.effect for job in self.pull.loop.jobs.values() if isinstance(job.effect, kind)]

    def reply(self, kind, answer, *fields):
        self.feed(answer, self.pending(kind)[0].id, *fields)

    def gate(self, head):
        self.reply(do.Compose, ev.Composed, Composition("base", head, f"t-{head}", {self.pull.proposal.id: head}), ())
        while self.pending(do.RunCheck):
            self.reply(do.RunCheck, ev.Checked, ())
        self.reply(StageCommit, ev.Done)

    def read(self, head="h1", base="main", merged_as="", behind=False):
        self.now += 600
        self.feed(ev.Tick)
        facts = PullFacts(7, "url", head, base, not merged_as, merged_as=merged_as)
        reading = steps.PullReading("tip", facts, "" if merged_as else head, behind, merged_tree=f"t-{head}")
        self.reply(steps.ReadPull, steps.PullRead, reading)

    def ending(self):
        (mark,) = (each for each in self.effects if isinstance(each, do.MarkTask))
        return mark.ticks, [each.keep for each in self.effects if isinstance(each, steps.TellOwner) and each.keep]


@pytest.mark.parametrize(("base", "is_ours"), [("main", True), ("release", False)])
def test_one_that_somebody_has_pointed_elsewhere_neither_catches_up_nor_is_pointed_back(base, is_ours):
    opened = OpenPull()
    opened.read(base=base, behind=True)
    assert bool(opened.pending(do.Compose)) is is_ours
    assert standing.is_own_base(opened.pull, base) is is_ours


def test_a_repair_that_is_being_gated_at_the_merge_is_kept_and_ticks_nothing():
    opened = OpenPull()
    opened.feed(ProposalMade, proposal("repair", 1, 2))
    opened.read(merged_as="m")
    assert opened.ending() == ((1,), ["c-repair"])
    assert view.report(opened.pull).done.ticks == (1,)


@pytest.mark.parametrize(
    ("answer", "merged_head", "ending"),
    [
        ((steps.PullPublished, PullFacts(7, "url", "h1", "main", False)), "h1", ((1,), ["c-repair"])),
        ((ev.Failed, "502"), "h1", ((1,), ["c-repair"])),
        ((ev.Failed, "the reply was lost"), "h2", ((1, 2), [])),
        ((steps.PullPublished, PullFacts(7, "url", "h2", "main", True)), "somebody's", ((1, 2), [])),
    ],
)
def test_a_gated_repair_counts_only_if_it_was_pushed_before_the_merge(answer, merged_head, ending):
    opened = OpenPull()
    opened.feed(ProposalMade, proposal("repair", 1, 2))
    opened.gate("h2")
    opened.reply(steps.PublishPull, *answer)
    if merged_head == "somebody's":
        opened.reply(steps.CommentOnPull, ev.Done)
    assert not opened.pending(steps.CommentOnPull)
    opened.read(merged_head, merged_as="m")
    assert opened.ending() == ending


def sent_back():
    """A loop whose task has to answer a comment, on a branch that somebody has pushed to."""
    run = Run(task("A"), land=Land.PR)
    run.prove("w1")
    report = view.report(OpenPull(run.reply(ProposeWork)).pull)
    repair = PullRepair("comments", "it has comments", "Name it", ("comment-1",))
    run.feed(PullSeen, replace(report, branch_tip="theirs", repair=repair))
    return run, report


def test_after_its_worktree_could_not_be_brought_up_to_date_a_repair_claims_no_commit_or_comment():
    run, _ = sent_back()
    run.break_down(ResumePull, "the disk is full")
    assert run.phase("A") is Phase.PARKED
    assert (run.state.pulls["A"].on, run.state.pulls["A"].answers) == ("", ())


def test_the_loop_records_a_merge_that_came_before_its_repair():
    run, report = sent_back()
    run.reply(ResumePull)
    run.prove("w1")
    assert run.reply(ProposeWork).proposal.on == "theirs"
    run.feed(PullSeen, replace(report, shown=replace(report.shown, stage=PullStage.MERGED, ended_at=1), merged_as="m"))
    assert "before its last repair was pushed" in run.decisions("trouble")[-1]
    assert run.all(do.RemoveWorkspace)[-1].candidate == report.candidate
