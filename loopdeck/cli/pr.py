"""`loopdeck pr`."""

from __future__ import annotations

from typing import Any

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.cli.events import follow, require_stream
from loopdeck.cli.merge import gate_work, work_options
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalStage
from loopdeck.model.pulls import PullStage
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths


@click.command()
@agent_name
@work_options
def pr(name: str, **options: Any) -> None:
    """Gate the work of a single agent or a goal, and open a pull request if it passes.

    The deck then follows it until it is merged or closed. For an agent whose pull request is open, this adds one more
    commit.

    \b
    Examples:
      loopdeck pr login -m "Fix the login redirect"
      loopdeck pr goal1
    """
    paths = here()
    require_stream(paths)
    state = call(paths, "status")
    is_agent = any(agent["name"] == name for agent in state["agents"])
    if not is_agent and any(goal["name"] == name for goal in state["goals"]):
        if any(value for key, value in options.items() if key != "yes"):
            raise click.UsageError("A goal has its own checks and its own text, so it takes none of these options.")
        _of_goal(paths, name)
    else:
        gate_work(paths, call(paths, "review.pull_plan", name=name), **options)


def _of_goal(paths: DeckPaths, name: str) -> None:
    call(paths, "goal.pull", name=name)
    click.echo("Gating it in a clean checkout…")
    for change in follow(paths, [Topic.GOAL, Topic.PULL]):
        value = change["value"]
        if change["topic"] == Topic.GOAL and change["key"] == name and value["state"] != GoalStage.MERGING:
            raise Refusal(
                printable(f"No pull request is open yet: {name} is {value['state']}. {value['note']}".strip())
            )
        if change["topic"] != Topic.PULL or not value or value["subject"] != name or value["ended_at"]:
            continue
        if value["url"]:
            click.echo(printable(f"The work of {name} passed the gate: {value['url']}"))
            return
        if value["state"] == PullStage.HELD:
            raise Refusal(printable(f"It is not pushed yet, and loopdeck keeps trying: {value['note']}"))
