"""`loopdeck status`."""

from __future__ import annotations

import json
from typing import Any

import click

from loopdeck.cli.client import call, here
from loopdeck.model.text import printable

PATIENCE_S = 20


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(as_json: bool) -> None:
    """Show the agents, the inbox and the loop. Exits 1 while no deck runs."""
    state = call(here(), "status", patience_s=PATIENCE_S)
    if as_json:
        click.echo(json.dumps(state))
        return
    lines = _agents(state["agents"]) + _loop(state["loop"])
    for item in state["inbox"]:
        lines += ["", *_item(item)]
    click.echo(printable("\n".join(lines)))


def _agents(agents: list[dict[str, Any]]) -> list[str]:
    if not agents:
        return ["No agents. `loopdeck new NAME` starts one."]
    width = max(len(agent["name"]) for agent in agents)
    lines = []
    for agent in agents:
        changes, queued = agent["changes"], agent["queued"]
        counted = changes and changes["files"] and "{files} changed +{added} -{removed}".format(**changes)
        details = (agent["task"], counted, queued and f"{queued} queued", agent["message"])
        line = f"{agent['name']:{width}}  {agent['provider']:7} {agent['state']:10}  {'  '.join(filter(None, details))}"
        lines.append(line.rstrip())
    return lines


def _loop(loop: dict[str, Any] | None) -> list[str]:
    if loop is None:
        return []
    lists = ("ready", "hold", "landing", "landed", "parked")
    return ["", f"Loop: {loop['state']}", *(f"  {name:8} {' '.join(loop[name])}" for name in lists if loop[name])]


def _item(item: dict[str, Any]) -> list[str]:
    heading = " · ".join(filter(None, (f"Inbox {item['id']}", item["agent"], item["kind"], item["title"])))
    body = "\n".join(filter(None, (item["text"], item["diff"], item["note"])))
    options = (f"  {number}. {label}" for number, label in enumerate(item["options"], 1))
    return [heading, *(f"  | {line}" for line in body.splitlines()), *options]
