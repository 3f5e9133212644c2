"""Answers the tool calls of agents that no loop or goal runs, by posting cards in the owner's inbox."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable, Callable

from loopdeck.agents.inbox import take_note
from loopdeck.agents.tools import wording
from loopdeck.agents.tools.handoffs import HandOffs
from loopdeck.agents.tools.mail import Mail
from loopdeck.agents.tools.roster import Roster
from loopdeck.model.agent import AgentEvent, Closed
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.tools import Call, Finding, NextAction, OwnerQuestion, ResultReport, WorkStatus

MAX_OPEN = 5
"""The most cards of one kind that one agent may have in the inbox."""
_ASKED = "Its answer comes as a message. Go on with what does not depend on it, or end your turn."


class SingleAgentSupervisor:
    def __init__(
        self, roster: Roster, mail: Mail, hand_offs: HandOffs, add_task: Callable[[str, str], Awaitable[None]]
    ) -> None:
        self._roster, self._mail, self._hand_offs, self._add_task = roster, mail, hand_offs, add_task
        self._inbox = roster.fleet.inbox
        self._inbox.handle("ask", self._answer_question)
        self._inbox.handle("finding", self._answer_finding)
        self._inbox.handle("result", take_note)
        roster.fleet.subscribe(self._hear)

    def work_status(self, agent: str) -> WorkStatus:
        goal = self._hand_offs.goal(agent)
        if self._items("ask", agent):
            return WorkStatus(NextAction.ESCALATE, f"The owner has your question. {_ASKED}", goal)
        if awaited := self._hand_offs.awaited(agent):
            return WorkStatus(NextAction.WAIT, f"You have handed off to {awaited}. End your turn.", goal)
        return WorkStatus(NextAction.CONTINUE, "No loop or goal runs you, so there are no criteria to measure.", goal)

    async def hear(self, agent: str, call: Call) -> str:
        match call:
            case OwnerQuestion(risky=True):
                options = (Option("Allow this step", Role.YES), Option("Do not allow it", Role.NO))
                self._post("ask", agent, "wants to take a risky step", call.question, options, takes_reason=True)
                return "The step is not allowed yet."
            case OwnerQuestion():
                follow = Option("Follow its recommendation", Role.YES, call.recommendation)
                text = f"{call.question}\n\nIt recommends: {call.recommendation}"
                self._post("ask", agent, "asks", text, (follow, Option("Answer in your own words", Role.TEXT)))
                return ""
            case Finding():
                options = (Option("Add it to the board", Role.YES), Option("Dismiss it", Role.NO))
                text = f"{wording.line(call.title)}\n\n{call.text}".strip()
                self._post("finding", agent, "has found a fault", text, options)
                return "The owner has it. Go on with your own work."
            case ResultReport():
                text = "\n\nProof: ".join(filter(None, (call.summary, call.proof)))
                if receiver := self._hand_offs.reply(agent, text):
                    return f"Passed on to {receiver}."
                self._post("result", agent, "reports", text, (Option("Understood", Role.YES),))
                return "The owner has your report."
        raise Refusal("Nobody has asked you for criteria. The owner starts a goal with `loopdeck goal`.")

    def _items(self, source: str, agent: str) -> list[InboxItem]:
        return [item for item in self._inbox.items() if item.key.rpartition(":")[0] == f"{source}:{agent}"]

    def _post(
        self, source: str, agent: str, does: str, text: str, options: tuple[Option, ...], *, takes_reason: bool = False
    ) -> None:
        key = f"{source}:{agent}:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
        if self._inbox.find(key) is None and len(self._items(source, agent)) >= MAX_OPEN:
            raise Refusal(f"The owner has {MAX_OPEN} of these from you already. Wait for those to be answered.")
        kind, shown = "question" if source == "ask" else "escalation", agent if self._roster.hosted(agent) else ""
        self._inbox.post(key, Card(kind, shown, f"{agent} {does}", text, options, takes_reason=takes_reason))

    async def _answer_question(self, item: InboxItem, choice: Choice) -> None:
        option = item.card.options[choice.options[0]]
        said = " ".join(filter(None, ("" if option.role is Role.TEXT else f"{option.label}.", choice.text)))
        answer = said.replace("its recommendation", "your recommendation", option.role is Role.YES)
        self._mail.post(_asker(item), f"You asked:\n{wording.quoted(item.card.text)}\nThe owner answers: {answer}")

    async def _answer_finding(self, item: InboxItem, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.YES:
            title, _, text = item.card.text.partition("\n\n")
            await self._add_task(title, f"{text}\n\nFound by the agent {_asker(item)}.".strip())

    def _hear(self, event: AgentEvent) -> None:
        if isinstance(event, Closed):
            for item in self._items("ask", event.name):
                self._inbox.withdraw(item.key)


def _asker(item: InboxItem) -> str:
    return item.key.partition(":")[2].rpartition(":")[0]
