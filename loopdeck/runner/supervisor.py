"""Turns the calls of a loop's lanes into its events."""

from __future__ import annotations

import time

from loopdeck.loop import events as ev
from loopdeck.loop import wording
from loopdeck.loop.lane_status import work_status
from loopdeck.loop.lanes import is_helper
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
from loopdeck.runner.engine import LoopRunner


class LaneSupervisor:
    def __init__(self, runner: LoopRunner) -> None:
        self._runner = runner
        self._reports: dict[str, str] = {}

    def work_status(self, agent: str) -> WorkStatus:
        if self._runner.trouble:
            return WorkStatus(NextAction.WAIT, "The loop stands still until the owner has mended its storage.")
        return work_status(self._runner.state, self._runner.lanes.lane(agent))

    async def hear(self, agent: str, call: Call) -> str:
        runner, name = self._runner, self._runner.lanes.lane(agent)
        lane = runner.state.lanes.get(name)
        if lane is None:
            raise Refusal("The loop has ended your lane.")
        if is_helper(lane) and not isinstance(call, Finding):
            raise Refusal("You only judge this task. Give your result in your last message, as your brief says.")
        match call:
            case DoneClaim():
                await runner.command(ev.DoneClaimed(time.time(), name, call.summary or self._reports.get(name, "")))
                self._reports.pop(name, None)
            case OwnerQuestion():
                if runner.state.works[lane.task].phase is not Phase.WORKING:
                    raise Refusal(f"You can ask only while you are at work. {self.work_status(agent).why}")
                await runner.command(ev.Asked(time.time(), name, call.question, call.recommendation, call.risky))
            case Finding():
                before = runner.state.filed
                await runner.command(ev.Found(time.time(), name, call.title, call.text))
                if runner.state.filed == before:
                    return "Not filed: the board has a task of that title, or this loop has filed all that it may."
                return "It goes on the board. It is not yours to fix."
            case ResultReport():
                self._reports = {each: text for each, text in self._reports.items() if each in runner.state.lanes}
                self._reports[name] = "\n\n".join(filter(None, (call.summary, call.proof)))
                runner.say(f"{name} reports on {lane.task}: {wording.line(call.summary)}")
                return "Recorded. It is a claim: only check_done makes the task done."
            case CriteriaProposal():
                raise Refusal("Your task's criteria come from the board. If they are wrong, ask the owner.")
        return ""
