"""Carries out effects on the model, as the real runner does on git and agents. Each is safe to repeat."""

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import State
from tests.loop.simulation.agents import Agent
from tests.loop.simulation.repository import GONE, Task, Worktree

SLOW = (do.RunCheck, do.RunReview, do.WatchCi)
FALLIBLE = (*SLOW, do.StartLane, do.StartReviewer, do.TakeCandidate, do.Compose, do.StageCommit, do.MoveTarget, do.Push)
FALLIBLE += (do.WatchTarget, do.StartTrial, do.AnswerStartUp)


def carry_out(world, effect):
    """The kind of event that answers the effect, and its further fields."""
    repo, clock = world.repo, world.clock
    if isinstance(effect, do.RunCheck | do.RunReview | do.StartReviewer):
        world.strays.running(effect)
    match effect:
        case do.TakeCandidate() | do.Rebase() if repo.worktrees[effect.workspace].deleted:
            return ev.Failed, GONE, True
        case do.MarkTask():
            _mark(world, effect)
        case do.RunCheck():
            return ev.Checked, tuple(red for command in effect.commands for red in repo.run(command, effect.commit))
        case do.TakeCandidate():
            worktree, candidate = repo.worktrees[effect.workspace], repo.take(effect.workspace, effect.reviewed)
            worktree.taken = worktree.change
            return ev.CandidateTaken, world.strays.sort(candidate, worktree.change, effect.owners_word)
        case do.StartLane():
            repo.worktrees.setdefault(
                effect.workspace, Worktree(effect.task, effect.at or repo.main, round=_round(world, effect))
            ).deleted = False
            world.invariants.prompts.append(effect.note)
            if effect.task in repo.tasks and effect.role is not LaneRole.SCOUT:
                world.invariants.prompts.append(repo.tasks[effect.task].text)
            _start(world, effect, effect.role, effect.workspace)
        case do.StartReviewer():
            _start(world, effect, LaneRole.REVIEWER, effect.lane, effect.candidate)
        case do.StartTrial():
            _start(world, effect, LaneRole.SCOUT, effect.lane)
        case do.AnswerStartUp() if agent := world.agents.get(effect.lane):
            if not world.start_ups.press(agent, effect):
                return ev.Failed, "the dialog has changed"
        case do.Tell() if agent := world.agents.get(effect.lane):
            assert not agent.is_trial, "a trial is prompted"
            if effect.revive and agent.state is State.EXITED:
                agent.passed.clear()
                agent.show(State.STARTING)
            world.invariants.prompts.append(effect.text)
            agent.send(effect.id, effect.text)
        case do.Deny() if agent := world.agents.get(effect.lane):
            if agent.state in (State.PERMISSION, State.QUESTION) and agent.details["message"] == effect.subject:
                agent.leave_dialog(effect.reason)
        case do.StopLane() if agent := world.agents.pop(effect.lane, None):
            agent.epoch += 1
            world.feed(ev.LaneClosed(clock.now, agent.name))
        case do.RemoveWorkspace():
            world.invariants.removing(effect.workspace)
            repo.worktrees.pop(effect.workspace, None)
        case do.Rebase():
            repo.worktrees[effect.workspace].base = effect.onto or repo.main
            if clock.chance(0.2):
                return ev.Conflicted, ("shared.py",)
        case do.WatchTarget():
            return ev.TargetAt, repo.main
        case do.RunReview():
            return ev.ReviewRan, None if clock.chance(0.3) else world.judge(effect.candidate, by_command=True)
        case do.Compose():
            return ev.Composed, *repo.compose(effect)
        case do.MoveTarget():
            return _move_target(world, effect)
        case do.Push():
            return _push(world, effect)
        case do.WatchCi():
            return ev.CiEnded, clock.random.choice((True, True, True, True, False, None)), "log"
        case do.AddTask():
            world.invariants.adding(effect.task)
            if all(task.title != effect.task.title for task in repo.tasks.values()):
                name = f"T-{len(repo.tasks) + 1}"
                repo.tasks[name] = Task(name, effect.task.title, f"{name}.py")
            world.feed(repo.board(world.state))
    return (ev.Done,)


def _round(world, effect):
    task, work = world.repo.tasks.get(effect.task), world.state.works.get(effect.task)
    return task.round if task and work and work.ticket.origin == str(task.origin) else -1


def _mark(world, effect):
    task = world.repo.tasks[effect.task]
    if task.done_by_owner or effect.origin != str(task.origin):
        return
    if effect.stage == "done" and effect.revision != task.text:
        task.status, task.round = "todo", task.round + 1
    else:
        world.invariants.marking(effect)
        task.status, task.ticks = effect.stage, effect.ticks
    world.feed(world.repo.board(world.state))


def _start(world, effect, role, workspace, candidate=None):
    if effect.lane not in world.agents:
        is_trial = isinstance(effect, do.StartTrial)
        task = effect.lane if is_trial else effect.task
        agent = Agent(world, effect.lane, task, role, world.provider_of(effect.route), workspace, candidate)
        agent.cli, agent.is_trial = effect.route.provider, is_trial
        world.invariants.starting(agent)
        world.agents[effect.lane] = agent
        agent.send("prompt", "brief")


def _move_target(world, effect):
    repo = world.repo
    if repo.commits[effect.commit] <= repo.commits[repo.main]:
        return (ev.Done,)
    if repo.main != effect.base:
        return (ev.TargetMoved,)
    arriving = repo.tasks_in(effect.commit) - repo.tasks_in(repo.main)
    if any(task in repo.tasks and repo.tasks[task].file == repo.dirty for task in arriving):
        return ev.Collided, (repo.dirty,)
    world.invariants.landing(effect.commit)
    for task in arriving & repo.tasks.keys():
        is_current = world.state.works[task].ticket.revision == repo.tasks[task].text
        repo.tasks[task].landed_version = repo.tasks[task].version if is_current else None
    repo.main = effect.commit
    return (ev.Done,)


def _push(world, effect):
    repo = world.repo
    ours, theirs = repo.commits[effect.commit], repo.commits[repo.remote]
    if ours <= theirs:
        return (ev.Done,)
    if world.clock.chance(world.failing):
        return ev.PushRefused, "sign in"
    if not theirs <= ours:
        return ev.PushRefused, "behind", True
    owners = (f"own{change.serial}" for change in ours - theirs if change.task == "owner")
    if foreign := tuple(sorted(commit for commit in owners if commit not in effect.approved)):
        return ev.PushRefused, "foreign", False, foreign
    world.invariants.pushing(effect.commit)
    repo.remote = effect.commit
    return (ev.Done,)
