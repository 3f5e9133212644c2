"""What must hold where work lands by pull request."""

from loopdeck.landing.forge_steps import MergePull
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as do
from loopdeck.loop.view import closeout, view
from loopdeck.model.loop import Phase
from loopdeck.model.pulls import CiState, PullStage
from tests.loop.simulation.invariants import Invariants
from tests.loop.simulation.repository import GATE

NEWS_S = 10.0
"""How long a word takes from the loop to its pull request, and from there to the forge."""


class PullInvariants(Invariants):
    def __init__(self, world):
        super().__init__(world)
        self.told, self.may_merge_at = set(), {}

    def after(self, before, state):
        super().after(before, state)
        for work in before.works.values():
            if work.phase in (Phase.LANDING, Phase.IN_PULL) and self.policy.auto_merge and not before.controls.paused:
                self.may_merge_at[work.id] = state.now

    def sharing(self):
        states = self.world.submitters().values()
        checks = sum(isinstance(job.effect, do.RunCheck) for state in states for job in state.jobs.values())
        assert checks <= self.policy.gates_at_once, "too many gates run"

    def starting(self, agent):
        """People may merge at any moment, so only what the loop has heard counts."""
        tie = self.world.state.pulls.get(agent.task)
        is_landed = agent.task in self.repo.tasks_in(self.repo.main) and tie is None
        assert not is_landed or not self.world.reports, f"{agent.task} has landed and runs again"
        self.started.append(agent)

    def removing(self, workspace):
        worktree = self.repo.worktrees.get(workspace)
        if worktree and worktree.change:
            its = [road.state for road in self.world.roads.values() if road.state.subject == worktree.task]
            is_kept = (
                pull.merged_as or self.repo.change_of(pull.proposal.candidate) == worktree.change for pull in its
            )
            assert any(is_kept), f"the work on {worktree.task} is thrown away"

    def publishing(self, pull, head, there):
        repo, content = self.repo, self.repo.commits[head]
        assert (GATE, content) in repo.green, "an ungated tree is pushed"
        others = (road.state for road in self.world.roads.values() if road.state.key != pull.key)
        opened = (self.world.forge.pulls.get(each.branch) for each in others if each.subject == pull.subject)
        assert there or not any(each and each.is_open for each in opened), f"{pull.subject} has two pull requests"
        for change in repo.current(content):
            if change.task == pull.subject:
                assert change not in self.failed - self.reviewed, f"{change.task} is pushed past a failed review"
                assert not change.guarded or change in self.reviewed, f"{change.task} is pushed without its review"

    def merging(self, pull, head, there):
        """loopdeck asks the forge to merge it."""
        repo, forge, task = self.repo, self.world.forge, pull.subject
        content = repo.commits[head]
        assert (GATE, content) in repo.green, "an ungated tree lands"
        assert forge.results[head] is CiState.PASSED, f"{task} is merged with its check not green"
        assert there.added <= content, "somebody's commit is lost"
        arriving = {change.task for change in content - repo.commits[repo.main]} & repo.tasks.keys()
        into_it = {road.state.subject for road in self.world.roads.values() if self._was_merged(road.state)}
        assert arriving <= {task} | into_it, f"{task} takes along work that is not merged"
        for comment in pull.reading.reviews.comments if pull.reading else ():
            assert any(comment.text in prompt for prompt in self.prompts), f"{task} is merged past a comment"
        asked_at = next(job.started_at for job in pull.loop.jobs.values() if isinstance(job.effect, MergePull))
        was_replayed = any(job.replayed for job in pull.loop.jobs.values())
        assert was_replayed or self._has_leave(task, asked_at), f"{task} is merged without leave"

    def _has_leave(self, task, at):
        state = self.world.state
        work, last = state.works.get(task), self.may_merge_at.get(task)
        if work is None or work.phase is Phase.IN_PULL:
            return last is not None
        is_allowed = self.policy.auto_merge and work.phase is Phase.LANDING and not state.controls.paused
        is_on_its_way = any(job.track == f"pull {task}" for job in state.jobs.values())
        return is_allowed or is_on_its_way or at < (last or 0) + NEWS_S

    def _was_merged(self, pull):
        there = self.world.forge.pulls.get(pull.branch)
        return there is not None and bool(there.merged_as)

    def merged(self, there):
        pull = self.world.by_key[there.branch].state
        task = self.repo.tasks[pull.subject]
        task.landed_version = task.version if pull.proposal.done.revision == task.text else None

    def marking(self, effect):
        if effect.stage == "done":
            on_main = {change.task for change in self.repo.commits[self.repo.main]}
            assert effect.task in on_main, f"{effect.task} is Done and has not landed"

    def ended(self, pull):
        repo, there = self.repo, self.world.forge.pulls.get(pull.branch)
        # One that the owner gave up is not looked for again, though a push whose reply was lost may have opened it.
        if there and there.merged_as and there.base == "main" and not pull.end_note.startswith("given up"):
            assert pull.end is PullStage.MERGED, f"{pull.subject} has merged, and loopdeck says otherwise"
            is_gated = (GATE, repo.commits[there.merged_as]) in repo.green
            assert is_gated or pull.key in self.told, "the owner is not told of an ungated tree"
        assert not (there and there.is_open), "an open pull request is forgotten"

    def loop_closed(self, state):
        assert not self.world.agents, "agents outlive the loop"
        shown = view(state)
        closeout(state, "repo", 1, "0" * 64)
        listed = [task.id for task in (*shown.ready, *shown.hold, *shown.landing, *shown.landed, *shown.parked)]
        assert len(listed) == len(set(listed)), "a task is listed twice"
        self.board, self.green_runs = (), {}
        self.wakes.clear()

    def closed(self, state):
        self.loop_closed(state)
        for road in self.world.roads.values():
            road.closed()
        assert self.world.queue == LandingQueue(self.policy.gates_at_once), "a turn or a gate slot is never given back"
        last = {road.state.subject: road.state for road in self.world.roads.values()}
        for task in self.repo.tasks.values():
            if not (task.done_by_owner or task.stashed or task.gone or task.round or state.no_board):
                is_merged = task.id in last and last[task.id].end is PullStage.MERGED
                assert (task.status == "done") == is_merged, f"{task.id} is {task.status} on the board"
                assert task.status != "started", f"{task.id} is left in progress"
