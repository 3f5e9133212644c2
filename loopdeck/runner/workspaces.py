"""The effects on a lane's worktree. All of this blocks, and each step can be repeated after a crash."""

from __future__ import annotations

import shutil
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopdeck.board.sources import task_source
from loopdeck.formats.guarded import guarded_paths
from loopdeck.landing.values import Candidate
from loopdeck.loop import effects as fx
from loopdeck.loop.values import Ticket
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import Sandboxed
from loopdeck.repo import candidates
from loopdeck.repo.admission import unseen
from loopdeck.repo.admission.sorting import TaskWords, keep_ignored
from loopdeck.repo.checkouts import LOCK_FILE, SetupFailed
from loopdeck.repo.command import CommandResult
from loopdeck.repo.conflicts import is_same_change
from loopdeck.repo.leftovers import delete_tree
from loopdeck.repo.moved import is_cut_off
from loopdeck.repo.snapshot import commit_tree, working_tree
from loopdeck.repo.weakened import TEST_PATH, weakenings
from loopdeck.runner import sandboxes
from loopdeck.runner.record import Run


class MachineFault(Refusal):
    """A lane's worktree could not be made or set up, or is gone."""


def target_tip(run: Run) -> str:
    target = run.record.target
    if tip := run.git.resolve(target.ref):
        return tip
    raise Refusal(f"The branch {target.branch}, which {run.name} lands on, no longer exists. Create it again.")


def open_workspace(run: Run, workspace: str, at: str, stop: threading.Event, *, set_up: bool) -> str:
    """Make the worktree unless it is there, and return its base."""
    path, git = run.worktree(workspace), run.git
    base = git.resolve(run.ref(workspace, "base"))
    if not base:
        if is_cut_off(path):
            # It belongs to an earlier clone at the repository's path, and git can no longer save what it holds.
            _move_aside(path)
        # Whatever is there belongs to an earlier loop of this name, whose journal is gone.
        candidates.close_worktree(git, path, [])
        base = at or target_tip(run)
        git.set_ref(run.ref(workspace, "base"), base)
    is_new = is_gone(path)
    _open_worktree(run, workspace, base, stop)
    if set_up and run.setup and (is_new or not git.resolve(run.ref(workspace, "setup"))):
        outcome = _set_up(run, workspace, stop, even_if_it_fails=False)
        if not outcome.ok:
            is_outside = run.sandbox_of(workspace, Sandboxed.SETUP) is None
            raise SetupFailed(run.setup, outcome, logged_out=run.hides_logins and is_outside)
    return base


