"""The morning's page for `loopdeck report`, which asks the deck for it."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Sequence

import click
from pydantic import TypeAdapter

from loopdeck.cli.client import call
from loopdeck.cli.lifecycle import ensure_deck
from loopdeck.model.errors import Refusal
from loopdeck.model.morning import Morning, Need, NeedKind
from loopdeck.model.task import id_key
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths


def use_page(paths: DeckPaths, *, show: bool, retry: str, allow: Sequence[str], push: bool, as_json: bool) -> None:
    ensure_deck(paths)
    if retry:
        page = call(paths, "morning")
        task = next((need["id"] for need in page["needs"] if id_key(need["id"]) == id_key(retry)), retry)
        click.echo(printable(call(paths, "morning.retry", report=page["report"], task=task, grants=allow)), err=as_json)
    if push:
        offer = call(paths, "morning.push_offer")
        if offer["foreign"]:
            listed = printable(
                "\n".join(("These would go too. loopdeck did not make or test them:", *offer["foreign"]))
            )
            if not os.isatty(0):
                raise Refusal(f"{listed}\nNothing was pushed. Run this in a terminal, or use `git push`.")
            click.confirm(f"{listed}\nPush {offer['where']}?", abort=True, err=True)
        click.echo(printable(call(paths, "morning.push", offer=offer)), err=as_json)
    if as_json:
        click.echo(json.dumps(call(paths, "morning")))
    elif show:
        click.echo(printable("\n".join(_lines(TypeAdapter(Morning).validate_python(call(paths, "morning"))))))


def _lines(morning: Morning) -> Iterator[str]:
    yield " · ".join((morning.name, *morning.figures))
    if needs := [need for need in morning.needs if not need.outcome]:
        yield "\nNeeds you"
    for need in needs:
        yield "  " + ": ".join(filter(None, (f"{need.task} {need.title}".strip(), need.text)))
        yield from (f"      loopdeck {command}" for command in _commands(need))
    if morning.pulls:
        yield "\nPull requests"
    for pull in morning.pulls:
        yield f"  {pull.subject} {pull.title}: {' · '.join(filter(None, (pull.note, pull.checks_line, pull.url)))}"
    if morning.landed:
        yield "\nLanded"
    for task in morning.landed:
        evidence = "undone" if task.is_undone else " · ".join(task.evidence)
        yield f"  {task.task} {task.title}, as {task.commit[:10]}: {evidence}"
    if morning.again:
        only = " > ".join(f"id:{task}" for task in morning.again)
        yield f"\nTo run what is to do again: loopdeck prepare --priorities '{only}', then loopdeck run"


def _commands(need: Need) -> list[str]:
    match need.kind:
        case NeedKind.PUSH:
            return ["report --push"]
        case NeedKind.QUESTION:
            agree = [f"report --ratify {need.id}    # {need.advice}"] if need.advice else []
            return [*agree, f"report --answer {need.id} TEXT"]
        case NeedKind.DECISION:
            return [f"report --ratify {need.id}", f"report --reopen {need.id} TEXT"]
        case NeedKind.PARKED:
            return [shlex.join(["report", "--retry", need.task, *(f"--allow={grant}" for grant in need.grants)])]
    return [f"answer {need.item} yes"] if need.item else []
