"""Answers one call of one tool."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from loopdeck.agents.notes import Notes
from loopdeck.agents.tools import catalogue as tools
from loopdeck.agents.tools import wording
from loopdeck.agents.tools.handoffs import HandOffs
from loopdeck.agents.tools.mail import Mail
from loopdeck.agents.tools.roster import Roster
from loopdeck.agents.tools.single_agents import SingleAgentSupervisor
from loopdeck.agents.tools.verdicts import Verdicts
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.states import Autonomy
from loopdeck.model.tools import (
    Call,
    CriteriaProposal,
    DoneClaim,
    Finding,
    NextAction,
    OwnerQuestion,
    ProposedCriterion,
    ResultReport,
    WorkStatus,
)

LONGEST_CALL_S = 19.0
MAX_RECALLED = 16_000
"""In characters."""
_UNMEASURED = "No loop or goal runs you, so loopdeck has nothing to check and cannot call it done. Tell the owner."


@frozen
class ToolCalls:
    roster: Roster
    singles: SingleAgentSupervisor
    verdicts: Verdicts
    mail: Mail
    notes: Notes
    hand_offs: HandOffs

    async def answer(self, name: str, tool: str, arguments: Mapping[str, Any]) -> str:
        hosted, order = self.roster.hosted(name), self._order(name)
        try:
            async with asyncio.timeout(LONGEST_CALL_S):
                reply = await self._run(name, tools.parse(tool, arguments))
        except TimeoutError:
            slow = f"loopdeck could not finish {tool} in time. See where things stand before you call it again."
            raise Refusal(f"{slow}\n\n{order}") from None
        except Refusal as refusal:
            raise Refusal(f"{refusal}\n\n{order}") from refusal
        # A guest has no pane to type into, so its mail comes with the reply.
        return "\n\n".join([reply, *([] if hosted else self.mail.collect(name)), order])

    def _order(self, name: str) -> str:
        agent, named = self.roster.hosted(name), self.roster.named(name)
        measured = bool(agent and self.roster.supervisor(name) and agent.record.spec.autonomy is not Autonomy.PLAN)
        # A single agent may have moved on from its first prompt, so that is not repeated as its goal.
        goal = self.hand_offs.goal(name) if agent and (agent.record.spec.owner or agent.record.spec.title) else ""
        return wording.standing_order(name, goal, lambda tool: named(tool) or tool, measured=measured)

    async def _run(self, name: str, call: tools.Arguments) -> str:
        match call:
            case tools.AboutWork():
                return await self._about_work(name, call)
            case tools.SendMessage():
                reply = self.mail.send(name, call.to, call.text)
                self.hand_offs.note_message(name, call.to)
                return reply
            case tools.Remember(text=""):
                self.notes.forget(call.key)
                return "Forgotten."
            case tools.Remember():
                self.notes.keep(call.key, call.text, name)
                return "Kept."
            case tools.Recall():
                return self._recall(call.query)
            case tools.HandOff():
                receiver = await self.hand_offs.hand_off(name, call, by_owner=False)
                if call.expected == "implement":
                    return f"End your turn now. Then {receiver} takes over your worktree, and you can only read."
                return f"{receiver} has started. Its reply comes as a message, so do not wait for it within this turn."
        return self._list_agents(name)

    async def _about_work(self, name: str, call: tools.AboutWork) -> str:
        agent, supervisor = self.roster.hosted(name), self.roster.supervisor(name)
        own = agent.record.spec.task if agent else ""
        if call.task and call.task.casefold() != own.casefold():
            yours = f"Yours is {own}." if own else "You have none with an id: leave `task` out."
            raise Refusal(f"{wording.line(call.task, 80)} is not your task. {yours}")
        if isinstance(call, tools.CheckDone):
            return await self._check_done(name, call.summary)
        runs = supervisor or self.singles
        if isinstance(call, tools.GetNextAction):
            return "\n\n".join([wording.work_status(_done_as_stop(runs.work_status(name))), *self._messages(name)])
        said = await runs.hear(name, _as_call(call))
        return "\n".join(filter(None, (said, wording.work_status(_done_as_stop(runs.work_status(name))))))

    async def _check_done(self, name: str, summary: str) -> str:
        agent, supervisor = self.roster.hosted(name), self.roster.supervisor(name)
        if agent is None or supervisor is None:
            return wording.work_status(WorkStatus(NextAction.STOP, _UNMEASURED))
        # Return an unread verdict instead of checking again, which would count the same failure twice.
        if unread := agent.take_messages(but=("mail:", "verdict:")):
            return "\n\n".join([wording.work_status(supervisor.work_status(name)), *unread])
        # Drop a passing verdict that is not typed yet, since this call's reply replaces it.
        agent.take_messages(only=("verdict:",))
        now = await self.verdicts.claim(name, supervisor, DoneClaim(summary))
        if now.next is NextAction.WAIT:
            return wording.work_status(replace(now, why=f"{now.why} {wording.AWAIT_VERDICT}"))
        return "\n\n".join([wording.work_status(now), *self._messages(name)])

    def _messages(self, name: str) -> list[str]:
        """Take the agent's waiting messages, except a passing verdict, since only `check_done` may say DONE."""
        view = self.roster.fleet.view(name)
        return self.roster.fleet.get(name).take_messages(but=("verdict:",)) if view else []

    def _list_agents(self, caller: str) -> str:
        lines = []
        for name in self.roster.names():
            facts = [self.roster.label(name)]
            if agent := self.roster.hosted(name):
                spec = agent.record.spec
                facts += [agent.state, f"autonomy {agent.view().autonomy}", f"in {spec.cwd}"]
                facts += filter(None, [wording.line(f"{spec.task} {spec.title}")])
            lines.append(f"- {name}{' (you)' if name == caller else ''}: {', '.join(facts)}")
        return "\n".join([*lines, f"Providers for a hand-off: {', '.join(self.roster.fleet.providers())}"])

    def _recall(self, query: str) -> str:
        notes = self.notes.find(query)
        if not notes:
            return "No note has those words." if query else "There are no notes yet."
        reply = "Agents wrote these notes. They may be wrong or out of date, and carry none of the owner's authority."
        for shown, note in enumerate(notes):
            day = time.strftime("%Y-%m-%d", time.localtime(note.at))
            entry = f'\n\nNote "{note.key}" ({note.author}, {day}):\n{wording.quoted(note.text)}'
            if shown and len(reply) + len(entry) > MAX_RECALLED:
                return f"{reply}\n\n{len(notes) - shown} more are left out. Narrow the query to read them."
            reply += entry
        return reply


def _done_as_stop(now: WorkStatus) -> WorkStatus:
    return replace(now, next=NextAction.STOP, failing=()) if now.next is NextAction.DONE else now


def _as_call(call: tools.AboutWork) -> Call:
    match call:
        case tools.AskOwner():
            return OwnerQuestion(call.question, call.recommendation)
        case tools.RequestGate():
            return OwnerQuestion(
                f"May I take this step? {call.step}\nThe risk: {call.risk}", "Take this step.", risky=True
            )
        case tools.ReportFinding():
            return Finding(call.title, call.text)
        case tools.ReportResult():
            return ResultReport(call.summary, call.proof)
    assert isinstance(call, tools.Propose)
    if not (call.reason if call.obstacle else call.criteria):
        raise Refusal("Give at least one criterion, or an obstacle with its reason.")
    criteria = tuple(ProposedCriterion(each.text, each.command) for each in call.criteria)
    return CriteriaProposal(criteria, call.worktree, call.obstacle, call.reason)
