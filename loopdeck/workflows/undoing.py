"""What undoing a landed task would do and run, for the owner to agree to. This blocks."""

from __future__ import annotations

from loopdeck.board.selection import only_task
from loopdeck.board.sources import task_source
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan, Undo, all_of
from loopdeck.repo.git import Git
from loopdeck.repo.history import TargetHistory
from loopdeck.repo.target import Target, find_target
from loopdeck.runner.known_gate import known_gate, suggested
from loopdeck.store.settings import Settings


def plan_undo(git: Git, task_id: str, landed_on: Target | None, settings: Settings) -> MergePlan:
    """`landed_on` is the target of the newest loop that had the task, if the deck knows of one."""
    board = task_source(git.cwd).read()
    task = only_task(board, task_id)
    target = landed_on or find_target(git, read_loopmd(git.cwd).landing_branch)
    if target.on_forge:
        raise Refusal(f"{task.id} lands by pull request. Revert that on the forge, then set the task to To Do.")
    history = TargetHistory(git, target.ref)
    history.update()
    commits = history.commits_of(task.id)
    if not commits:
        raise Refusal(f"No commit on {target.branch} has the line `Task: {task.id}`, so there is nothing to undo.")
    found = next((each for each in reversed(commits) if history.stands(each.commit)), None)
    if found is None:
        raise Refusal(f"The work of {task.id} is off {target.branch} already.")
    if found.is_squash or not git.resolve(f"{found.commit}^"):
        raise Refusal(f"{found.commit[:10]} holds other work besides {task.id}. Take the task out of it by hand.")
    known = known_gate(git, target.ref, settings)
    gate = known.command or all_of(suggested(git, target.ref).gate)
    cautions = [
        f"{each.named} depends on it, and stays as it is."
        for each in (*board.tasks, *board.completed)
        if each.done and task.id in each.dependencies
    ]
    if target.remote and not git.out("rev-list", "-1", found.commit, "--not", f"--remotes={target.remote}", "--"):
        cautions.append(f"{target.remote} has the task too, and keeps it until you push.")
    return MergePlan(
        agent=f"undo {task.id}",
        tree=git.tree(f"{found.commit}^"),
        files=len(git.touched(f"{found.commit}^", found.commit)),
        target=target.branch,
        gate=gate,
        source=known.source or "this repository's files",
        setup=known.setup,
        message=f'Revert "{found.subject}"',
        cautions="\n".join(cautions),
        required=known.command,
        undo=Undo(task.id, task.title, found.commit),
    )
