"""Turns the calls of a goal's agents into its events."""

from __future__ import annotations

import time

from loopdeck.loop import events as ev
from loopdeck.loop.goal.state import Proposed, Reported
from loopdeck.loop.goal.view import work_status
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Phase
from loopdeck.model.tools import (
    Call,
    CriteriaProposal,
    DoneClaim,
    Finding,
    NextAction,
    OwnerQuestion,
    ResultReport,
    WorkStatus,
)
from loopdeck.runner.goal.engine import GoalRunner


class GoalSupervisor:
    def __init__(self, runner: GoalRunner) -> None:
        self._runner = runner

    def work_status(self, agent: str) -> WorkStatus:
        if self._runner.trouble:
            return WorkStatus(NextAction.WAIT, "The goal stands still until the owner has mended its storage.")
        return work_status(self._runner.state, self._runner.lanes.lane(agent))

    async def hear(self, agent: str, call: Call) -> str:
        runner, name, now = self._runner, self._runner.lanes.lane(agent), time.time()
        loop = runner.state.loop
        if name not in loop.lanes:
            raise Refusal("Your part in this goal is over.")
        match call:
            case DoneClaim():
                await runner.command(ev.DoneClaimed(now, name, call.summary))
            case OwnerQuestion():
                if loop.works[loop.lanes[name].task].phase is not Phase.WORKING:
                    raise Refusal(f"You can ask only while you are at work. {self.work_status(agent).why}")
                await runner.command(ev.Asked(now, name, call.question, call.recommendation, call.risky))
            case Finding():
                await runner.command(ev.Found(now, name, call.title, call.text))
                return "The owner will see it with your work. It is not yours to fix."
            case ResultReport():
                await runner.command(Reported(now, name, "\n\n".join(filter(None, (call.summary, call.proof)))))
                return "Recorded. It is a claim: only check_done makes the goal done."
            case CriteriaProposal():
                await runner.command(Proposed(now, name, call))
                return "It has gone to the owner. End your turn."
        return ""
