"""`loopdeck plan`."""

from __future__ import annotations

import json
import os
import textwrap
from typing import Any

import click

from loopdeck.cli.client import call, here
from loopdeck.model.errors import Refusal
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths

KEPT = "Nothing is on the board yet. `loopdeck plan --accept` adds it; --edit, --revise and --discard are the others."


@click.command()
@click.argument("text", nargs=-1)
@click.option("--provider", default="", metavar="P", help="The agent CLI that writes the plan.")
@click.option("--revise", default="", metavar="TEXT", help="Have an agent change the plan as you say.")
@click.option("--edit", is_flag=True, help="Change the plan in $EDITOR.")
@click.option("--accept", is_flag=True, help="Add the plan's tasks to the board.")
@click.option("--discard", is_flag=True, help="Drop the plan, and stop its agent.")
@click.option("-y", "--yes", is_flag=True, help="With --accept: do not ask.")
@click.option("--json", "as_json", is_flag=True, help="Print the plan as one JSON object.")
def plan(
    text: tuple[str, ...], provider: str, revise: str, edit: bool, accept: bool, discard: bool, yes: bool, as_json: bool
) -> None:
    """Have a read-only agent turn an idea into tasks, with criteria, dependencies and checks.

    Nothing reaches the board, and no check runs, until you accept the plan. Without TEXT, shows the plan that waits.

    \b
    Examples:
      loopdeck plan 'Let people import recipes from a URL'
      loopdeck plan --revise 'Leave photos for later'
      loopdeck plan --accept
    """
    from loopdeck.cli.lifecycle import ensure_deck

    if sum(map(bool, (text, revise, edit, accept, discard))) > 1:
        raise click.UsageError("Give one of TEXT, --revise, --edit, --accept and --discard. A plan is read first.")
    ensure_deck(paths := here())
    if discard:
        call(paths, "plan.discard")
        click.echo("There is no plan now.")
        return
    if text:
        call(paths, "plan.begin", idea=" ".join(text), provider=provider)
    elif revise:
        call(paths, "plan.revise", change=revise)
    if (call(paths, "plan") or {}).get("working"):
        click.echo("An agent is reading the repository. `loopdeck` in another terminal shows it…", err=True)
    found = call(paths, "plan.wait")
    if found["failure"] and (revise or not found["tasks"]):
        raise Refusal(printable(f"No plan was made. {found['failure']}"))
    if edit:
        found = _edited(paths, found)
    click.echo(json.dumps(found) if as_json else printable(_as_text(found)))
    asks = os.isatty(0) and not as_json and not (accept and yes)
    if accept and not (asks or yes):
        raise Refusal("Nothing was added. If that is right, add --yes.")
    if click.confirm("Add these tasks to the board? A loop will run their checks") if asks else accept:
        for task in call(paths, "plan.accept", plan=found):
            click.echo(printable(f"On the board: {task['id']} {task['title']}"), err=as_json)
    else:
        click.echo(KEPT, err=True)


def _as_text(found: Any) -> str:
    blocks = [found["summary"]]
    for each in found["tasks"]:
        task = each["task"]
        lines = [task["description"], *(f"- {text}" for text in task["criteria"])]
        lines.append(f"Check: {task['check']}" if task["check"] else "No check: a reviewer judges it.")
        lines.append(f"Needs: {', '.join(task['dependencies'])}" if task["dependencies"] else "")
        blocks.append(f"{each['name']}  {task['title']}\n" + textwrap.indent("\n".join(filter(None, lines)), "    "))
    return "\n\n".join(filter(None, blocks))


def _edited(paths: DeckPaths, found: Any) -> Any:
    """A mistake opens the editor again, on the text as it was left."""
    import yaml
    from pydantic import TypeAdapter

    from loopdeck.model.plan import Plan
    from loopdeck.model.task import Board
    from loopdeck.workflows.planning import parse_plan, written

    plans = TypeAdapter(Plan)
    before = plans.validate_python(found)
    board: Board | None = TypeAdapter(Board | None).validate_python(call(paths, "board"))
    text = yaml.safe_dump(written(before), sort_keys=False, allow_unicode=True, width=100)
    problem = ""
    while (edited := click.edit(text, extension=".yaml", require_save=False) or "") != text:
        text = edited
        try:
            after = parse_plan(before, json.dumps(yaml.load(text, yaml.BaseLoader), sort_keys=True), board)
            return call(paths, "plan.edit", plan=plans.dump_python(after, mode="json"))
        except (yaml.YAMLError, Refusal) as error:
            problem = printable(str(error))
            text = textwrap.indent(problem, "# ") + "\n" + text
    if problem:
        kept = paths.state / "plan-edit.yaml"
        kept.write_text(text, encoding="utf-8")
        raise Refusal(f"{problem}\nThe plan is as it was. Your text is in {kept}.")
    return found
