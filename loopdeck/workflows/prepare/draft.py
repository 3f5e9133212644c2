"""From the owner's answers to a charter. Nothing is run or written here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from loopdeck.board.selection import queue
from loopdeck.formats.charter.keys import MAX_LANES, MAX_WAVE_ROWS
from loopdeck.formats.guarded import split_globs
from loopdeck.formats.names import read_time
from loopdeck.formats.selectors import KINDS, parse_exclude, parse_priorities, write_selector
from loopdeck.model.charter import Charter, Land, WaveRow
from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, FieldKind, Form, OfferedTask
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Opening, read_opening
from loopdeck.model.states import Autonomy
from loopdeck.model.task import Queued, id_key
from loopdeck.providers import registry
from loopdeck.repo.suggest import junit_report
from loopdeck.text_file import one_line, without_controls
from loopdeck.workflows.prepare.form import DEFAULT_AIM, build_form
from loopdeck.workflows.prepare.not_ready import NotReady, leaving_out, not_ready
from loopdeck.workflows.prepare.open_questions import open_questions, settled_decisions
from loopdeck.workflows.prepare.scout import MAX_TASKS, Triage
from loopdeck.workflows.prepare.survey import Survey


@frozen
class CharterDraft:
    charter: Charter
    allow: tuple[str, ...]
    include: tuple[str, ...]
    unpark: tuple[tuple[str, str], ...]
    """Each task, with the decision that frees it."""
    opens_more: bool
    """The sandbox is opened as far as a step needs."""
    not_ready: list[NotReady]


def make_draft(survey: Survey, given: Answers, triage: Sequence[Triage], now: float) -> CharterDraft:
    form = build_form(survey, triage)
    answers = _checked(form, given)
    if answers.get("board") == "no":
        raise Refusal("A loop needs a board, so nothing was written. `backlog init` makes one too.")
    if not (gate := _lines(answers["gate"])):
        raise Refusal("No test command was found in this repository. Give the gate, as in --gate 'make test'.")
    if not (answers["lanes"].isdecimal() and len(answers["lanes"]) < 9 and 0 < int(answers["lanes"]) <= MAX_LANES):
        raise Refusal(f"Lanes must be a whole number from 1 to {MAX_LANES}, not {answers['lanes']!r}.")
    if (land := answers["land"]) in (Land.PUSH, Land.PR) and not survey.target.remote:
        raise Refusal(f"`land: {land}` needs a remote, and this repository has none. Add one, or land locally.")
    if (auto_merge := answers.get("auto-merge") == "yes") and land != Land.PR:
        raise Refusal("Auto-merge is for pull requests. Choose `--land pr` too, or leave it out.")
    questions = [(question, answers[question.field.key]) for question in open_questions(survey, triage)]
    unanswered = [question.task for question, answer in questions if question.needs_owner and not answer]
    charter = _selection(survey, answers)
    last = survey.previous or charter
    left_out = not_ready(survey.board, charter)
    charter = leaving_out(survey.board, charter, left_out)
    charter = replace(
        charter,
        gate=gate,
        lanes=int(answers["lanes"]),
        provider=answers["provider"],
        routes=_routes(answers),
        autonomy=Autonomy(answers["autonomy"]),
        network=answers["network"] == "yes",
        sandbox=True,
        tracker=survey.tracker,
        openings=_openings(answers["openings"]),
        land=Land(land),
        auto_merge=auto_merge,
        target=survey.target.branch,
        exclude_ids=tuple(dict.fromkeys((*charter.exclude_ids, *unanswered))),
        lane_gate=answers["lane-gate"],
        setup=answers["setup"],
        gate_route=last.gate_route if last.runner_command else "local",
        junit=answers["junit"] or junit_report(gate),
        guarded_paths=split_globs(answers["guarded-paths"]),
        budget=parse_budget(answers["budget"], now),
        decisions=(
            *settled_decisions(survey),
            *(question.decision(answer) for question, answer in questions if answer),
        ),
    )
    freed = [
        (question, answer) for question, answer in questions if question.unparks and question.task not in unanswered
    ]
    unpark = tuple((question.task, question.decision(answer)) for question, answer in freed if answer)
    wave = tuple(_first_wave(survey, charter, triage, {task for task, _ in unpark}))
    return CharterDraft(
        replace(charter, first_wave=wave),
        _lines(answers["allow"]),
        _lines(answers.get("include", "")),
        unpark,
        answers.get("open-more") == "yes",
        left_out,
    )


def _checked(form: Form, given: Answers) -> dict[str, str]:
    answers = form.filled(given)
    for field in form.fields:
        answer, values = answers[field.key], [pick.value for pick in field.picks]
        if field.kind is FieldKind.ONE:
            answers[field.key] = answer.lower()
            if answer.lower() not in values:
                raise Refusal(f"{field.label} must be one of {', '.join(values)}; not {answer!r}.")
        elif field.key in ("gate", "lane-gate", "setup", "junit", "allow", "include", "openings"):
            if without_controls(answer) != answer or (field.kind is FieldKind.TEXT and "\n" in answer):
                raise Refusal(f"{field.label} must be plain text on one line. Put a longer command in a script.")
            answers[field.key] = "" if answer.lower() == "none" else answer
        else:
            answers[field.key] = one_line(answer)
    return answers


def _openings(answer: str) -> tuple[Opening, ...]:
    try:
        return tuple(map(read_opening, _lines(answer)))
    except ValueError as error:
        raise Refusal(f"Sandbox: {error}.") from None


def _routes(answers: Mapping[str, str]) -> tuple[str, ...]:
    names = (answers["provider"], *answers["routes"].lower().replace(",", " ").split())
    return tuple(dict.fromkeys(registry.get(name).name for name in names if name != "none"))


def _lines(answer: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(line.strip() for line in answer.split("\n") if line.strip()))


def _selection(survey: Survey, answers: Mapping[str, str]) -> Charter:
    """As much of a charter as decides which tasks it admits."""
    priorities = parse_priorities(answers["priorities"])
    for selector in priorities:
        if selector.kind not in KINDS:
            kinds = ", ".join(f"{kind}:" for kind in KINDS if kind != "all")
            raise Refusal(f"Priorities: {write_selector(selector)!r} is not a selector. Begin each with one of {kinds}")
    ids, labels, words = parse_exclude(answers["exclude"])
    if words:
        raise Refusal(f"Exclude: {words!r} is neither a task id nor label:<name>.")
    aim = answers["aim"] or DEFAULT_AIM
    repo = "-".join(one_line(survey.root.name).split()) or "repository"
    return Charter(repo, 0, (), aim=aim, priorities=priorities, exclude_ids=ids, exclude_labels=labels)


def tasks_to_scout(survey: Survey, given: Answers) -> tuple[str, str, list[str]]:
    """The aim, the provider, and the tasks that would come first."""
    answers = _checked(build_form(survey), given)
    charter = _selection(survey, answers)
    charter = leaving_out(survey.board, charter, not_ready(survey.board, charter))
    ready = [item.task.id for item in queue(survey.board, charter) if not item.hold] if survey.board else []
    if not ready:
        raise Refusal("No task is ready, so a scout has nothing to look at.")
    return charter.aim, answers["provider"], ready[:MAX_TASKS]


def offered_tasks(survey: Survey, priorities: str, exclude: str) -> list[OfferedTask]:
    """In the loop's order. Those that are excluded by name are among them, so that they can be taken back."""
    charter = _selection(survey, {"aim": "", "priorities": priorities, "exclude": exclude})
    items = queue(survey.board, replace(charter, exclude_ids=())) if survey.board else []
    excluded = set(map(id_key, charter.exclude_ids))
    running = _will_run([item for item in items if id_key(item.task.id) not in excluded])
    places = {task: place for place, task in enumerate(_will_run(items))}

    def offered(item: Queued) -> OfferedTask:
        task, runs, is_excluded = item.task, item.task.id in running, id_key(item.task.id) in excluded
        after = f"after {', '.join(item.waits_for)}" if item.waits_for else ""
        note = after if runs else "left out" if is_excluded else f"will not run: {item.hold}"
        return OfferedTask(task.id, task.title, note, runs, is_excluded)

    # A task that is left out keeps its place, so that the list does not jump under the cursor.
    return sorted(map(offered, items), key=lambda task: places.get(task.id, len(places)))


