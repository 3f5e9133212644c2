"""Carries out a filled form."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from loopdeck.agents.sandboxing import check_unattended
from loopdeck.atomic import write_atomic
from loopdeck.board.selection import queue
from loopdeck.board.sources import task_source
from loopdeck.board.stages import TaskStage
from loopdeck.formats.charter import read_charter
from loopdeck.formats.lint import lint_charter
from loopdeck.model.charter import Charter, Land
from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, Prepared
from loopdeck.model.provider import Readiness
from loopdeck.model.rehearsal import StepResult
from loopdeck.model.states import Autonomy
from loopdeck.providers import registry
from loopdeck.repo.checkouts import SetupFailed
from loopdeck.repo.ignored import INCLUDE_FILE
from loopdeck.repo.target import try_push
from loopdeck.runner import sandboxes
from loopdeck.text_file import one_line
from loopdeck.workflows.forge_check import check_pulls
from loopdeck.workflows.forge_target import on_forge
from loopdeck.workflows.prepare.baseline import ASSUMED_TASK_S, NIGHT_S, Baseline, measure, tasks_per_night
from loopdeck.workflows.prepare.draft import CharterDraft, make_draft
from loopdeck.workflows.prepare.files import write_loop
from loopdeck.workflows.prepare.fitting import advice
from loopdeck.workflows.prepare.not_ready import listed
from loopdeck.workflows.prepare.scout import Triage
from loopdeck.workflows.prepare.survey import Survey


def finish(
    survey: Survey,
    answers: Answers,
    triage: Sequence[Triage] = (),
    *,
    say: Callable[[str], None],
    stop: threading.Event,
) -> Prepared:
    """`say` is told each slow step. Setting `stop` ends the running command, and then no charter is written."""
    root, draft = survey.root, make_draft(survey, answers, triage, time.time())
    made, of_forge = [], list[str]()
    if draft.charter.land is Land.PR:
        say(f"Fetching {survey.target.branch} from {survey.target.remote}")
        target, of_forge = on_forge(survey.git, survey.target)
        survey = replace(survey, target=target)
    if draft.include:
        # Before the gate runs, because it may need them.
        write_atomic(root / INCLUDE_FILE, "".join(f"/{name.lstrip('/')}\n" for name in draft.include))
        made.append(root / INCLUDE_FILE)
    charter, baseline = _measure(survey, draft.charter, say, stop)
    charter = replace(charter, red_commands=tuple(baseline.red_commands), red_tests=tuple(baseline.red_tests))
    warnings = [advice(name, openings, taken=draft.opens_more) for name, openings in baseline.needs]
    warnings += [*baseline.warnings, *of_forge, *_unattended(survey, draft, say)]
    if draft.opens_more:
        more = (opening for _, openings in baseline.needs for opening in openings)
        charter = replace(charter, openings=tuple(dict.fromkeys((*charter.openings, *more))))
    tracker = survey.facts.tracker_for(charter)
    source = task_source(root, tracker)
    if survey.board is None:
        made.append(source.set_up())
    elif tracker.is_forge:
        try:
            source.set_up()
        except Refusal as refusal:
            warnings.append(f"The labels for issues were not created. {refusal}")
    files = write_loop(survey, charter, draft.allow, time.time())
    for task, decision in draft.unpark:
        try:
            source.edit(task, status=TaskStage.TODO, remove_labels=["parked"], note=f"Unparked. {decision}")
        except Refusal as refusal:
            warnings.append(f"{task} stays parked. {refusal}")
    written = read_charter(files[0])
    items = queue(source.read(), written)
    ready = sum(not item.hold for item in items)
    if not ready:
        warnings.append("No task is ready. Add some to the board, or see what holds them with `loopdeck board`.")
    warnings += [str(finding) for finding in lint_charter(files[0])]
    prose_share = sum(not item.task.check for item in items) / max(len(items), 1)
    gates = sandboxes.gates_at_once(survey.settings, written, survey.sandbox.tool)
    estimate = tasks_per_night(written.lanes, baseline.seconds, baseline.proof_s, prose_share, gates)
    if estimate < min(len(items), tasks_per_night(written.lanes, baseline.seconds, 0, prose_share, gates) * 2 / 3):
        warnings.append(
            f"Proving each lane's work is so slow that a night has room for about {estimate} of the {len(items)} "
            "tasks. Give a quicker --lane-gate, or raise `loop.gates_at_once` in the settings."
        )
    summary = [*_summary(written, baseline, ready, len(items) - ready, estimate)]
    if draft.not_ready:
        summary.insert(1, listed(draft.not_ready))
    if others := [name for name in written.routes if name != written.provider]:
        summary.append(
            f"Besides {written.provider}, work may go to {', '.join(others)}. `--routes none` prevents that."
        )
    if survey.sandbox.tool:
        opened = [*map(str, (*written.openings, *survey.settings.sandbox.openings))]
        opened += ["the network"] if written.network else []
        summary.append(f"The sandbox is open for: {', '.join(['the model', *opened])}.")
    return Prepared(str(files[0]), tuple(map(str, (*files, *made))), tuple(summary), tuple(warnings))


def _measure(
    survey: Survey, charter: Charter, say: Callable[[str], None], stop: threading.Event
) -> tuple[Charter, Baseline]:
    try:
        return charter, measure(survey, charter, say, stop)
    except SetupFailed as failure:
        guessed = charter.setup == " && ".join(survey.suggestion.setup) != survey.settings.setup
        if stop.is_set() or not guessed:
            raise
        baseline = measure(survey, replace(charter, setup=""), say, stop)
        warning = f"The suggested setup `{charter.setup}` failed and is left out. See {failure.outcome.log}."
        baseline.warnings.insert(0, warning)
        return replace(charter, setup=""), baseline


def _unattended(survey: Survey, draft: CharterDraft, say: Callable[[str], None]) -> Iterator[str]:
    """What would go wrong, or go further than expected, once the owner has left."""
    charter, target, facts = draft.charter, survey.target, survey.facts
    if (found := survey.providers[charter.provider]).state is not Readiness.READY:
        yield f"{charter.provider} is not ready, so no lane can start yet. {found.fix}".strip()
    try:
        tool = survey.sandbox.tool if charter.sandbox else None
        check_unattended(registry.get(charter.provider), charter.autonomy or Autonomy.EDIT, tool)
    except Refusal as refusal:
        yield f"No lane can start yet. {refusal}"
    if charter.land in (Land.PUSH, Land.PR):
        say(f"Trying a push to {target.remote}, as a dry run and without your ssh agent")
        if reason := try_push(survey.git, target):
            yield f"Once your ssh agent has gone, pushes will fail and work will wait here: {one_line(reason, 300)}"
        if (facts.release_on_push or facts.deploy_on_push) and (charter.land is Land.PUSH or charter.auto_merge):
            yield f"LOOP.md says that every push {'deploys' if facts.deploy_on_push else 'makes a release'}."
    if charter.land is Land.PR:
        say("Asking the forge")
        steps = check_pulls(survey.git, target, facts, auto_merge=charter.auto_merge)
        yield from (f"{step.detail} {step.fix}".strip() for step in steps if step.result is not StepResult.OK)
    asks = not survey.sandbox.tool or charter.autonomy is Autonomy.ASK
    if asks and (still := [command for command in survey.denied_commands if not command.startswith(draft.allow)]):
        listed = ", ".join(f"`{one_line(command, 80)}`" for command in still[:10])
        yield f"Denied in the last loop, and still not allowed: {listed}. Prepare again with --allow to grant one."


def _summary(charter: Charter, baseline: Baseline, ready: int, held: int, estimate: int) -> Iterator[str]:
    yield f"{charter.name}: {ready} ready, {held} on hold, {len(charter.exclude_ids)} excluded by name."
    if charter.first_wave:
        yield f"First wave: {', '.join(row.task for row in charter.first_wave)}."
    minutes, seconds = divmod(round(baseline.seconds), 60)
    yield f"The gate is {'green' if baseline.green else 'red'} on {baseline.commit[:10]}, in {minutes}:{seconds:02}."
    if red := [*charter.red_commands, *charter.red_tests]:
        more = f" and {len(red) - 5} more" if len(red) > 5 else ""
        yield f"Already red, and excused: {', '.join(red[:5])}{more}."
    if charter.decisions:
        yield f"Decisions already made: {len(charter.decisions)}."
    yield (
        f"Estimate: about {estimate} tasks would fit in a night "
        f"of {NIGHT_S // 3600} hours, assuming {ASSUMED_TASK_S // 60} minutes of a lane for each and no usage limit."
    )
