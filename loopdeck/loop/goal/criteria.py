"""Criteria as an agent proposes them and as the owner writes them."""

from __future__ import annotations

from collections.abc import Iterable

from pydantic import TypeAdapter, ValidationError

from loopdeck.loop import verdicts
from loopdeck.loop.goal.state import GoalCriterion
from loopdeck.loop.wording import line
from loopdeck.model.errors import Refusal
from loopdeck.model.tools import CriteriaProposal

MAX_CRITERIA = 20
MAX_COMMAND = 2000
_PROPOSAL = TypeAdapter(CriteriaProposal)


def checked(criteria: Iterable[GoalCriterion]) -> tuple[GoalCriterion, ...]:
    distinct = tuple({each.command or each.text: each for each in criteria if each.command or each.text}.values())
    if not 0 < len(distinct) <= MAX_CRITERIA:
        raise Refusal(f"A goal needs from 1 to {MAX_CRITERIA} criteria, and that is {len(distinct)}.")
    if any("\0" in each.command for each in distinct):
        raise Refusal("A command cannot hold a NUL character.")
    return distinct


def given(commands: Iterable[str]) -> tuple[GoalCriterion, ...]:
    criteria = [GoalCriterion("", command.strip()) for command in commands]
    if not all(each.command for each in criteria):
        raise Refusal("A check is empty, and would always pass. Give a command that fails until the goal is reached.")
    return checked(criteria) if criteria else ()


def proposed(proposal: CriteriaProposal) -> tuple[GoalCriterion, ...]:
    """One line each, so that no criterion can pass for several, and no text for a command."""
    criteria = [GoalCriterion(line(each.text, 400).lstrip("$ "), each.command.strip()) for each in proposal.criteria]
    if any(len(each.command) > MAX_COMMAND or not each.command.isprintable() for each in criteria):
        raise Refusal(f"A command has to be one line of plain text, of at most {MAX_COMMAND} characters.")
    return checked(criteria)


def in_reply(reply: str) -> CriteriaProposal | None:
    """The last proposal in the reply of an agent that has no tools."""
    found = [value for value in verdicts.objects(reply) if "criteria" in value or "obstacle" in value]
    if not found:
        return None
    try:
        return _PROPOSAL.validate_python(_without_nulls(found[-1]))
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"At {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def as_text(criteria: tuple[GoalCriterion, ...]) -> str:
    return "\n".join("$ " + each.command.replace("\n", "\n> ") if each.command else each.text for each in criteria)


def from_text(text: str, known: tuple[GoalCriterion, ...]) -> tuple[GoalCriterion, ...]:
    """One a line. `$` starts a command and `>` continues it; a command that is unchanged keeps its description."""
    criteria: list[GoalCriterion] = []
    for row in filter(None, map(str.strip, text.split("\n"))):
        if row.startswith(">") and criteria and criteria[-1].command:
            criteria[-1] = GoalCriterion("", f"{criteria[-1].command}\n{row[1:].removeprefix(' ')}")
        else:
            criteria.append(GoalCriterion("", row[1:].strip()) if row.startswith("$") else GoalCriterion(row))
    described = {each.command: each for each in known if each.command}
    return checked(described.get(each.command, each) for each in criteria)
