"""`loopdeck prepare`."""

from __future__ import annotations

import os
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

import click

from loopdeck.cli.client import call, here, refuse_hosted
from loopdeck.model.charter import TRACKERS
from loopdeck.model.errors import Refusal

if TYPE_CHECKING:
    from loopdeck.model.form import Answers
    from loopdeck.workflows.prepare import Survey
    from loopdeck.workflows.prepare.scout import Triage


@click.command()
@click.option("--aim", metavar="TEXT", help="What the loop is for, in a sentence or two.")
@click.option("--gate", metavar="CMD", multiple=True, help="What has to pass. Repeat it for separate commands.")
@click.option("--lanes", type=click.IntRange(min=1), metavar="N", help="How many tasks are worked at once.")
@click.option("--provider", metavar="P", help="The agent CLI of the lanes.")
@click.option("--routes", metavar="LIST", help="The other CLIs that work may go to, as in 'codex, pi', or 'none'.")
@click.option("--tracker", type=click.Choice(TRACKERS, case_sensitive=False), help="Where the tasks are kept.")
@click.option("--land", type=click.Choice(["local", "push", "ask", "pr"], case_sensitive=False), help="How work lands.")
@click.option("--auto-merge", is_flag=True, help="With pull requests: merge those that are green.")
@click.option("--priorities", metavar="SELECTORS", help="Best first, as in 'label:import > milestone:M7'.")
@click.option("--exclude", metavar="LIST", help="Tasks to leave out, as in 'PAN-9; label:design'.")
@click.option("--setup", metavar="CMD", help="Installs what the gate needs in a fresh checkout.")
@click.option("--lane-gate", metavar="CMD", help="A quicker command that proves each lane's work.")
@click.option("--junit", metavar="GLOB", help="The JUnit reports that the gate writes.")
@click.option("--autonomy", type=click.Choice(["ask", "edit", "full"], case_sensitive=False), help="Of the lanes.")
@click.option("--network", is_flag=True, help="Let lanes use the network.")
@click.option("--allow", metavar="PREFIX", multiple=True, help="One more command that lanes may run unasked.")
@click.option("--budget", metavar="TIME", help="When to close out: HH:MM, or a span such as 8h.")
@click.option("--scout", is_flag=True, help="Have a read-only agent triage the first wave. Starts the deck.")
@click.option("-y", "--yes", is_flag=True, help="Take every recommendation, and start no agent.")
def prepare(
    gate: tuple[str, ...],
    allow: tuple[str, ...],
    network: bool,
    auto_merge: bool,
    scout: bool,
    yes: bool,
    **options: str | int | None,
) -> None:
    """Write the charter of the next loop.

    Shows one form with a recommendation for each choice, runs the gate on the base in a clean checkout, and writes
    the charter, the lane rules and the launch file under codex/.

    \b
    Examples:
      loopdeck prepare
      loopdeck prepare --yes --gate 'make test' --lanes 4
      loopdeck prepare --scout --aim 'Make import dependable' --priorities label:import
    """
    # Imported late, because shell completion imports every command and must be quick.
    from loopdeck.cli.form import ask_form, say
    from loopdeck.workflows.prepare import build_form, finish, take_survey
    from loopdeck.workflows.prepare.draft import make_draft

    paths = here()
    if scout and yes:
        raise click.UsageError("--yes starts no agent, so it cannot go with --scout.")
    if any("\n" in command.strip() for command in (*gate, *allow)):
        raise click.UsageError("A command is one line. Repeat --gate for separate ones, or put it in a script.")
    # An agent must not write a charter: it grants rights, and `run` takes the newest.
    refuse_hosted(paths)
    if not yes and not sys.stdin.isatty():
        raise Refusal("There is no terminal to ask at. Add --yes to take every recommendation.")
    answers = {name.replace("_", "-"): str(value) for name, value in options.items() if value is not None}
    answers |= {
        key: value for key, value in (("gate", "\n".join(gate)), ("network", "yes" if network else "")) if value
    }
    survey = take_survey(paths, os.environ, answers.get("provider", "").strip().lower(), answers.pop("tracker", ""))
    answers |= {"auto-merge": "yes"} if auto_merge else {}
    for warning in survey.warnings:
        say(warning, "Warning: ", err=True)
    triage = _scout(survey, answers) if scout else ()
    form = build_form(survey, triage)
    answers["allow"] = "\n".join((form.filled({})["allow"], *allow))
    if not yes:
        answers = ask_form(form, answers, lambda chosen: make_draft(survey, chosen, triage, time.time()))
    prepared = finish(survey, answers, triage, say=lambda step: say(f"{step}…", err=True), stop=threading.Event())
    for warning in prepared.warnings:
        say(warning, "Warning: ", err=True)
    for line in prepared.summary:
        say(line)
    for path in prepared.written:
        click.echo(f"Wrote {path}")
    click.echo("Start it with `loopdeck run`. `loopdeck rehearse` first finds what would stop the night.")


def _scout(survey: Survey, answers: Answers) -> tuple[Triage, ...]:
    from loopdeck.cli.lifecycle import ensure_deck
    from loopdeck.workflows.prepare.draft import tasks_to_scout
    from loopdeck.workflows.prepare.scout import Triage

    aim, provider, tasks = tasks_to_scout(survey, answers)
    asked: dict[str, Any] = {"aim": aim, "provider": provider, "tasks": tasks}
    # A deck of an earlier release may still be running, and knows no such argument.
    asked |= {"tracker": survey.tracker} if survey.tracker else {}
    ensure_deck(survey.paths)
    click.echo("The scout is reading. Open `loopdeck` in another terminal to watch or answer it…", err=True)
    try:
        return tuple(map(Triage.model_validate, call(survey.paths, "scout", **asked)))
    except Refusal as refusal:
        click.echo(f"Warning: going on without the scout. {refusal}", err=True)
        return ()
