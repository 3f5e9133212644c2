"""The deck's state as `status --json` and `events` give it. Fields may be added here, never changed."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Literal, Self

from loopdeck.agents.pane import Pane
from loopdeck.deck.table import Reply
from loopdeck.model.agent import Changes
from loopdeck.model.figures import instant, seconds_at
from loopdeck.model.goal import CriterionState, GoalStage, GoalView
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.loop import LaneRole, LoopView
from loopdeck.model.pulls import CiState, PullStage, PullView
from loopdeck.model.reading import Option, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.model.usage import ContextUsage, UsageWindow

RoleName = Literal["yes", "no", "lasting", "text", "other"]
ROLE_NAMES: dict[Role, RoleName] = {Role.YES: "yes", Role.NO: "no", Role.LASTING: "lasting", Role.TEXT: "text"}


class DeckStatus(Reply):
    app_pid: int
    keeper_pid: int | None
    root: str
    accounts: str = ""
    """The same for decks whose CLIs keep their sign-ins in the same folders."""


class CiCheckStatus(Reply):
    name: str
    state: CiState
    url: str | None


class PullStatus(Reply):
    subject: str
    """The task, goal or agent whose work it holds."""
    title: str
    state: PullStage
    note: str
    number: int | None
    url: str | None
    branch: str
    base: str
    checks: list[CiCheckStatus]
    ended_at: str | None

    @classmethod
    def of(cls, view: PullView) -> Self:
        return cls(
            subject=view.subject,
            title=view.title,
            state=view.stage,
            note=view.note,
            number=view.number or None,
            url=view.url or None,
            branch=view.branch,
            base=view.base,
            checks=[CiCheckStatus(name=each.name, state=each.state, url=each.url or None) for each in view.checks],
            ended_at=instant(view.ended_at),
        )


class AgentStatus(Reply):
    name: str
    provider: str
    state: State
    caught_up: bool
    """False while it is idle with a message or background work to finish, or its dialog is not in the inbox yet."""
    pid: int | None
    task: str | None
    worktree: str | None
    branch: str | None
    autonomy: Autonomy | None
    background: bool
    message: str
    queued: int
    pr: PullStatus | None
    changes: Changes | None
    context: ContextUsage | None
    port: int | None
    unread: bool
    last_words: str

    @classmethod
    def of(cls, pane: Pane, root: Path, pull: PullView | None = None, **more: object) -> Self:
        view = pane.view()
        spec = view.spec
        return cls(
            name=spec.name,
            provider=spec.provider or "shell",
            state=view.state,
            caught_up=pane.is_in(view.state),
            pid=view.pid,
            task=spec.task or None,
            worktree=spec.cwd if spec.cwd != str(root) else None,
            branch=spec.branch or None,
            autonomy=view.autonomy if spec.provider else None,
            background=view.background,
            message=view.message,
            queued=view.queued,
            pr=PullStatus.of(pull) if pull else None,
            changes=view.changes,
            context=view.context,
            port=view.port or None,
            unread=view.unread,
            last_words=view.last_words,
            **more,
        )


class StartedAgent(AgentStatus):
    warning: str = ""


class ItemStatus(Reply):
    id: str
    agent: str | None
    kind: str
    text: str
    options: list[str]
    roles: list[RoleName]
    """What choosing each option does."""
    title: str
    diff: str
    note: str
    multiple: bool
    details: list[str]
    """What each option says besides its label."""
    numbers: list[int | None]
    """Each option's number as the agent's own dialog draws it."""
    ticked: list[bool]
    takes_reason: bool
    draft: str
    since: str | None

    @classmethod
    def of(cls, item: InboxItem) -> Self:
        card = item.card
        return cls(
            id=item.id,
            agent=card.agent or None,
            kind=card.kind,
            text=card.text,
            options=[option.label for option in card.options],
            roles=[ROLE_NAMES.get(option.role, "other") for option in card.options],
            title=card.title,
            diff=card.diff,
            note=card.note,
            multiple=card.multiple,
            details=[option.detail for option in card.options],
            numbers=[option.number for option in card.options],
            ticked=[option.checked for option in card.options],
            takes_reason=card.takes_reason,
            draft=card.draft,
            since=instant(item.at),
        )

    def card(self) -> Card:
        """The card that this was made of."""
        roles = [Role.CHOICE if role == "other" else Role(role) for role in self.roles]
        options = zip(self.options, roles, self.details, self.numbers, self.ticked, strict=True)
        return Card(
            kind=self.kind,
            agent=self.agent or "",
            title=self.title,
            text=self.text,
            options=tuple(Option(*option) for option in options),
            diff=self.diff,
            multiple=self.multiple,
            takes_reason=self.takes_reason,
            note=self.note,
            draft=self.draft,
        )


class LaneStatus(Reply):
    name: str
    task: str
    role: LaneRole
    activity: str
    repairs: int
    provider: str
    until: str | None


class LoopStatus(Reply):
    name: str
    state: str
    ready: list[str]
    hold: list[str]
    landing: list[str]
    landed: list[str]
    parked: list[str]
    notes: dict[str, str]
    lanes: list[LaneStatus]
    overnight: bool
    waiting_for: str
    waiting_until: str | None
    push_held: str
    root: str | None
    """The agent that runs the loop, when a model does."""
    checked: bool

    @classmethod
    def of(cls, view: LoopView, root_agent: str, checked: bool) -> Self:
        tasks = (*view.ready, *view.hold, *view.landing, *view.landed, *view.parked)
        lanes = [
            LaneStatus(
                name=lane.name,
                task=lane.task,
                role=lane.role,
                activity=lane.activity,
                repairs=lane.repairs,
                provider=lane.provider,
                until=instant(lane.until),
            )
            for lane in view.lanes
        ]
        return cls(
            name=view.name,
            state=view.state,
            ready=[task.id for task in view.ready],
            hold=[task.id for task in view.hold],
            landing=[task.id for task in view.landing],
            landed=[task.id for task in view.landed],
            parked=[task.id for task in view.parked],
            notes={task.id: task.note for task in tasks if task.note},
            lanes=lanes,
            overnight=view.overnight,
            waiting_for=view.waiting_for,
            waiting_until=instant(view.waiting_until),
            push_held=view.push_held,
            root=root_agent or None,
            checked=checked,
        )


class CriterionStatus(Reply):
    text: str
    command: str | None
    state: CriterionState
    passed_before: bool


class GoalStatus(Reply):
    name: str
    text: str
    state: GoalStage
    note: str
    paused: bool
    provider: str
    agent: str | None
    branch: str | None
    worktree: str | None
    target: str | None
    criteria: list[CriterionStatus]
    turns: int
    checks: int
    tokens: int | None
    elapsed_s: float

    @classmethod
    def of(cls, goal: GoalView) -> Self:
        criteria = [
            CriterionStatus(
                text=each.text, command=each.command or None, state=each.state, passed_before=each.passed_before
            )
            for each in goal.criteria
        ]
        return cls(
            name=goal.name,
            text=goal.text,
            state=goal.stage,
            note=goal.note,
            paused=goal.paused,
            provider=goal.provider,
            agent=goal.agent or None,
            branch=goal.branch or None,
            worktree=goal.worktree or None,
            target=goal.target or None,
            criteria=criteria,
            turns=goal.counts.turns,
            checks=goal.counts.checks,
            tokens=goal.counts.tokens or None,
            elapsed_s=round(goal.elapsed_s(time.time()), 1),
        )


class LimitStatus(Reply):
    provider: str
    group: str
    kind: Literal["five_hour", "weekly"]
    remaining_pct: int | float
    resets_at: str | None
    read_at: str

    def window(self) -> UsageWindow:
        resets_at = seconds_at(self.resets_at) if self.resets_at else None
        return UsageWindow(
            self.provider, self.group, self.kind, self.remaining_pct, resets_at, seconds_at(self.read_at)
        )


class WholeStatus(Reply):
    deck: DeckStatus
    agents: list[AgentStatus]
    inbox: list[ItemStatus]
    loop: LoopStatus | None
    goals: list[GoalStatus]
    limits: list[LimitStatus]
    pulls: list[PullStatus]
