"""Carries out what a pull request asks of its forge. All of this blocks, and each step looks before it writes."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from loopdeck.board.sources import task_source
from loopdeck.forge.errors import ForgeRefused
from loopdeck.forge.forge import open_forge
from loopdeck.forge.pulls import pulls_of
from loopdeck.forge.pulls.port import ForgePulls
from loopdeck.forge.pulls.text import PullText, body_of, read_template
from loopdeck.landing import events as ev
from loopdeck.landing import forge_steps as steps
from loopdeck.landing.proposals import Author
from loopdeck.loop.pulls.standing import is_own_base
from loopdeck.loop.pulls.state import Pull
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import all_of
from loopdeck.model.pulls import CiCheck, CiState, MergeAnswer, PullFacts, counted
from loopdeck.model.text import clip, line, quoted, typeable
from loopdeck.repo import target as remote
from loopdeck.repo.admission.secrets import hidden
from loopdeck.repo.compose import TRAILER, message_of, subject_of
from loopdeck.repo.pull_branch import fetch_tip
from loopdeck.runner.pulls.pull_run import PullRun
from loopdeck.runner.workspaces import target_tip

TIP_MAX_AGE_S = 3.0
RULES_MAX_AGE_S = 300.0
MAX_TITLE = 200


class ForgeSteps:
    def __init__(self, run: PullRun) -> None:
        self.run = run
        self._required: tuple[float, tuple[str, ...]] = (0.0, ())
        self._logs: dict[tuple[str, CiCheck], str] = {}

    @cached_property
    def _pulls(self) -> ForgePulls:
        return pulls_of(open_forge(self.run.git, self.run.record.target.remote))

    def perform(self, step: steps.ForgeStep, pull: Pull) -> ev.Result:
        match step:
            case steps.PublishPull():
                return self._publish(step, pull)
            case steps.ReadPull():
                reading = self._read(step, pull)
                return steps.PullRead(time.time(), step.id, reading)
            case steps.MergePull():
                answer, reason = self._merge(step, pull)
                return steps.PullMergeTried(time.time(), step.id, answer, reason)
            case steps.CommentOnPull():
                self._pulls.forge.comment_once(pull.number, f"{pull.key} {step.key}", step.text)
            case steps.RerunCi():
                self._pulls.rerun(step.job)
        return ev.Done(time.time(), step.id)

    def _publish(self, step: steps.PublishPull, pull: Pull) -> ev.Result:
        git, pulls, branch = self.run.git, self._pulls, self.run.branch(pull.branch)
        facts = pulls.read(pull.number) if pull.number else pulls.find(pull.branch)
        # A push would bring back the branch of one that has just been merged or closed.
        if facts is None or facts.is_open:
            outcome, reason = remote.push(git, branch, step.head)
            if outcome is remote.PushResult.BEHIND:
                return steps.BranchMoved(time.time(), step.id, git.resolve(branch.fetched_ref))
            if outcome is remote.PushResult.REFUSED:
                raise Refusal(f"its branch cannot be pushed: {reason}")
        if facts is None:
            facts = pulls.create(pull.branch, step.base, self._title(pull), self._body(pull))
        elif facts.is_open and facts.base != step.base and is_own_base(pull, facts.base):
            facts = pulls.retarget(facts.number, step.base)
        return steps.PullPublished(time.time(), step.id, facts)

    def _read(self, step: steps.ReadPull, pull: Pull) -> steps.PullReading:
        git, target = self.run.git, self.run.record.target
        facts = self._pulls.read(pull.number) if pull.number else None
        tip = self._tip(max_age_s=0.0 if facts and facts.merged_as else TIP_MAX_AGE_S)
        if facts is None:
            return steps.PullReading(tip)
        if not facts.is_open:
            is_on_target = bool(facts.merged_as) and facts.base == target.branch
            if is_on_target and not git.resolve(facts.merged_as):
                raise Refusal(f"its merge, {facts.merged_as[:12]}, is not on {target.remote}/{target.branch} yet")
            merged_tree = git.tree(facts.merged_as) if is_on_target else ""
            return steps.PullReading(tip, facts, checks=self._last_checks(facts), merged_tree=merged_tree)
        # The forge's own account of the head can lag behind a push.
        branch_tip = facts.head if facts.head == pull.branch_tip else remote.fetch(git, self.run.branch(pull.branch))
        checks, all_known = self._checks(branch_tip or facts.head)
        is_red = any(check.state is CiState.FAILED for check in checks)
        on_target = self._pulls.checks(tip) if is_red else ()
        return steps.PullReading(
            tip,
            facts,
            branch_tip,
            not git.contains(step.head, tip),
            checks,
            all_known,
            tuple(check.name for check in on_target if check.state is CiState.FAILED),
            self._pulls.reviews(pull.number),
        )

    def _tip(self, max_age_s: float) -> str:
        target = self.run.record.target
        if tip := fetch_tip(self.run.git, target, max_age_s=max_age_s):
            return tip
        raise Refusal(f"{target.remote} no longer has the branch {target.branch}")

    def _checks(self, commit: str) -> tuple[tuple[CiCheck, ...], bool]:
        """Those that count, and whether it is known that no others will come."""
        if time.time() - self._required[0] > RULES_MAX_AGE_S:
            self._required = time.time(), self._pulls.required_checks(self.run.record.target.branch)
        named = self.run.record.facts.ci_required
        required = tuple(dict.fromkeys((*self._required[1], *(named or ()))))
        found = counted(self._pulls.checks(commit), required) if required or named is None else ()
        return tuple(self._with_log(check, commit) for check in found), bool(required) or named is not None

    def _last_checks(self, ended: PullFacts) -> tuple[CiCheck, ...]:
        """They are only shown, and the forge may have dropped the commit with its branch."""
        with suppress(ForgeRefused):
            return self._checks(ended.head)[0]
        return ()

    def _with_log(self, check: CiCheck, commit: str) -> CiCheck:
        if check.state is not CiState.FAILED:
            return replace(check, said="")
        if (commit, check) not in self._logs:
            self._logs[commit, check] = clip(hidden(typeable(self._pulls.log(check, commit))), 6000)
        return replace(check, said=clip(hidden(typeable(check.said)), 1500), log=self._logs[commit, check])

    def _merge(self, step: steps.MergePull, pull: Pull) -> tuple[MergeAnswer, str]:
        facts = self._pulls.read(pull.number)
        if not self._is_as_gated(facts, step.head):
            return MergeAnswer.MOVED, ""
        trailer = f"{TRAILER}: {pull.subject}" if pull.author is Author.TASK else ""
        return self._pulls.merge(facts, step.head, f"{self._title(pull)} (#{pull.number})", trailer)

    def _is_as_gated(self, facts: PullFacts, head: str) -> bool:
        """A merge call pins the head and never the base, so the target is looked at last of all."""
        is_same = facts.is_open and facts.base == self.run.record.target.branch
        return is_same and self.run.git.contains(head, self._tip(max_age_s=0.0))

    def _title(self, pull: Pull) -> str:
        title = line(self._pulls.forge.safe(pull.proposal.title), MAX_TITLE)
        template = self.run.settings().loop.commit_subject
        return subject_of(template, pull.subject, title) if pull.author is Author.TASK else title

    def commit_message(self, pull: Pull) -> str:
        title = self._title(pull)
        return message_of(pull.subject, title).rstrip() if pull.author is Author.TASK else title

    def _body(self, pull: Pull) -> str:
        proposal, safe = pull.proposal, self._pulls.forge.safe
        task, closing_line = proposal.description, f"{TRAILER}: none, the owner asked an agent for this."
        if pull.author is Author.TASK:
            task, closing_line = self._task(pull)
        ticks = proposal.done.ticks
        criteria = [
            f"- [{'x' if n in ticks else ' '}] {line(text, 400)}" for n, text in enumerate(proposal.criteria, 1)
        ]
        gate = f"`{all_of(proposal.gate)}` passes in a clean checkout of {pull.head[:12]}." if proposal.gate else ""
        excused = f"Red before, and excused: {', '.join(proposal.red_at_base)}." if proposal.red_at_base else ""
        stacked = f"It is stacked on #{below.shown.number}." if (below := pull.stacked_on) else ""
        evidence = "\n".join(f"- {each}" for each in (*proposal.evidence, gate, excused, stacked) if each)
        text = PullText(
            safe(quoted(proposal.summary)),
            safe("\n\n".join(filter(None, (quoted(clip(task, 8000)), "\n".join(criteria))))),
            safe(clip(evidence, 8000)),
            closing_line,
        )
        return body_of(text, read_template(self.run.git, target_tip(self.run)))

    def _task(self, pull: Pull) -> tuple[str, str]:
        """Its description, and the line that ties the pull request to it."""
        with suppress(Refusal):
            if task := task_source(self.run.root, self.run.tracker).read().find(pull.subject):
                issue = re.sub(rf"(?i)^{re.escape(self._pulls.forge.address.repository)}(?=#)", "", task.issue)
                return task.description, f"Closes {issue}" if issue else f"{TRAILER}: {pull.subject}"
        return "", f"{TRAILER}: {pull.subject}"
