"""What merging a single agent's work would do and run, for the owner to agree to. This blocks."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from loopdeck.landing import concerns
from loopdeck.landing.proposals import PullReport
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import KnownGate, MergePlan, all_of
from loopdeck.repo import diffs, worktrees
from loopdeck.repo.admission.sorting import TaskWords, admitted_tree, in_history
from loopdeck.repo.git import Git
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import find_target
from loopdeck.repo.weakened import weakenings
from loopdeck.runner.known_gate import known_gate, suggested
from loopdeck.store.settings import Settings
from loopdeck.workflows.forge_target import on_forge, refuse_owners_commits

SUBJECT_CHARACTERS = 72
MAX_CAUTIONS = 4


def offered_gate(git: Git, ref: str, known: KnownGate, last_gate: str) -> tuple[str, str]:
    """The command, and where it comes from. Both are empty if there is none."""
    if known.command:
        return known.command, known.source
    if last_gate:
        return last_gate, "your last merge"
    gate = all_of(suggested(git, ref).gate)
    return gate, "this repository's files" if gate else ""


def plan_merge(git: Git, spec: AgentSpec, last_gate: str, settings: Settings, *, by_pull: bool = False) -> MergePlan:
    name, path = spec.name, Path(spec.cwd)
    if spec.owner:
        raise Refusal(f"{name} works for a loop or a goal, which gates and lands its work.")
    if not spec.branch:
        raise Refusal(f"{name} works in your own checkout, so there is nothing to merge. Commit its changes there.")
    if path.resolve() not in worktrees.listed(git):
        raise Refusal(f"Git no longer lists {path} as a worktree, so nothing is merged from it.")
    target = find_target(git)
    if by_pull:
        local, target = target, on_forge(git, target)[0]
        refuse_owners_commits(git, git.at(path).resolve("HEAD"), local, target)
    base, tree = diffs.in_worktree(git, path, "", target.ref)
    if not (files := diffs.changed_files(git, base, tree)):
        raise Refusal(f"{name} has nothing that {target.branch} lacks.")
    known = known_gate(git, target.ref, settings)
    (gate, source), setup = offered_gate(git, target.ref, known, last_gate), known.setup
    subject = " ".join(spec.prompt.strip().partition("\n")[0].split())
    subject = subject if 0 < len(subject) <= SUBJECT_CHARACTERS else f"Work of {name}"
    admitted, withheld = admitted_tree(git, path, base, TaskWords(reports=known.junit))
    in_commits = in_history(git, base, git.at(path).resolve("HEAD"), admitted)
    pending = bool(in_commits) or git.at(path).tree("HEAD") != admitted
    work = commit_tree(git, admitted, [base], f"Work of {name}")
    rows = [f"needs your word: {each}" for each in concerns.sentences(concerns.for_owner(withheld.concerns))]
    if without := [*withheld.left_out, *(each.path for each in withheld.concerns if not each.needs_owner)]:
        rows.append(f"lands without {concerns.named(without)}")
    if in_commits and not by_pull:
        rows.append(f"lands as one commit, because its own commits hold {concerns.named(in_commits)}")
    cautions = "\n".join([*rows, *weakenings(git, base, work, (gate, setup))[:MAX_CAUTIONS]])
    return MergePlan(
        name, tree, len(files), target.branch, gate, source, setup, subject if pending else "", cautions, known.command
    )


def plan_pull(git: Git, spec: AgentSpec, last_gate: str, settings: Settings, its: PullReport | None) -> MergePlan:
    """`its` is the agent's open pull request."""
    plan = plan_merge(git, spec, last_gate, settings, by_pull=True)
    # The work becomes one commit, so it needs a message even if the agent has committed all of it.
    message = plan.message or git.at(Path(spec.cwd)).out("log", "-1", "--no-merges", "--first-parent", "--format=%s")
    if its:
        return replace(plan, message=message, pull=its.key, pull_number=its.shown.number)
    return replace(plan, message=message, pull=f"{_pull_prefix(spec)}{time.time():.0f}")


def is_pull_of(key: str, spec: AgentSpec) -> bool:
    """By its branch and base, since an agent's name can change or be given to another."""
    return bool(spec.branch) and key.startswith(_pull_prefix(spec))


def _pull_prefix(spec: AgentSpec) -> str:
    return f"{spec.branch}@{spec.base[:12]}@"
