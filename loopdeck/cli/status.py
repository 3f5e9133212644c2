"""`loopdeck status`."""

from __future__ import annotations

import json
import time
from datetime import datetime
from typing import Any

import click

from loopdeck.cli.client import call, here
from loopdeck.cli.goal import goal_lines
from loopdeck.model.text import printable

PATIENCE_S = 20


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--short", is_flag=True, help="Print one short line, for a status bar.")
@click.option("--all", "everywhere", is_flag=True, help="Show every deck, here and on `[hub] hosts`.")
def status(as_json: bool, short: bool, everywhere: bool) -> None:
    """Show the agents, the inbox and the loop. Without `--all`, exits 1 while no deck runs.

    \b
    Examples:
      loopdeck status --all
      set -g status-right '#(cd #{q:pane_current_path} && loopdeck status --short)'
    """
    if as_json and short:
        raise click.UsageError("Give --json or --short, not both.")
    if everywhere:
        _status_of_all(as_json, short)
        return
    state = call(here(), "status", patience_s=PATIENCE_S)
    if short:
        click.echo(_short([state]))
        return
    if as_json:
        click.echo(json.dumps(state))
        return
    lines = _agents(state["agents"]) + _loop(state["loop"]) + _pulls(state.get("pulls", ()))
    for goal in state["goals"]:
        lines += ["", *goal_lines(goal)]
    for item in state["inbox"]:
        lines += ["", *_item(item)]
    click.echo(printable("\n".join(lines)))


def _status_of_all(as_json: bool, short: bool) -> None:
    from loopdeck.cli.hub import survey_decks  # Imported late, as it would slow every `status`.

    def print_at_once(deck: dict[str, Any]) -> None:
        if not (as_json or short):
            click.echo(printable("\n".join(_deck(deck))))

    decks = survey_decks(print_at_once, _can_print)
    if as_json:
        click.echo(json.dumps({"decks": decks}))
    elif short:
        click.echo(_short(decks))
    elif not decks:
        click.echo("No deck is running. `loopdeck` opens one in a repository.")


def _can_print(deck: dict[str, Any]) -> bool:
    """Another machine may send anything. The status's model cannot judge it, since an older deck has fewer fields."""
    try:
        _deck(deck)
        _short([deck])
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError):
        return False
    return True


def _deck(deck: dict[str, Any]) -> list[str]:
    heading = "  ".join(filter(None, (deck["deck"] or deck["host"], deck["repo"])))
    if not deck["reachable"]:
        return [f"{heading}  cannot be reached: {deck['problem']}", ""]
    lines = (_agents(deck["agents"]) if deck["agents"] else ["No agents."]) + _loop(deck["loop"])
    for item in deck["inbox"]:
        lines += ["", *_item(item)]
    return [heading, *(f"  {line}".rstrip() for line in lines), ""]


def _short(decks: list[dict[str, Any]]) -> str:
    states = [agent["state"] for deck in decks for agent in deck["agents"]]
    loops = [deck["loop"] for deck in decks if deck["loop"]]
    counts = {
        "?": sum(len(deck["inbox"]) for deck in decks),
        "▶": states.count("working"),
        "○": states.count("idle"),
        "✗": states.count("error") + states.count("limited"),
        "✓": sum(len(loop["landed"]) for loop in loops),
        "‖": sum(len(loop["parked"]) for loop in loops),
        "!": sum(not deck.get("reachable", True) for deck in decks),
    }
    return " ".join(f"{glyph}{count}" for glyph, count in counts.items() if count) or "○0"


def _agents(agents: list[dict[str, Any]]) -> list[str]:
    if not agents:
        return ["No agents. `loopdeck new NAME` starts one."]
    width = max(len(agent["name"]) for agent in agents)
    providers = max(7, *(len(agent["provider"]) for agent in agents))
    lines = []
    for agent in agents:
        changes, queued = agent["changes"], agent["queued"]
        counted = changes and changes["files"] and "{files} changed +{added} -{removed}".format(**changes)
        unread = agent.get("unread") and f"unread: {agent['last_words']}".removesuffix(": ")
        details = (agent["task"], counted, queued and f"{queued} queued", agent["message"] or unread)
        line = f"{agent['name']:{width}}  {agent['provider']:{providers}} {agent['state']:10}"
        lines.append("  ".join([line, *filter(None, details)]).rstrip())
    return lines


def _loop(loop: dict[str, Any] | None) -> list[str]:
    if loop is None:
        return []
    lists = ("ready", "hold", "landing", "landed", "parked")
    waits = f", waits for {loop['waiting_for']}" if loop["waiting_for"] else ""
    if loop["waiting_until"]:
        from loopdeck.model.figures import moment  # Imported late, as it would slow every `status`.

        waits += f" until {moment(datetime.fromisoformat(loop['waiting_until']).timestamp(), time.time())}"
    if not loop["checked"]:
        waits += ". A model is the root: loopdeck does not check or land this work."
    return [
        "",
        f"Loop: {loop['state']}{waits}",
        *(f"  {name:8} {' '.join(loop[name])}" for name in lists if loop[name]),
    ]


def _pulls(pulls: list[dict[str, Any]]) -> list[str]:
    lines = []
    for pull in (each for each in pulls if not each["ended_at"]):
        checks = ", ".join(f"{check['name']} {check['state']}" for check in pull["checks"])
        lines.append("  " + "  ".join(filter(None, (pull["subject"], pull["url"], pull["note"], checks))))
    return ["", "Pull requests:", *lines] if lines else []


def _item(item: dict[str, Any]) -> list[str]:
    heading = " · ".join(filter(None, (f"Inbox {item['id']}", item["agent"], item["kind"], item["title"])))
    body = "\n".join(filter(None, (item["text"], item["diff"], item["note"])))
    options = (f"  {number}. {label}" for number, label in enumerate(item["options"], 1))
    return [heading, *(f"  | {line}" for line in body.splitlines()), *options]
