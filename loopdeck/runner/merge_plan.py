"""What merging a single agent's work would do and run, for the owner to agree to. This blocks."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan
from loopdeck.repo import diffs, worktrees
from loopdeck.repo.git import Git
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.suggest import suggest
from loopdeck.repo.target import find_target
from loopdeck.repo.weakened import weakenings

SUBJECT_CHARACTERS = 72
MAX_CAUTIONS = 4


def plan_merge(git: Git, spec: AgentSpec, last_gate: str, setup: str) -> MergePlan:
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
    gate, source, its_setup = _gate(git, target.ref, last_gate)
    subject = " ".join(spec.prompt.strip().partition("\n")[0].split())
    subject = subject if 0 < len(subject) <= SUBJECT_CHARACTERS else f"Work of {name}"
    pending = git.at(path).tree("HEAD") != tree
    setup = setup or its_setup
    work = commit_tree(git, tree, [base], f"Work of {name}")
    cautions = "\n".join(weakenings(git, base, work, (gate, setup))[:MAX_CAUTIONS])
    return MergePlan(name, tree, len(files), target.branch, gate, source, setup, subject * pending, cautions)


def _gate(git: Git, ref: str, last: str) -> tuple[str, str, str]:
    """The command, its source and its setup. All come from the owner's checkout, never from the agent's."""
    root, charter = git.cwd, None
    if newest := layout.newest_charter(root):
        with suppress(Refusal):
            charter = read_charter(newest)
    found = suggest(root, frozenset(git.names("ls-tree", "-r", "-z", "--name-only", ref)))
    setup = charter.setup if charter else " && ".join(found.setup)
    if gate := read_loopmd(root).gate:
        return gate, "LOOP.md", setup
    if charter and charter.gate:
        return _all_of(charter.gate), f"the charter of {charter.name}", setup
    # Only now: a quick command that was typed once must not take the place of the gate that is written down.
    if last:
        return last, "your last merge", setup
    return _all_of(found.gate), "this repository's files" if found.gate else "", setup


def _all_of(commands: tuple[str, ...]) -> str:
    # Without the brackets, a `;` or `||` in one command would hide the failure of another.
    return commands[0] if len(commands) == 1 else " && ".join(f"( {command} )" for command in commands)
