"""What the owner reads of a goal in the inbox."""

from __future__ import annotations

from loopdeck.loop import admission
from loopdeck.loop.goal.state import Goal, GoalCriterion
from loopdeck.loop.state import Work
from loopdeck.loop.wording import clip, line

_NOTED = {
    "finding": "Also found",
    "ruling": "Decided overnight, as it recommended",
    "denial": "Denied overnight",
    admission.LEFT_OUT: "Left out",
    admission.ALLOWED: "Allowed by you",
}


def plan(goal: Goal) -> str:
    rows = [f"Goal: {line(goal.text, 400)}"]
    for number, each in enumerate(goal.criteria, 1):
        if not each.command:
            rows.append(f"{number}. {each.text} (you sign this off)")
        else:
            rows.append(f"{number}. {each.text}\n   $ {each.command}" if each.text else f"{number}. $ {each.command}")
        if goal.before.get(each.command):
            rows.append("   Warning: this already passes, so it cannot show that the work is done.")
    place = goal.place
    if goal.in_worktree:
        rows.append(f"The agent works in a worktree, on {place.branch} off {place.target}.")
    else:
        rows.append(f"No worktree: the agent changes {place.root} itself, and there is no merge.")
    return "\n".join(rows)


def result(goal: Goal, work: Work) -> str:
    rows = [f"Goal: {line(goal.text, 400)}", *(_criterion_line(goal, each) for each in goal.criteria)]
    if work.candidate and work.candidate.guarded:
        rows.append(f"Look closely, because it {'; '.join(work.candidate.guarded)}.")
    return "\n".join([*rows, *_gate(goal), *_noted(goal)])


def _gate(goal: Goal) -> list[str]:
    if (gate := goal.gate) is None:
        return []
    if not gate.commands:
        tested = "nothing was tested but these criteria" if goal.commands else "nothing was tested"
        return [f"No gate is known here, so {tested}. To have one run, set `gate` in the settings."]
    heading = f"It is merged only if the gate from {gate.source} passes on the merged tree:"
    excused = [f"Already red, and excused: {line(', '.join(gate.red_at_base))}"] if gate.red_at_base else []
    return [heading, *(f"  $ {command}" for command in (gate.setup, *gate.commands) if command), *excused]


def _noted(goal: Goal) -> list[str]:
    """A goal has no closeout, so what was done in the owner's absence is shown with what it led to."""
    rows = (f"{_NOTED[each.kind]}: {line(each.text, 600)}" for each in goal.loop.decisions if each.kind in _NOTED)
    return list(dict.fromkeys(rows))


def hand_off(goal: Goal, work: Work | None) -> str:
    """Enough for the owner, or another agent, to take over."""
    rows = [f"Goal: {clip(goal.text, 1000)}", *(_criterion_line(goal, each) for each in goal.criteria)]
    if work is None or work.id == goal.study:
        rows.append("No criteria are agreed, and nothing has been changed.")
    elif goal.in_worktree:
        rows.append(f"Branch {goal.place.branch}, in {goal.place.worktree}")
        if work.candidate:
            rows.append(f"Changed: {line(', '.join(work.candidate.paths), 600) or 'nothing'}")
    else:
        rows.append(f"The work is in {goal.place.root} itself.")
    rows += _noted(goal)
    if work and work.reply:
        rows.append(f"The agent's last words: {clip(work.reply, 800)}")
    return "\n".join(rows)


def _criterion_line(goal: Goal, criterion: GoalCriterion) -> str:
    if not criterion.command:
        signed = criterion.text in goal.signed
        return f"✓ {criterion.text} (you signed it off)" if signed else f"· {criterion.text} (not signed off)"
    passed = goal.results.get(criterion.command)
    remark = " (it already passed before the work)" if goal.before.get(criterion.command) else ""
    return f"{'·' if passed is None else '✓' if passed else '✗'} {criterion.label}{remark}"
