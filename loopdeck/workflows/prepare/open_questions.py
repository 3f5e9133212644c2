"""Open matters, from the last closeout and from the scout. An answer becomes a decision of the next charter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopdeck.board.selection import queue
from loopdeck.formats.names import named
from loopdeck.model.charter import Charter
from loopdeck.model.form import FormField
from loopdeck.model.frozen import frozen
from loopdeck.model.runfiles import ParkedRow
from loopdeck.workflows.prepare.scout import Triage
from loopdeck.workflows.prepare.survey import Survey


@frozen
class OpenQuestion:
    field: FormField
    task: str
    subject: str
    """What the decision says before the answer."""
    unparks: bool = False
    """An answer puts the task back on the queue."""
    needs_owner: bool = False
    """Without an answer the task is excluded."""

    def decision(self, answer: str) -> str:
        return _decision(self.task, self.subject, answer)


def _decision(task: str, subject: str, answer: str) -> str:
    return f"{f'{task}: ' if task else ''}{subject} Owner: {answer}"


def settled_decisions(survey: Survey) -> list[str]:
    """What the owner has said on the closeout itself is not asked again."""
    entries = survey.entries
    return [_decision(each.row.task, _sentence(each.row.text), each.settled.text) for each in entries if each.settled]


def open_questions(survey: Survey, triage: Sequence[Triage] = ()) -> list[OpenQuestion]:
    questions = list(_from_closeout(survey))
    for row in triage:
        for number, choice in enumerate(row.choices if row.fits and not row.needs_owner else (), 1):
            label, hint = f"{row.id}: {choice.question}", "Without an answer the task is excluded."
            field = FormField(f"scout:{row.id}:{number}", "The scout's questions", label, choice.recommendation, hint)
            questions.append(OpenQuestion(field, row.id, _sentence(choice.question), needs_owner=True))
    return questions


def _from_closeout(survey: Survey) -> Iterator[OpenQuestion]:
    closeout, board = survey.closeout, survey.board
    if closeout is None:
        return
    group = f"From loop{closeout.number}"
    # A task that the owner has moved on the board since is settled.
    waiting = {item.task.id: item for item in queue(board, Charter("", 0, ())) if item.parked} if board else {}
    parks = {row.task: row for row in closeout.parked if row.task in waiting and row.reason != "evidence-later"}
    asked = set()
    for number, entry in enumerate(survey.entries, 1):
        if entry.settled:
            continue
        row = entry.row
        frees = row.task in parks and not entry.is_ruling
        asked |= {row.task} if frees else set()
        label = " ".join(filter(None, (row.id, named(row.task, row.title), row.text)))
        hint = "Without an answer the task stays parked." if frees else "Keep it, or say what holds instead."
        recommended = row.recommendation or ("keep" if entry.is_ruling else "")
        field = FormField(f"ratify:{number}", group, label, recommended, hint)
        yield OpenQuestion(field, row.task, _sentence(row.text), unparks=frees, needs_owner=frees)
    for task, park in parks.items():
        if task not in asked:
            unblocked = park.reason == "dependency" and waiting[task].task.dependencies and not waiting[task].waits_for
            yield _parked_task_question(group, park, "retry: what it needed has landed" if unblocked else "")


def _parked_task_question(group: str, park: ParkedRow, recommended: str) -> OpenQuestion:
    why = ": ".join(filter(None, (park.reason, park.blocker)))
    resume = f"Resume: {_sentence(park.resume)} " if park.resume else ""
    label = f"{named(park.task, park.title)} is parked ({why or 'no reason given'})"
    field = FormField(
        f"parked:{park.task}", group, label, recommended, f"{resume}Any answer, such as `retry`, unparks it."
    )
    needs_owner = park.reason in ("owner", "authority")
    return OpenQuestion(field, park.task, f"was parked ({why}).", unparks=True, needs_owner=needs_owner)


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
