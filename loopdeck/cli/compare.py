"""`loopdeck compare`."""

from __future__ import annotations

import json
import os
from typing import Any

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import aligned, plural
from loopdeck.model.text import printable

OUTPUT_LINES = 10


@click.command()
@agent_name
@click.option("--test", is_flag=True, help="Run the gate on each agent's work first, in a clean checkout.")
@click.option("--gate", default="", metavar="CMD", help="Test with this command. The repository's own gate runs too.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before the gate runs.")
@click.option("--keep", metavar="AGENT", help="Keep this agent, and discard the work of the others.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(name: str, test: bool, gate: str, yes: bool, keep: str | None, as_json: bool) -> None:
    """Compare the agents that `new NAME --provider A,B` has started, or keep one of them.

    \b
    Examples:
      loopdeck compare login --test
      loopdeck compare login --keep codex
    """
    if keep is not None and (test or gate or as_json):
        raise click.UsageError("--keep goes alone. Compare first, then keep one.")
    view = call(here(), "compare.view", name=name)
    if keep is not None:
        _keep(view, keep)
        return
    if test or gate.strip():
        view = _test(view["name"], gate.strip(), yes)
    agents = [_summary(agent) for agent in view["agents"]]
    if as_json:
        click.echo(json.dumps({"name": view["name"], "prompt": view["prompt"], "agents": agents}))
        return
    rows = [
        (
            each["name"],
            each["state"],
            f"tests {each['gate']['state']}",
            plural(len(each["files"]), "file"),
            f"+{each['added']} -{each['removed']}",
        )
        for each in agents
    ]
    click.echo(printable("\n".join(aligned(rows, left=3))))
    for each in agents:
        said = [f"! The work {caution}" for caution in each["cautions"]]
        if each["gate"]["state"] in ("failed", "no result"):
            said += each["gate"]["output"].splitlines()[-OUTPUT_LINES:]
        if said:
            click.echo(printable("\n  ".join([f"\n{each['name']}:", *said])))


def _summary(agent: dict[str, Any]) -> dict[str, Any]:
    files = agent["files"]
    return {
        **{key: agent[key] for key in ("name", "provider", "state", "last_words", "cautions")},
        **{key: sum(file[key] for file in files) for key in ("added", "removed")},
        "files": [file["path"] for file in files],
        "gate": {key: agent["gate"][key] for key in ("state", "command", "seconds", "output")},
    }


def _test(name: str, given: str, yes: bool) -> Any:
    paths = here()
    offered = call(paths, "compare.gate")
    if not (gate := given or offered["command"]):
        raise Refusal("No test command was found in this repository. Give one, as in --gate 'make test'.")
    commands = filter(None, dict.fromkeys((offered["setup"], gate, offered["required"])))
    click.echo(printable("\n".join(f"$ {each}" for each in commands)), err=True)
    # As for a merge, only a command that the owner has not typed needs a confirmation.
    if not yes and not (given and not offered["setup"]):
        if not os.isatty(0):
            raise Refusal("Nothing was run. If that is right, add --yes.")
        click.confirm("Run it on each agent's work?", abort=True, err=True)
    call(paths, "compare.test", name=name, gate=gate)
    try:
        return call(paths, "compare.tested", name=name)
    except KeyboardInterrupt:
        call(paths, "compare.stop", name=name)
        raise


def _keep(view: dict[str, Any], wanted: str) -> None:
    names = [agent["name"] for agent in view["agents"]]
    kept = next((each for each in (wanted, f"{view['name']}-{wanted.lower()}") if each in names), None)
    if kept is None:
        raise Refusal(f'"{wanted}" is not in this comparison. It has: {", ".join(names)}.')
    for other in call(here(), "compare.keep", agent=kept):
        click.echo(f"Discarded {other}. `loopdeck restore {other}` brings it back.")
    click.echo(f"Kept {kept}. `loopdeck merge {kept}` merges it.")