def _open_worktree(run: Run, workspace: str, commit: str, stop: threading.Event) -> None:
    path = run.worktree(workspace)
    is_new = is_gone(path)
    # An agent whose folder is deleted under it may make the folder again, to write its files.
    remains = _move_aside(path) if is_new and path.exists() else None
    candidates.open_worktree(run.git, path, commit, hooks=run.sandbox is None, spares=run.spares)
    if remains:
        with suppress(shutil.Error):
            shutil.copytree(remains, path, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
            if not any(remains.rglob("*/.git")):
                delete_tree(remains)
    if is_new and run.sandbox:
        # What is there belongs to a worktree that was deleted.
        sandboxes.remove(run, workspace)
        sandboxes.run_checkout_hook(run, workspace, commit, stop)
    if is_new and (inside := run.git.at(path)).has_hook("post-checkout"):
        unseen.note_setup(inside, set())


def is_gone(worktree: Path) -> bool:
    return not (worktree / ".git").exists() or is_cut_off(worktree)


def _move_aside(path: Path) -> Path:
    return path.rename(tempfile.mkdtemp(prefix=f"{path.name}-old-", dir=path.parent))


def _set_up(run: Run, workspace: str, stop: threading.Event, *, even_if_it_fails: bool) -> CommandResult:
    """Run `setup`, and record what it changed, which is not the lane's work."""
    path, git, ref = run.worktree(workspace), run.git, run.ref(workspace, "setup")
    before = commit_tree(git, working_tree(git.at(path)), [git.at(path).resolve("HEAD")], "Before setup")
    present = unseen.present(git.at(path))
    outcome = run.in_worktree(run.setup, workspace, Sandboxed.SETUP, "setup.log", stop)
    unseen.note_setup(git.at(path), present)
    if outcome.ok or even_if_it_fails:
        git.set_ref(ref, commit_tree(git, working_tree(git.at(path)), [before], "After setup"))
    return outcome


def restore_workspace(run: Run, workspace: str, candidate: Candidate) -> None:
    """Bring back, from its last candidate, a worktree that has been deleted."""
    path = run.worktree(workspace)
    if is_gone(path):
        run.git.set_ref(run.ref(workspace, "base"), candidate.base)
        candidates.drop_refs(run.git, run.ref(workspace, "setup"))
        _open_worktree(run, workspace, candidate.commit, threading.Event())
        run.git.at(path).write("reset", "--quiet", candidate.base, "--").checked()
        sandboxes.follow_base(run, workspace, candidate.base)


def take_candidate(run: Run, effect: fx.TakeCandidate, ticket: Ticket, description: str) -> Candidate:
    git, workspace = run.git, effect.workspace
    board = task_source(run.root, run.tracker).bookkeeping()
    base = _base(run, workspace)
    sandboxes.add_forced_files(run, workspace)
    taken = candidates.take(
        git,
        run.worktree(workspace),
        base,
        run.ref(workspace, f"candidate-{effect.id}"),
        [each.relative_to(run.root).as_posix() for each in (*board, run.folder) if each.is_relative_to(run.root)],
        git.resolve(run.ref(workspace, "setup")),
        TaskWords(
            "\n".join((ticket.title, *ticket.criteria, ticket.check)),
            description,
            run.charter.junit or run.settings().loop.junit,
            effect.owners_word,
        ),
    )
    write_patch(run, workspace, "candidate.patch", taken.patch)
    globs = (*run.charter.guarded_paths, *run.record.facts.guarded_paths)
    loop = run.settings().loop
    gates = (ticket.check, *run.charter.gate, run.charter.lane_gate or loop.lane_gate, run.setup, *loop.review)
    guarded = (
        *(f"touches {path}" for path in guarded_paths(taken.files, globs)),
        *weakenings(git, taken.base, taken.commit, gates),
    )
    tests = [path for path in taken.files if TEST_PATH.search(path)]
    tests_commit = ""
    if 0 < len(tests) < len(taken.files):
        tests_commit = candidates.only(git, taken, tests)
        git.set_ref(run.ref(workspace, f"tests-{effect.id}"), tests_commit)
    old, same_as = effect.reviewed, ""
    is_moved = old and old.base != taken.base and git.resolve(old.commit)
    if old and is_moved and is_same_change(git, (old.base, old.commit), (taken.base, taken.commit)):
        same_as = old.commit
    return replace(candidate_of(taken, guarded), tests_commit=tests_commit, same_as=same_as)


def candidate_of(taken: candidates.CandidateCommit, guarded: tuple[str, ...]) -> Candidate:
    found = taken.withheld
    candidate = Candidate(taken.commit, taken.tree, taken.base, taken.files, guarded)
    return replace(candidate, concerns=found.concerns, left_out=found.left_out, allowed=found.allowed)


def write_patch(run: Run, workspace: str, name: str, patch: bytes) -> None:
    path = run.folder / workspace / name
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{name}")
    draft.write_bytes(patch)
    draft.replace(path)


def rebase(run: Run, effect: fx.Rebase, stop: threading.Event) -> tuple[str, ...]:
    """Returns the files that conflict."""
    return move(run, effect.workspace, effect.id, _base(run, effect.workspace), effect.onto, stop)


def move(
    run: Run, workspace: str, id: str, old: str, new: str, stop: threading.Event, *, base: str = ""
) -> tuple[str, ...]:
    """Put what the worktree has changed since `old` on `new`. Its work then counts from `base`, or else from `new`."""
    git, path = run.git, run.worktree(workspace)
    before, set_up = run.ref(workspace, f"before-{id}"), run.ref(workspace, "setup")
    conflicts = candidates.rebase(git, path, old, new, before, git.resolve(set_up))
    if base:
        git.at(path).write("reset", "--quiet", base, "--").checked()
    git.set_ref(run.ref(workspace, "base"), base or new)
    sandboxes.follow_base(run, workspace, base or new)
    candidates.drop_refs(git, set_up)
    # An installer might settle a lock file's conflict, which would then look resolved and not be in the candidate.
    if run.setup and not any(map(LOCK_FILE.search, conflicts)):
        # Other conflicts may well break it, and are the lane's to resolve.
        _set_up(run, workspace, stop, even_if_it_fails=True)
    return conflicts


def remove_workspace(run: Run, effect: fx.RemoveWorkspace) -> None:
    workspace = effect.workspace
    kept = [effect.candidate.commit] if effect.candidate else []
    base, set_up = (run.git.resolve(run.ref(workspace, name)) for name in ("base", "setup"))
    keep_ignored(run.git, run.worktree(workspace), effect.candidate.concerns if effect.candidate else ())
    sandboxes.remove(run, workspace, kept)
    candidates.close_worktree(run.git, run.worktree(workspace), [*kept, *filter(None, [base])], set_up, run.spares)
    candidates.drop_refs(run.git, run.ref(workspace), keep=kept)
    if base in kept:
        # A reviewer's base is the candidate, which the author's own ref keeps.
        candidates.drop_refs(run.git, run.ref(workspace, "base"))


def _base(run: Run, workspace: str) -> str:
    """Where the lane's own work starts: later than recorded if it has merged the target in by itself."""
    path, git = run.worktree(workspace), run.git
    base = git.resolve(run.ref(workspace, "base"))
    if not base or is_gone(path):
        raise MachineFault(f"The worktree {path} is gone.")
    if git.at(path).resolve("HEAD") == base:
        return base
    fork = git.at(path).run("merge-base", "HEAD", run.record.target.ref).text
    return fork if fork and git.contains(fork, base) else base
