"""What the deck shows of its goals: each criterion's state, and counts of what has happened."""

from __future__ import annotations

from collections.abc import Sequence

from textual.content import Content

from loopdeck.model.figures import span
from loopdeck.model.goal import ENDED, CriterionState, CriterionView, GoalStage, GoalView
from loopdeck.ui import look

ENDED_SHOWN_S = 600
_NEEDS_YOU = f"bold {look.WARN}"
_STAGES = {
    GoalStage.CONFIRMING: ("?", _NEEDS_YOU),
    GoalStage.SIGNING: ("?", _NEEDS_YOU),
    GoalStage.READY: ("?", _NEEDS_YOU),
    GoalStage.ESCALATED: ("?", _NEEDS_YOU),
    GoalStage.HELD: ("‖", look.WARN),
    GoalStage.MERGED: ("✓", look.GOOD),
    GoalStage.DONE: ("✓", look.GOOD),
    GoalStage.STOPPED: ("✗", look.MUTED),
}
_STANDINGS = {
    CriterionState.UNCHECKED: ("·", look.MUTED),
    CriterionState.RUNNING: ("▶", "$text-primary"),
    CriterionState.PASSING: ("✓", look.GOOD),
    CriterionState.FAILING: ("✗", look.BAD),
}


def goal_rows(goals: Sequence[GoalView], now: float) -> dict[str, Content]:
    """Keyed by a goal's name, and for the rows under it by that and `/`. Those that run come first."""
    rows = {}
    for goal in sorted(goals, key=lambda goal: goal.stage in ENDED):
        if goal.ended_at and now - goal.ended_at > ENDED_SHOWN_S:
            continue
        glyph, style = _STAGES.get(goal.stage, ("▶", look.GOOD))
        score = f"{goal.passing}/{len(goal.criteria)}" if goal.criteria else ""
        head = [Content.styled(glyph, style), look.line(goal.name), look.line(goal.stage, style), look.line(score)]
        rows[goal.name] = look.joined([*head, look.line(goal.text[:200], look.MUTED)], " ")
        if goal.stage not in ENDED:
            under = [look.line(counts(goal, now), look.MUTED), *map(criterion_row, goal.criteria)]
            under.append(look.line(goal.note, look.WARN))
            rows |= {f"{goal.name}/{place}": row.pad_left(2) for place, row in enumerate(under) if row}
    return rows


def criterion_row(criterion: CriterionView) -> Content:
    glyph, style = _STANDINGS[criterion.state]
    how = look.line(f"$ {criterion.command}" if criterion.command else "(manual)", look.MUTED if criterion.text else "")
    return look.joined([Content.styled(glyph, style), look.line(criterion.text), how], " ")


def counts(goal: GoalView, now: float) -> str:
    turns, checks, tokens = goal.counts.turns, goal.counts.checks, goal.counts.tokens
    parts = [f"{turns} turn{'' if turns == 1 else 's'}", f"{checks} check{'' if checks == 1 else 's'}"]
    return " · ".join([*parts, span(goal.elapsed_s(now)), *([f"{tokens:,} tokens"] if tokens else [])])
