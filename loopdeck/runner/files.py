"""Writes the run directory and the closeout from the loop's state. This blocks."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.formats import rundir
from loopdeck.formats.closeout import render_closeout
from loopdeck.formats.returns import parse_return, render_return
from loopdeck.loop import effects as fx
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.view import closeout, view
from loopdeck.model.figures import closeout_notes
from loopdeck.model.ledger import UsageLine
from loopdeck.model.loop import Phase, TaskView
from loopdeck.model.runfiles import DecisionRow, LaneReturn, LaneRow, QuestionRow, QueueFile, TaskRow
from loopdeck.repo.admission import secrets
from loopdeck.repo.command import last_lines
from loopdeck.runner import sandboxes
from loopdeck.runner.landed import BoardAgainstGit
from loopdeck.runner.record import Run

PROVED = (Phase.REVIEW, Phase.APPROVAL, Phase.LANDING, Phase.STAGED, Phase.IN_PULL, Phase.LANDED)


def write_run_directory(run: Run, state: Loop, written: Loop | None = None, with_queue: bool = True) -> None:
    """`written` is the state that the files show now; the lane folders that it has right are skipped."""
    shown, label = view(state if with_queue else replace(state, tickets={})), _label(run)
    titles = {work.id: work.ticket.title for work in state.works.values()}
    if with_queue:
        parked = tuple(replace(task, note=f"parked: {task.note}") for task in shown.parked)
        queue = QueueFile(_rows(shown.ready), _rows(shown.hold + parked), _rows(shown.landing))
        write_atomic(run.folder / "QUEUE.md", rundir.render_queue(label, queue))
    lanes = [
        LaneRow(lane.name, lane.task, lane.title, lane.provider, str(run.worktree(lane.workspace)))
        for lane in shown.lanes
    ]
    questions = [
        QuestionRow(each.id, each.text, each.task, titles.get(each.task, ""), each.recommendation)
        for each in shown.questions
    ]
    write_atomic(run.folder / "LANES.md", rundir.render_lanes(label, lanes))
    if not (written and written.decisions is state.decisions):
        decisions = [
            DecisionRow(each.id, each.text, each.at, each.kind, each.task, titles.get(each.task, ""), each.ratify)
            for each in shown.decisions
        ]
        write_atomic(run.folder / "DECISIONS.md", secrets.hidden(rundir.render_decisions(label, decisions)))
    write_atomic(run.folder / "QUESTIONS.md", rundir.render_questions(label, questions))
    for work in state.works.values():
        earlier = written.works.get(work.id) if written else None
        if work.workspace and earlier is not work and earlier != work:
            write_returns(run, state, work)


def losing_words(before: Loop, after: Loop) -> list[Work]:
    """The tasks, as they were, whose lane's or reviewer's words the step has let go of. Only the files keep those."""

    def loses(old: Work, new: Work | None) -> bool:
        has_verdict = bool(old.review and old.review.verdict)
        return new is None or bool(old.reply and not new.reply) or (has_verdict and new.review != old.review)

    changed = (work for work in before.works.values() if work.workspace and after.works.get(work.id) is not work)
    return [work for work in changed if loses(work, after.works.get(work.id))]


def _label(run: Run) -> str:
    return f"{run.charter.repo} {run.name}"


def _rows(tasks: tuple[TaskView, ...]) -> tuple[TaskRow, ...]:
    return tuple(TaskRow(task.id, task.title, tuple(filter(None, (task.lane, task.note)))) for task in tasks)


def write_returns(run: Run, state: Loop, work: Work) -> None:
    """The status is what loopdeck measured, whatever the lane says of itself."""
    folder, question = run.folder / work.workspace, state.questions.get(work.id)
    patch = folder / "candidate.patch"
    if not (work.candidate or question or work.park):
        return
    if work.phase is Phase.LANDED and _is_complete(folder / "return.md", work):
        # The state has let go of the lane's words, which the file still has.
        return
    complete = work.phase in PROVED and patch.is_file()
    returned = LaneReturn(
        lane=work.lane or work.workspace,
        task=work.id,
        status="complete" if complete else "blocked" if question or work.park else "partial",
        base=work.candidate.base if work.candidate else run.git.resolve(run.ref(work.workspace, "base")),
        worktree=str(run.worktree(work.workspace)),
        patch=str(patch) if complete else None,
        patch_sha256=hashlib.sha256(patch.read_bytes()).hexdigest() if complete else None,
        check=work.ticket.check or " && ".join(state.policy.lane_gate or state.policy.gate),
        exit=0 if complete else None,
        tail=_tail(folder, "check" if work.ticket.check else "gate"),
        questions=(question.text,) if question else (),
        text=work.reply,
    )
    write_atomic(folder / "return.md", render_return(returned))
    review = work.review
    if review and review.verdict and (run.folder / review.by / "brief.md").is_file():
        where = str(run.worktree(review.by))
        verdict = LaneReturn(review.by, work.id, "complete", review.candidate.base, where, text=review.verdict.text)
        write_atomic(run.folder / review.by / "return.md", render_return(verdict))


def _is_complete(path: Path, work: Work) -> bool:
    returned = parse_return(path.read_text(errors="replace")) if path.is_file() else None
    return bool(returned and work.candidate and (returned.status, returned.base) == ("complete", work.candidate.base))


def _tail(folder: Path, kind: str) -> str:
    logs = [log for log in folder.glob(f"*{kind}-*.log") if "at-base" not in log.name and len(log.suffixes) == 1]
    return last_lines(max(logs, key=lambda log: log.stat().st_mtime_ns).read_bytes()) if logs else ""


def write_batch(run: Run, effect: fx.Compose, works: Mapping[str, Work]) -> None:
    rows = []
    for work in (works[task] for task in effect.candidates):
        details = (work.lane or work.workspace, str(run.folder / work.workspace / "candidate.patch"))
        rows.append(TaskRow(work.id, work.ticket.title, details))
    write_atomic(run.folder / f"BATCH{effect.batch}.md", rundir.render_batch(_label(run), effect.batch, rows))


def write_closeout(run: Run, state: Loop, used: Sequence[UsageLine], compared: BoardAgainstGit | None) -> None:
    charter = run.charter
    report = closeout(state, charter.repo, charter.number, charter.sha256)
    refs = run.git.out("for-each-ref", "--format=%(refname)", f"refs/loopdeck/kept/{run.name}-*").split()
    notes = [f"Session {run.record.id}.", *report.notes, *sandboxes.closeout_notes(run), *closeout_notes(used)]
    notes += [f"A lane left edits, a stash or a branch that its candidate lacks. It is kept as {ref}." for ref in refs]
    for work in state.works.values():
        if work.phase is not Phase.LANDED and work.workspace and (path := run.worktree(work.workspace)).is_dir():
            notes.append(f"The work on {work.id} ({work.ticket.title}) is in {path}.")
    if run.git.resolve(run.staging_ref) and state.landing.staged:
        notes.append(f"Gated work that is not merged is on {run.staging_ref}.")
    if compared:
        notes += compared.about_unmarked
        undone = [*report.undone, *compared.about_gone]
        if compared.about_unsent:
            # With no failure, the forge is only slow.
            (undone if compared.board.stale else notes).append(compared.about_unsent)
        report = replace(report, undone=tuple(undone))
    write_atomic(run.closeout, secrets.hidden(render_closeout(replace(report, notes=tuple(notes)))))
