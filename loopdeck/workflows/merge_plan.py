"""What merging a single agent's work would do and run, for the owner to agree to. This blocks."""

from __future__ import annotations

from pathlib import Path

from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan, all_of
from loopdeck.repo import diffs, worktrees
from loopdeck.repo.git import Git
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import find_target
from loopdeck.repo.weakened import weakenings
from loopdeck.runner.known_gate import known_gate, suggested
from loopdeck.store.settings import Settings

SUBJECT_CHARACTERS = 72
MAX_CAUTIONS = 4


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
    gate, source, setup = known.command, known.source, known.setup
    if not gate:
        gate = last_gate or all_of(suggested(git, target.ref).gate)
        source = "your last merge" if last_gate else "this repository's files" if gate else ""
    subject = " ".join(spec.prompt.strip().partition("\n")[0].split())
    subject = subject if 0 < len(subject) <= SUBJECT_CHARACTERS else f"Work of {name}"
    pending = git.at(path).tree("HEAD") != tree
    work = commit_tree(git, tree, [base], f"Work of {name}")
    cautions = "\n".join(weakenings(git, base, work, (gate, setup))[:MAX_CAUTIONS])
    return MergePlan(
        name, tree, len(files), target.branch, gate, source, setup, subject if pending else "", cautions, known.command
    )
