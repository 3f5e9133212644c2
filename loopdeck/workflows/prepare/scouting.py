"""Runs the scout, which looks at the first tasks of a loop."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from loopdeck.agents.fleet import Fleet
from loopdeck.model.agent import AgentSpec
from loopdeck.model.states import Autonomy
from loopdeck.model.task import Task
from loopdeck.store.settings.loop import RouteSettings
from loopdeck.workflows.consulting import consult, dismiss
from loopdeck.workflows.prepare.scout import Triage, parse_triage, scout_brief

NAME = "prepare-scout"
OWNER = "prepare"


async def run_scout(
    fleet: Fleet, root: Path, route: RouteSettings, aim: str, tasks: Sequence[Task]
) -> tuple[Triage, ...]:
    brief = scout_brief(aim, tasks)
    spec = AgentSpec(
        NAME, route.provider, str(root), Autonomy.PLAN, route.model, route.effort, brief, owner=OWNER, title="triage"
    )
    return await consult(fleet, spec, "scout", lambda reply: parse_triage(reply, tasks))


async def dismiss_scout(fleet: Fleet) -> None:
    await dismiss(fleet, NAME, OWNER)