def _will_run(items: Sequence[Queued]) -> dict[str, None]:
    """Their ids, each after those that it waits for."""
    waiting = [item for item in items if item.waits_for and not (item.parked or item.started)]
    running = dict.fromkeys(item.task.id for item in items if not (item.hold or item.parked or item.started))
    while freed := [item.task.id for item in waiting if set(item.waits_for) <= running.keys()]:
        running |= dict.fromkeys(freed)
        waiting = [item for item in waiting if item.task.id not in running]
    return running


def _first_wave(survey: Survey, charter: Charter, triage: Sequence[Triage], freed: set[str]) -> Iterator[WaveRow]:
    items = queue(survey.board, charter) if survey.board else []
    ready = [item.task for item in items if not item.hold or (item.task.id in freed and not item.waits_for)]
    scouted = {row.id: row for row in triage}
    # The wave's order is frozen with the charter, so it holds no more than it has to. The rest follows the board.
    wave = [task for place, task in enumerate(ready) if place < charter.lanes or task.id in scouted]
    for task in wave[:MAX_WAVE_ROWS]:
        row = scouted.get(task.id) or Triage(id=task.id)
        # The files that a check runs are the ones that a lane should leave alone.
        prose = re.sub(r"(?im)^.{0,20}done when.*", "", task.description)
        words = re.findall(r"[\w./-]*\w", f"{task.title} {prose}")
        scope = row.scope or tuple(dict.fromkeys(word for word in words if word in survey.tracked))
        note = f"migration {row.migration}" if row.migration else ""
        yield WaveRow(
            task.id, task.title, ", ".join(scope[:6]), row.route, row.why if row.route == "senior" else "", note
        )


def parse_budget(text: str, now: float) -> float | None:
    if text.lower() in ("", "none"):
        return None
    if span := re.fullmatch(r"(\d{1,4}) ?([hm])", text.lower()):
        end: float | None = int(now) + int(span[1]) * (3600 if span[2] == "h" else 60)
    elif clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text):
        today = datetime.fromtimestamp(now).replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
        end = (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()
    else:
        end = read_time(text.upper())
    if end is None or end <= now:
        raise Refusal(f"Budget: {text!r} is no time to come. Give HH:MM, a span such as 8h, 2027-01-12T06:00Z or none.")
    return end
