"""Puts a lane's first prompt together, with the files that it refers to. This blocks."""

from __future__ import annotations

from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.formats.brief import brief_for, render_brief, render_lane_rules, render_review_brief
from loopdeck.loop import effects as fx
from loopdeck.loop.state import Loop
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LaneRole, Phase
from loopdeck.model.runfiles import Brief
from loopdeck.model.task import Task, id_key
from loopdeck.repo import candidates
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import write_patch

BINDING = ("ruling", "answer", "amendment")


def for_lane(run: Run, state: Loop, task: Task, effect: fx.StartLane, check_tool: str) -> str:
    """`check_tool` is `check_done` as the lane has it; empty if it has no tools."""
    rules = ""
    if effect.role is not LaneRole.SCOUT:
        rules = str(_hand_over(run, effect.workspace, "LANE.md", lane_rules(run).read_bytes()))
    brief = render_brief(_brief(run, state, task, effect.lane, rules))
    if rules and check_tool:
        brief += f"Tools: only DONE from {check_tool} finishes the task. The rules name loopdeck's other tools.\n"
    return _saved(run, effect.workspace, f"{brief}\n{effect.note}".strip())


def for_reviewer(run: Run, state: Loop, task: Task, effect: fx.StartReviewer) -> str:
    candidate, since = effect.candidate, effect.since
    before = since.commit if since else candidate.base
    patch = candidates.patch(run.git, before, candidate.commit, [*since.paths, *candidate.paths] if since else [])
    write_patch(run, effect.lane, "review.patch", patch)
    prompt = render_review_brief(
        _brief(run, state, task, effect.lane, ""),
        base=before,
        patch=str(_hand_over(run, effect.lane, "review.patch", patch)),
        security=effect.security,
        judge_criteria=effect.judge_criteria,
        evidence=effect.evidence,
        earlier=effect.earlier.text if effect.earlier and since else "",
        may_run=run.sandbox is not None,
    )
    return _saved(run, effect.lane, prompt.strip())


def lane_rules(run: Run) -> Path:
    path = run.folder / "LANE.md"
    if not path.is_file():
        worktrees = Path(run.record.worktrees)
        write_atomic(path, render_lane_rules(run.charter, run.record.facts, root=run.root, worktrees=worktrees))
    return path


def _brief(run: Run, state: Loop, task: Task, lane: str, rules: str) -> Brief:
    rows = {id_key(row.task): row for row in run.charter.first_wave}
    others = []
    for work in state.works.values():
        if work.id != task.id and work.lane and work.phase not in (Phase.LANDED, Phase.PARKED):
            files = ", ".join(work.candidate.paths[:5]) if work.candidate else ""
            theirs = rows.get(id_key(work.id))
            others.append(f"{files or (theirs and theirs.scope) or work.id} ({work.lane})")
    row, own = rows.get(id_key(task.id)), state.works.get(task.id)
    # What was decided for an earlier task with this id is not about this one.
    since = max((each.at for each in state.decisions if each.kind == "replaced" and each.task == task.id), default=0)
    binding = [each for each in state.decisions if each.kind in BINDING]
    decisions = (
        *run.charter.decisions,
        *([row.note] if row and row.note else []),
        *(each.text for each in binding if not each.task or (each.task == task.id and each.at >= since)),
    )
    guarded = bool(own and own.guarded)
    scope = row.scope if row else ""
    return brief_for(
        task,
        lane,
        run.record.facts,
        guarded=guarded,
        scope=scope,
        others=tuple(others),
        decisions=decisions,
        rules=rules,
    )


def _hand_over(run: Run, workspace: str, name: str, data: bytes) -> Path:
    """Copy a file into a worktree, where git ignores it. To read it elsewhere, an agent would have to ask the owner."""
    worktree = run.worktree(workspace)
    path = worktree / run.folder.relative_to(run.root) / name
    if not path.resolve().is_relative_to(worktree):
        raise Refusal(f"Cannot write {path}: a link on its path leads out of the worktree.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def _saved(run: Run, workspace: str, prompt: str) -> str:
    write_atomic(run.folder / workspace / "brief.md", f"{prompt}\n")
    return prompt
