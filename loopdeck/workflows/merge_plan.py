"""What merging a single agent's work would do and run, for the owner to agree to. This blocks."""

from __future__ import annotations

from pathlib import Path

from loopdeck.landing import concerns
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


def plan_merge(git: Git, spec: AgentSpec, last_gate: str, settings: Settings) -> MergePlan:
    name, path = spec.name, Path(spec.cwd)
    if spec.owner:
        raise Refusal(f"{name} works for a loop or a goal, which gates and lands its work.")
    if not spec.branch:
        raise Refusal(f"{name} works in your own checkout, so there is nothing to merge. Commit its changes there.")
    if path.resolve() not in worktrees.listed(git):
        raise Refusal(f"Git no longer lists {path} as a worktree, so nothing is merged from it.")
    target = find_target(git)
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
    if in_commits:
        rows.append(f"lands as one commit, because its own commits hold {concerns.named(in_commits)}")
    cautions = "\n".join([*rows, *weakenings(git, base, work, (gate, setup))[:MAX_CAUTIONS]])
    return MergePlan(
        name, tree, len(files), target.branch, gate, source, setup, subject if pending else "", cautions, known.command
    )
