"""`loopdeck goal` and `loopdeck goals`."""

from __future__ import annotations

import time
from typing import Any

import click

from loopdeck.cli.client import call, here
from loopdeck.cli.events import follow
from loopdeck.cli.starting import deck_for_work, show_deck
from loopdeck.model.changes import Topic
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths

_NEXT = {
    "proposing": "An agent is proposing criteria. They will be in the inbox: see `loopdeck status`.",
    "confirming": "The criteria wait in the inbox: see `loopdeck status`, and confirm with `loopdeck answer ID yes`.",
    "escalated": "It needs you: see `loopdeck status`.",
}
_UNDER_WAY = "It is under way. `loopdeck status` shows how it stands, and what it asks."
UNDER_WAY_S = 30


@click.command()
@click.argument("text")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A criterion. With one, none are proposed.")
@click.option("--provider", default="", metavar="P", help="Default: the setting, or the first that is ready.")
@click.option("-y", "--yes", is_flag=True, help="Confirm the given checks. The merge still waits for you.")
def goal(text: str, checks: tuple[str, ...], provider: str, yes: bool) -> None:
    """Have an agent work until criteria that you have confirmed are met, and then merge on your word.

    \b
    Examples:
      loopdeck goal "Round cart totals to cents"
      loopdeck goal "Fix the cart's test" --check 'pytest tests/test_cart.py' --yes
    """
    paths = here()
    with deck_for_work(paths):
        new = call(paths, "goal.new", text=text, checks=checks, provider=provider.lower(), yes=yes)
    new = _once_under_way(paths, new)
    click.echo(printable("\n".join([*goal_lines(new), _NEXT.get(new["state"], _UNDER_WAY)])))
    show_deck(paths)


def _once_under_way(paths: DeckPaths, goal: dict[str, Any]) -> dict[str, Any]:
    """Wait a while for it to have an agent or something to ask, which the next command of a script may rely on."""
    deadline, changes = time.monotonic() + UNDER_WAY_S, follow(paths, [Topic.GOAL], quiet_s=1)
    while not goal["agent"] and goal["state"] in ("proposing", "starting", "working") and time.monotonic() < deadline:
        if (change := next(changes))["key"] == goal["name"]:
            goal = change["value"] or goal
    return goal


@click.command()
@click.option("--stop", metavar="NAME", help="End this goal. Its worktree and branch stay.")
@click.option("--ask-again", "ask", metavar="NAME", help="Put its merge back in the inbox, after Not yet.")
def goals(stop: str | None, ask: str | None) -> None:
    """List the goals, or steer one.

    \b
    Example:
      loopdeck goals --stop goal1
    """
    if stop and ask:
        raise click.UsageError("Give --stop or --ask-again, not both.")
    if stop or ask:
        shown = [call(here(), "goal.stop" if stop else "goal.ask", name=stop or ask)]
    else:
        shown = call(here(), "status")["goals"]
    described = "\n\n".join("\n".join(goal_lines(each)) for each in shown)
    click.echo(printable(described) or 'No goals. `loopdeck goal "…"` sets one.')


def goal_lines(goal: dict[str, Any]) -> list[str]:
    minutes, seconds = divmod(int(goal["elapsed_s"]), 60)
    counts = [f"turns {goal['turns']}", f"checks {goal['checks']}", f"elapsed {minutes}:{seconds:02}"]
    counts += [f"tokens {goal['tokens']:,}"] if goal["tokens"] else []
    text = " ".join(goal["text"].split())
    lines = [f"{goal['name']} ({goal['state']}): {text[:100]}{'…' if len(text) > 100 else ''}"]
    for each in goal["criteria"]:
        what = " ".join(filter(None, (each["text"], f"$ {each['command']}" if each["command"] else "(manual)")))
        warning = "  Warning: it already passes without the work." if each["passed_before"] else ""
        lines.append(f"  {each['state']:9} {what}{warning}")
    lines.append(f"  {' · '.join([goal['branch'] or 'in place', *counts])}")
    return [*lines, f"  {goal['note']}"] if goal["note"] else lines
