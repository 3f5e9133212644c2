"""A run's sandboxes: keeping a lane's private git folder in step, and saving what is in it. This blocks."""

from __future__ import annotations

import os
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.charter import Charter
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import OpeningKind, Sandbox, Sandboxed, SandboxTool
from loopdeck.repo import private_git, worktrees
from loopdeck.repo.git import literal
from loopdeck.repo.leftovers import delete_tree
from loopdeck.runner.record import Run, make_sandbox, safe_name
from loopdeck.sandbox import refusals
from loopdeck.sandbox.availability import TURNED_OFF, Availability, probe
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

OLD_CHARTER = Availability(None, "the loop's file does not ask for one", "`loopdeck prepare` writes one that does.")
MOST_GATES = 8
_QUIET_GIT = "git -c core.hooksPath=/dev/null"


def availability(settings: Settings, env: Mapping[str, str], charter: Charter | None = None) -> Availability:
    if charter and not charter.sandbox:
        return OLD_CHARTER
    return TURNED_OFF if settings.sandbox.off else probe(env)


def outside_a_loop(paths: DeckPaths, settings: Settings, charter: Charter | None) -> Sandbox | None:
    """For the gates of goals, merges and `verify`: the last charter's, since `prepare` has tried the gate in that."""
    tool = availability(settings, os.environ, charter).tool if charter else None
    return make_sandbox(tool, paths, settings, charter, paths.state / "refused.jsonl") if tool and charter else None


def gates_at_once(settings: Settings, charter: Charter, tool: SandboxTool | None) -> int:
    """Gates run side by side only when they cannot meet on a port, in a database or in a folder."""
    if settings.loop.gates_at_once:
        return settings.loop.gates_at_once
    openings = [each for each in (*charter.openings, *settings.sandbox.openings) if each.only in (None, Sandboxed.GATE)]
    shared = any(each.kind not in (OpeningKind.HOST, OpeningKind.CREDENTIAL) for each in openings)
    if shared or tool is not SandboxTool.BUBBLEWRAP or charter.runner_command:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    # Half, since a test runner often uses several cores itself.
    return min(cores, max(2, cores // 2), MOST_GATES)


def run_checkout_hook(run: Run, workspace: str, commit: str, stop: threading.Event) -> None:
    """The hook that git would have run in a new worktree, had it not been the lanes' code."""
    inside = run.git.at(run.worktree(workspace))
    if inside.has_hook("post-checkout"):
        command = f"git hook run post-checkout -- {'0' * len(commit)} {commit} 1"
        run.in_worktree(command, workspace, Sandboxed.HOOKS, "post-checkout.log", stop)


def follow_base(run: Run, workspace: str, base: str) -> None:
    """Put the lane's own git on the base that its worktree has been moved to."""
    if _has_private_git(run, workspace):
        moves = [f"update-ref --no-deref HEAD {base}", f"update-ref {shlex.quote(run.record.target.ref)} {base}"]
        moves.append("reset --quiet")
        if forced := _forced_files(run, workspace):
            moves.append(f"--literal-pathspecs add --force -- {shlex.join(forced)}")
        steps = [f"{_QUIET_GIT} {move}" for move in moves]
        # The lane is at rest, so a lock is left from a git command of its own that was killed.
        _run(run, workspace, " && ".join(['rm -f "$(git rev-parse --git-path index.lock)"', *steps]))


def add_forced_files(run: Run, workspace: str) -> None:
    """An ignored file that the lane has added by force belongs to its work."""
    if names := _forced_files(run, workspace):
        adding = ("add", "--force", "--intent-to-add", "--", *map(literal, names))
        run.git.at(run.worktree(workspace)).write(*adding).checked()


def _forced_files(run: Run, workspace: str) -> list[str]:
    sandbox = run.sandbox_of(workspace)
    return private_git.forced_files(sandbox, run.git.at(run.worktree(workspace))) if sandbox else []


def remove(run: Run, workspace: str, known: Sequence[str] = ()) -> None:
    """Remove a lane's private folders. Without its worktree nothing in them can be saved, so then they stay."""
    sandbox, path = run.sandbox_of(workspace), run.worktree(workspace)
    if sandbox and _has_private_git(run, workspace):
        if not (path / ".git").is_file():
            return
        _save(run, sandbox, workspace, known)
    delete_tree(run.sandbox_home / safe_name(workspace))


def _save(run: Run, sandbox: Sandbox, workspace: str, known: Sequence[str]) -> None:
    """Keep the lane's stashes and branches under refs, unless they hold just what a `known` commit does."""
    path = run.worktree(workspace)
    listing = "git for-each-ref --format='%(objectname)' refs/heads refs/tags; git rev-list -g refs/stash 2>/dev/null"
    base = run.git.at(path).resolve("HEAD")
    _run(run, workspace, f"tips=$({listing}); {private_git.exporting(sandbox, base)}")
    trees = {run.git.tree(commit) for commit in (base, *known)}
    for commit in private_git.take_exported(sandbox, run.git):
        # A stash of new files only has the base's tree, and those files in its third parent.
        is_known = run.git.tree(commit) in trees and not run.git.resolve(f"{commit}^2")
        if not is_known and not run.git.out("for-each-ref", "--count=1", "--contains", commit):
            worktrees.save(run.git, path, commit, f"-{commit[:7]}")


def close(run: Run) -> Iterator[str]:
    """At the closeout, save what parked lanes have only in their sandboxes. Yields what could not be saved."""
    for folder in filter(Path.is_dir, run.sandbox_home.glob("*")):
        why = "Its worktree is gone."
        try:
            remove(run, folder.name)
        except (Refusal, OSError) as error:
            why = str(error)
        if folder.exists():
            yield f"Any stash or branch of {folder.name} stays in {folder}. {why}"


def closeout_notes(run: Run) -> list[str]:
    return [*(notice for notice in run.record.notices if notice.startswith("No sandbox")), *refusal_notes(run)]


def refusal_notes(run: Run) -> list[str]:
    sandbox = run.sandbox
    return list(refusals.described(refusals.recorded(Path(sandbox.log)))) if sandbox else []


def _has_private_git(run: Run, workspace: str) -> bool:
    sandbox = run.sandbox_of(workspace)
    return sandbox is not None and private_git.folder_of(sandbox).is_dir()


def _run(run: Run, workspace: str, script: str) -> None:
    outcome = run.in_worktree(script, workspace, Sandboxed.LANES, "git.log", threading.Event())
    if not outcome.ok:
        raise Refusal(f"Git failed in the sandbox of {workspace}: {outcome.tail}")
