"""What must hold in every run. It is judged by what happened in the model, wherever the model can know."""

import math
from collections import Counter

from loopdeck.board.backlog.body import find_check, find_sections
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import admission, blame
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.conflicts import PATIENCE_S
from loopdeck.loop.lane_failures import retry_at
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import LaneMode
from loopdeck.loop.view import closeout, view
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase
from loopdeck.model.states import State
from tests.loop.simulation.repository import BROKEN, GATE, GONE, OLD_FAILURE

STARTS = (do.StartLane, do.StartReviewer, do.Compose, do.Push, do.RunReview)
IN_SLOT = (Phase.WORKING, Phase.PROVING)


class Invariants:
    def __init__(self, world):
        self.world, self.repo, self.policy = world, world.repo, world.policy
        self.reviewed, self.merge_approved, self.may_push = set(), set(), set()
        self.failed, self.started = set(), []
        self.wakes, self.deletions = Counter(), Counter()
        self.asked = {}
        """For each task, the responses in which one of its agents asked for a permission."""
        self.comments, self.prompts = {}, []
        self.green_runs = {}
        self.added_needs = {}
        """For each task, the dependencies that the owner added in time."""
        self.board = ()
        self.readings = {}
        self.troubled_until = dict.fromkeys(world.providers, 0.0)

    # As effects are carried out

    def starting(self, agent):
        assert agent.task not in self.repo.tasks_in(self.repo.main), f"{agent.task} has landed and runs again"
        self.started.append(agent)
        for other in self.world.agents.values():
            assert other.task != agent.task or other.writes != agent.writes, f"{agent.task} is in two lanes"

    def woken(self, agent):
        limit = agent.details.get("resets_at")
        if limit is not None:
            self.wakes[agent.name, agent.turn] += 1
            assert self.wakes[agent.name, agent.turn] == 1, f"{agent.name} is resumed twice"
            assert not agent.provider.resumes_itself, f"{agent.name} is prompted while its CLI is about to resume"

    def asking(self, agent):
        self.asked.setdefault(agent.task, set()).add((agent.name, agent.responses))

    def landing(self, commit):
        repo = self.repo
        content, before = repo.commits[commit], repo.commits[repo.main]
        assert before <= content, "the target loses commits"
        assert (GATE, content) in repo.green, "an ungated tree lands"
        tasks = [change.task for change in repo.current(content) if change.task in repo.tasks]
        assert len(tasks) == len(set(tasks)), "a task lands twice"
        for change in repo.current(content - before):
            self.world.strays.check(change, "lands")
            if task := repo.tasks.get(change.task):
                for need in self.added_needs.get((task.id, task.round), ()):
                    is_there = repo.tasks[need].done_by_owner or any(each.task == need for each in content)
                    assert is_there or repo.tasks[need].round, f"{task.id} lands before its dependency"
                # Under `ask` the target takes several batches at once, and a check has run on its own batch.
                trees = [tree for command, tree in repo.green if command == task.check and before < tree <= content]
                assert not task.check or any(change in tree for tree in trees), f"{task.id} lands with its check red"
                assert change not in self.failed - self.reviewed, f"{task.id} lands past a failed review"
                bases = (n for (command, tree), n in repo.reds.items() if command == task.check and change not in tree)
                if change.guarded or max(bases, default=0) < 2:
                    assert change in self.reviewed, f"{task.id} lands without the review that it needs"
                for text in self.comments.get((task.id, str(task.origin)), ()):
                    assert any(text in prompt for prompt in self.prompts), f"{task.id} lands past a comment"
                if self.policy.land is Land.ASK:
                    assert change in self.merge_approved, f"{task.id} lands without the owner's word"

    def pushing(self, commit):
        content = self.repo.commits[commit]
        assert self.policy.land is Land.PUSH and (GATE, content) in self.repo.green, "an ungated tree is pushed"
        for change in content - self.repo.commits[self.repo.remote]:
            assert change.task != "owner" or f"own{change.serial}" in self.may_push, "the owner's commit is pushed"

    def marking(self, effect):
        landed = {change.task: change for change in self.repo.current(self.repo.commits[self.repo.main])}
        if effect.stage == "todo":
            kept = (
                name
                for name, tree in self.repo.worktrees.items()
                if tree.task == effect.task and self._is_current(tree) and not tree.begun_too_late
            )
            assert all(f"lane {name}." in effect.note for name in kept), f"{effect.task} is given back with work on it"
        if effect.stage == "done":
            assert effect.task in landed, f"{effect.task} is Done and has not landed"
            text = self.repo.tasks[effect.task].text
            assert any(text in prompt for prompt in self.prompts), f"{effect.task} is Done on a text that no lane saw"
            assert not effect.ticks or landed[effect.task] in self.reviewed, "criteria are ticked that nobody judged"

    def removing(self, workspace):
        worktree = self.repo.worktrees.get(workspace)
        if worktree and worktree.change and not worktree.begun_too_late:
            on_main = {(each.task, each.round) for each in self.repo.commits[self.repo.main]}
            assert (worktree.task, worktree.round) in on_main, f"the work on {worktree.task} is thrown away"
        assert all(agent.workspace != workspace for agent in self.world.agents.values()), "a live worktree is removed"

    def _is_current(self, worktree):
        return bool(worktree.change and self.repo.current({worktree.change}))

    def adding(self, task):
        lines = task.description.split("\n")
        assert not find_check(lines, find_sections(lines, 0)), "an agent's command gets onto the board"

    def approved(self, kind, changes):
        (self.reviewed if kind == "review" else self.merge_approved).update(changes)

    def commented(self, task, text):
        """A comment is for the task that the loop works on, even if the board has given its id to another."""
        self.comments.setdefault((task, self.world.state.works[task].ticket.origin), []).append(text)

    def showing(self, cards):
        if self.world.state.controls.overnight:
            assert all(card.kind != "question" for card in cards.values()), "a question is asked overnight"

    # Around each step

    def sharing(self):
        """Between the loop, the goal and the merge."""
        states = self.world.submitters().values()
        assert sum(bool(state.landing.batch) for state in states) <= 1, "two batches race for the target"
        checks = sum(isinstance(job.effect, do.RunCheck) for state in states for job in state.jobs.values())
        assert checks <= self.policy.gates_at_once, "too many gates run"

    def before(self, event):
        """Time has passed since the last step, and the rules should have asked for a tick if anything became due."""
        state = self.world.state
        if event.at > state.now and not isinstance(event, ev.Restarted):
            self._no_idle_lane(state, event.at - 0.001)
        if isinstance(event, ev.BoardRead):
            self.board = event.tickets
        elif isinstance(event, ev.LimitsRead):
            self.readings = {
                w.provider: w.resets_at for w in event.windows if w.remaining_pct <= self.policy.reserve_pct
            }
        elif isinstance(event, ev.LaneSeen) and event.state in (State.LIMITED, State.ERROR, State.SIGNIN):
            self._trouble(event)
        elif isinstance(event, ev.LaneSeen) and event.start_up and event.lane in state.lanes:
            for route in self.world.routes:
                if route.provider == state.lanes[event.lane].route.provider:
                    self.troubled_until[self.world.provider_of(route).name] = math.inf
        elif isinstance(event, ev.Undelivered | ev.LaneSeen) and event.lane in state.lanes:
            if isinstance(event, ev.Undelivered) or event.state is State.EXITED:
                self.troubled_until[self.world.provider_of(state.lanes[event.lane].route).name] = math.inf
        elif isinstance(event, ev.Failed) and event.of_machine:
            self.troubled_until = dict.fromkeys(self.troubled_until, math.inf)
        elif isinstance(event, ev.Failed) and (job := state.jobs.get(event.id)) and hasattr(job.effect, "route"):
            self.troubled_until[self.world.provider_of(job.effect.route).name] = math.inf

    def after(self, before, state):
        working = sum(
            agent.state is State.WORKING and agent.writes and not agent.winding_down and agent.name in state.lanes
            for agent in self.world.agents.values()
        )
        assert working <= self.policy.lanes, f"{working} lanes work, over the cap"
        for lane in state.lanes.values():
            if lane.mode is LaneMode.BACKOFF and not state.controls.paused:
                assert (state.wake_at or math.inf) <= retry_at(lane), f"nothing wakes {lane.name} from its backoff"
        if isinstance(self.world.last_event, ev.BoardRead) and not before.controls.closing:
            assert not state.no_board, "a board that has been read counts as unreadable"
        self._blame(before, state)
        for work in state.works.values():
            for failure in work.failures[-1:]:
                assert not failure.replace(f", {OLD_FAILURE}", "").endswith(f": {BROKEN}"), "a lane is blamed for main"
        if state.controls.closing and before.controls.closing:
            assert all(state.works[task].phase is Phase.PARKED for task in state.works.keys() - before.works.keys())
        for name in state.jobs.keys() - before.jobs.keys():
            self._new_effect(state, state.jobs[name].effect)
        for name in before.jobs.keys() - state.jobs.keys():
            self._gone_effect(before.jobs[name])
        for decision in state.decisions[len(before.decisions) :]:
            if decision.kind == "ruling":
                candidate = self.repo.take(state.works[decision.task].workspace)
                assert state.controls.overnight and decision.ratify, "the loop decides for an owner who is present"
                assert not candidate.guarded or self._is_still_at_work(decision.task), "a ruling on guarded work"

    def _blame(self, before, state):
        effects = [job.effect for job in state.jobs.values()]
        given_back = {effect.task for effect in effects if isinstance(effect, do.MarkTask) and effect.stage == "todo"}
        news = state.decisions[len(before.decisions) :]
        given_back |= {each.task for each in news if each.kind in ("replaced", "reopened")}
        assert before.works.keys() - given_back <= state.works.keys(), "a task is forgotten"
        for decision in state.decisions[len(before.decisions) :]:
            if decision.kind == "park defect":
                assert GONE not in decision.text or self.deletions[decision.task] > 2, "a task pays for its worktree"
                assert "bad configuration" not in decision.text or self._some_lane_ran, "a task pays for a CLI"
                assert "setup failed" not in decision.text or self._some_lane_ran, "a task pays for the machine"
                assert "unknown parameter" not in decision.text or self._some_lane_ran, "a task pays for a provider"
        denied = {effect.lane for effect in effects if isinstance(effect, do.Deny)}
        for lane in state.lanes.values() if state.controls.overnight and not state.controls.closed else ():
            assert lane.seen is not State.PERMISSION or lane.dismissed or lane.name in denied, "a dialog stays open"
        for work in state.works.values():
            for subject in set(work.denied):
                assert work.denied.count(subject) <= len(self.asked[work.id]), "parallel calls count as asking again"

    @property
    def _some_lane_ran(self):
        """A fault that comes and goes can look like one task's, but only once another task has got past it."""
        return any(agent.last_turn or agent.winding_down for agent in self.started)

    def _is_still_at_work(self, task):
        return any(agent.task == task and agent.winding_down for agent in self.world.agents.values())

    def _new_effect(self, state, effect):
        assert not (state.controls.paused and isinstance(effect, STARTS)), f"{effect.type} starts in a pause"
        if isinstance(effect, do.StartReviewer):
            self._reviewing(state, effect)
        if isinstance(effect, do.Rebase):
            self._rebasing(state, state.works[effect.task])
        if isinstance(effect, do.RunCheck):
            waiting = (
                task in state.works and state.works[task].phase is not Phase.LANDED and not self.repo.tasks[task].round
                for task in self.green_runs.get(effect.key, ())
            )
            assert not any(waiting), "a tree that has passed is gated again"

    def _reviewing(self, state, effect):
        work, change = state.works[effect.task], self.repo.change_of(effect.candidate)
        # After the owner's edit, the same change is rightly judged again by the new text.
        last = work.review if work.review and not work.review.outdated else None
        if last and last.verdict and last.verdict.passed and last.criteria and not work.disputed:
            assert self.repo.change_of(last.candidate) != change, f"{work.id} is reviewed twice for one change"

    def _rebasing(self, state, work):
        if work.phase in (Phase.QUEUED, Phase.WORKING) and work.conflict and work.conflict.at == state.now:
            file = self.repo.tasks[work.id].file
            for other in state.works.values():
                at_it = other.phase is Phase.WORKING and other.conflict and state.now < other.conflict.at + PATIENCE_S
                racing = other is not work and at_it and other.conflict.sent_back
                assert not (racing and self.repo.tasks[other.id].file == file), f"{work.id} races {other.id} again"

    def _gone_effect(self, job):
        event, effect = self.world.last_event, job.effect
        if isinstance(event, ev.Result) and event.id == effect.id:
            if isinstance(event, ev.Checked) and not event.reds:
                self.green_runs[effect.key] = effect.tasks
        elif job.started_at is not None:
            assert isinstance(effect, do.RunCheck | do.RunReview | do.WatchCi | do.WatchTarget), (
                f"{effect.type} is cut short"
            )

    def _trouble(self, event):
        if agent := self.world.agents.get(event.lane):
            # After anything but a limit, when to trust the provider again is the rules' own choice.
            until = (
                max(event.resets_at, event.at + 3600 * (event.resets_at <= event.at)) if event.resets_at else math.inf
            )
            shared = event.state is State.SIGNIN and self.world.routes[0].model
            for name in self.troubled_until if shared else [agent.provider.name]:
                self.troubled_until[name] = max(self.troubled_until[name], until)

    def _no_idle_lane(self, state, now):
        if state.controls.paused or state.controls.closing:
            return
        fresh = [t for t in self.board if t.id not in state.works and t.id not in self.world.owner.held]
        fresh = [t for t in fresh if not t.hold and not t.title.startswith("finding")]
        queued = [work for work in state.works.values() if work.phase is Phase.QUEUED and not blame.is_open(work)]
        queued = [work for work in queued if not (work.lacks_dependency and work.ticket.waits_for)]
        if not fresh and not queued:
            return
        roles = {ticket.role for ticket in fresh} | {w.role for w in queued}
        providers = {self.world.provider_of(route).name for role in roles for route in self.policy.routes_for(role)}
        if any(max(self.troubled_until[name], self.readings.get(name, 0)) < now for name in providers):
            busy = sum(self._may_hold_a_slot(state, work, now) for work in state.works.values())
            assert busy >= self.policy.lanes, "a lane idles while a task is ready and a route has room"

    def _may_hold_a_slot(self, state, work, now):
        if work.phase is Phase.ASKING:
            return now <= work.since + self.policy.slot_wait_s or state.controls.overnight
        lane = state.lanes.get(work.lane)
        agent = self.world.agents.get(work.lane)
        asleep = agent and work.phase is Phase.WORKING and agent.state is lane.seen is State.LIMITED
        return (
            work.phase in IN_SLOT
            and not work.red_base
            and not admission.waits_for_owner(MutableLoop(state, now), work)
            and not (asleep and now < agent.details["resets_at"] and not agent.messages)
        )

    # At the end

    def closed(self, state):
        repo, shown, report = self.repo, view(state), closeout(state, "repo", 1, "0" * 64)
        landed = repo.tasks_in(repo.main) & repo.tasks.keys()
        assert not self.world.agents, "agents outlive the loop"
        self.world.strays.closed(report)
        for road in self.world.roads.values():
            road.closed()
        assert self.world.queue == LandingQueue(self.policy.gates_at_once), "a turn or a gate slot is never given back"
        gone = {task.id for task in repo.tasks.values() if task.gone}
        # On a branch that the loop never saw again, a task may have been reopened or replaced since it landed.
        unseen = {task.id for task in repo.tasks.values() if task.away and task.round} - landed
        assert {row.task for row in report.landed} - gone - unseen == landed, "the closeout and the target disagree"
        listed = [task.id for task in (*shown.ready, *shown.hold, *shown.landed, *shown.parked)]
        assert len(listed) == len(set(listed)), "a task is listed twice"
        for task in repo.tasks.values():
            if not (task.done_by_owner or task.stashed or task.gone or task.away or state.no_board):
                assert task.id in listed, f"{task.id} is lost"
                assert (task.status == "done") == (task.id in landed), f"{task.id} is {task.status} on the board"
                assert task.status != "started", f"{task.id} is left in progress"
        assert all(row.reason and row.blocker and row.resume for row in report.parked), "a park is not explained"
        assert all(tree.task not in landed or not self._is_current(tree) for tree in repo.worktrees.values()), (
            "a landed lane is not cleaned up"
        )
        assert bool(state.remote.unpushed) == any("Not pushed" in text for text in report.undone[:1]), "a hidden push"
        if shown.closing.startswith("nothing"):
            assert not shown.ready or math.inf in self.troubled_until.values(), "it closes while a task is ready"
