"""Runs the merge of a single agent's work, which is stored until it has ended."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopdeck.agents.fleet import Fleet
from loopdeck.landing.concerns import Concern, OwnersWord, named
from loopdeck.landing.proposals import Author, ProposeWork
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, Rejection
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.single_merge import SingleMerge, step
from loopdeck.loop.state import Loop
from loopdeck.model.charter import LoopFacts
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan, Undo
from loopdeck.repo.admission.sorting import TaskWords, admitted_tree
from loopdeck.repo.candidates import drop_refs
from loopdeck.repo.compose import Composer
from loopdeck.repo.diffs import in_worktree
from loopdeck.repo.git import Git
from loopdeck.repo.merging import catch_up, commit_pending
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import Target
from loopdeck.runner import batches, checks, undo
from loopdeck.runner.driver import Driver
from loopdeck.runner.journal import Journal
from loopdeck.runner.known_gate import RunWithoutCharter, charter_for, merge_log
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.pulls.host import PullAuthor, PullHost
from loopdeck.runner.record import Run, RunRecord, safe_name
from loopdeck.store.database import Database
from loopdeck.store.documents import Document
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

SINGLE_MERGE = Document("single-merge", SingleMerge)


class SingleMergeRun(RunWithoutCharter):
    """Its one log is in the state folder."""

    @classmethod
    def of(cls, merge: SingleMerge, paths: DeckPaths, settings: Callable[[], Settings]) -> SingleMergeRun:
        plan = merge.plan
        charter = charter_for(paths.root, merge.gate)
        record = RunRecord(
            f"merge-{safe_name(plan.agent)}", charter, LoopFacts(), Target(plan.target, on_forge=bool(plan.pull)), ""
        )
        return cls(record, paths, Git(paths.root), settings)

    @property
    def name(self) -> str:
        return self.record.id

    @property
    def log(self) -> Path:
        return merge_log(self.paths, self.name.removeprefix("merge-"))


class MergeRunner(Driver[SingleMerge]):
    def __init__(
        self,
        merge: SingleMerge,
        run: SingleMergeRun,
        db: Database,
        queue: StoredQueue,
        fleet: Fleet,
        notify: Callable[[str], None],
        pulls: PullHost,
    ) -> None:
        super().__init__(run, merge, queue, fleet, notify, run.name)
        self.log, self._db, self._pulls = run.log, db, pulls
        if key := merge.plan.pull:
            self._unsubscribe.append(pulls.join(PullAuthor(lambda each: each.key == key, self.feed, lambda _: False)))

    @property
    def loop(self) -> Loop:
        return self.state.loop

    @property
    def halted(self) -> bool:
        return self.state.ended

    def begin(self) -> None:
        """For a new merge. Raises `StorageError` if it cannot be stored."""
        self.log.unlink(missing_ok=True)
        self._step(ev.Tick(time.time()))
        self._go_live()

    def recover(self) -> None:
        self._tasks.start(self._recover())

    async def _recover(self) -> None:
        await self._recover_repository()
        self._report_restart()
        self._go_live()

    async def stop(self) -> None:
        await super().stop()
        if self.state.closed:
            with suppress(Refusal):
                await asyncio.to_thread(drop_refs, self.run.git, self.run.ref())

    def _rules(self, event: ev.Event, queue: LandingQueue) -> tuple[SingleMerge, LandingQueue, list[fx.Effect]]:
        return step(self.state, queue, event)

    def _store(self, event: ev.Event, state: SingleMerge) -> None:
        if state.closed:
            SINGLE_MERGE.delete(self._db, state.plan.agent)
        else:
            SINGLE_MERGE.put(self._db, state.plan.agent, state)

    def _show_cards(self) -> None:
        """The deck posts the one card of a merge, which outlasts it."""

    async def _wait_for_disk_space(self, reason: str) -> bool:
        """The owner is watching, so a full disk ends the merge and is named."""
        return False

    async def _perform(self, effect: fx.Effect, state: SingleMerge, stop: threading.Event) -> ev.Result:
        await self.run.in_thread(Journal(self._db).sync)
        if isinstance(effect, ProposeWork):
            await self._propose(effect)
            return ev.Done(time.time(), effect.id)
        if state.plan.undo:
            return await self._perform_undo(effect, state, state.plan.undo, stop)
        return await self.run.in_thread(self._do, effect, state, stop)

    async def _perform_undo(
        self, effect: fx.Effect, merge: SingleMerge, what: Undo, stop: threading.Event
    ) -> ev.Result:
        run, plan = self.run, merge.plan
        match effect:
            case fx.TakeCandidate():
                candidate = await run.in_thread(undo.take_candidate, run, plan, what)
                return ev.CandidateTaken(time.time(), effect.id, candidate)
            case fx.Compose():
                composed, made = await run.in_thread(undo.compose, run, effect, plan, what, stop)
                # A later push takes these along without asking, as it does a loop's own commits.
                Journal(self._db).remember_made(made)
                return composed
            case fx.MoveTarget():
                result = await run.in_thread(batches.move_target, run, effect)
                if isinstance(result, ev.Done) and (
                    trouble := await run.in_thread(undo.reopen_task, run, what, effect)
                ):
                    self._notify(trouble)
                return result
        return await run.in_thread(self._do, effect, merge, stop)

    async def _propose(self, effect: ProposeWork) -> None:
        """The owner has seen what the pull request asked for, and the agent may have merged its branch."""
        proposal = effect.proposal
        if report := self._pulls.reports.get(effect.key):
            if not report.is_open and report.proposal != proposal.id:
                raise Refusal(f"{report.shown.name} was {report.shown.note} meanwhile. Ask again for a new one.")
            tip = report.branch_tip
            has_tip = bool(tip) and await self.run.in_thread(self.run.git.contains, proposal.candidate.commit, tip)
            answers = report.repair.comments if report.repair else ()
            proposal = replace(proposal, on=tip if has_tip else "", answers=answers)
        await self._pulls.perform(replace(effect, proposal=proposal), Author.AGENT, self.run)

    def _do(self, effect: fx.Effect, merge: SingleMerge, stop: threading.Event) -> ev.Result:
        run = self.run
        match effect:
            case fx.TakeCandidate():
                candidate = _take_candidate(run, merge)
                return ev.CandidateTaken(time.time(), effect.id, candidate)
            case fx.Compose():
                return batches.compose(run, effect, lambda base, _: self._build(merge, base, stop))
            case fx.RunCheck():
                reds = checks.run_check(run, effect, stop, self.log)
                return ev.Checked(time.time(), effect.id, reds)
            case fx.MoveTarget():
                result = batches.move_target(run, effect)
                if isinstance(result, ev.Done):
                    catch_up(run.git.at(Path(merge.worktree)), _head(run, merge), run.git.resolve(run.ref("work")))
                return result
        raise TypeError(f"a merge has no use for {type(effect).__name__}")

    def _build(self, merge: SingleMerge, base: str, stop: threading.Event) -> batches.BuiltCommits:
        """The agent's branch and worktree stay as they are until the work has landed."""
        run, plan = self.run, merge.plan
        own_dir = run.git.at(Path(merge.worktree)).own_dir
        if any((own_dir / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply")):
            unfinished = "A merge or rebase in its worktree is not finished and committed."
            return batches.BuiltCommits(base, rejected=[Rejection(plan.agent, "hook", unfinished)])

        candidate = merge.candidate
        assert candidate is not None

        def commit(composer: Composer) -> str:
            work = commit_pending(composer, candidate.tree, plan.message.strip() or f"Work of {plan.agent}")
            run.git.set_ref(run.ref("work"), work)
            return work

        start = batches.clean_start(run, _head(run, merge), candidate)
        branch = batches.BranchWork(plan.agent, start, commit, f"Merge the work of {plan.agent}", True)
        return batches.merge_commit(run, base, branch, self.log, stop)


def _take_candidate(run: Run, merge: SingleMerge) -> Candidate:
    """Its commit's parent is the head of the agent's branch."""
    git, plan, worktree = run.git, merge.plan, Path(merge.worktree)
    head = git.at(worktree).resolve("HEAD")
    base, _ = in_worktree(git, worktree, "", run.record.target.ref)
    asked = TaskWords(reports=merge.gate.junit)
    tree, withheld = admitted_tree(git, worktree, base, asked)
    word = _owners_word(plan, withheld.concerns)
    if plan.allow or plan.leave_out:
        tree, withheld = admitted_tree(git, worktree, base, replace(asked, word=word))
    if in_worktree(git, worktree, "", run.record.target.ref) != (base, plan.tree) or head != git.at(worktree).resolve(
        "HEAD"
    ):
        raise Refusal(f"The files of {plan.agent} have changed since you looked. Look at its diff again.")
    commit = commit_tree(git, tree, [head], f"Work of {plan.agent}")
    git.set_ref(run.ref("candidate"), commit)
    paths, concerns = tuple(git.touched(base, tree)), withheld.concerns
    return Candidate(commit, tree, base, paths, concerns=concerns, left_out=withheld.left_out, allowed=word.allowed)


def _owners_word(plan: MergePlan, found: tuple[Concern, ...]) -> OwnersWord:
    by_path = {concern.path: concern for concern in found}
    for path in (*plan.allow, *plan.leave_out):
        if path not in by_path:
            raise Refusal(f"{path} is not withheld. These are: {named(by_path) or 'none'}.")
        if path in plan.allow and path in plan.leave_out:
            raise Refusal(f"{path} cannot both land and be left out. Name it once.")
        if path in plan.allow and not by_path[path].can_land:
            raise Refusal(f"{path} is {by_path[path].why}. It can only be left out.")
    return OwnersWord(tuple(by_path[path] for path in plan.allow), plan.leave_out)


def _head(run: Run, merge: SingleMerge) -> str:
    assert merge.candidate is not None
    return run.git.resolve(f"{merge.candidate.commit}^")
