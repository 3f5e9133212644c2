"""What a goal says to its agents. It says what is wanted and what fails, and never how."""

from __future__ import annotations

from collections.abc import Callable

from loopdeck.landing.values import RedCommand
from loopdeck.loop.goal.state import Goal, GoalCriterion, Halt, Obstacle
from loopdeck.loop.state import Work
from loopdeck.loop.wording import evidence

ToolName = Callable[[str], str]
"""A tool's name as the agent has it; empty when it has no tools."""

_AGAIN = "loopdeck checks again when you say that you are done, or end your turn."
_FORM = (
    "a JSON object on a line of its own. Its key `criteria` is a list of objects, each with a `text` and, unless it "
    "is manual, a `command`; its key `worktree` is true or false. An obstacle takes `obstacle` and `reason` instead."
)
UNCHANGED = f"The goal is not reached: you have changed nothing, and the commands passed without you. {_AGAIN}"


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def study_brief(goal: Goal, tool: ToolName, note: str) -> str:
    propose = tool("propose")
    return _joined(
        "Propose how to tell that this goal is reached. Change nothing, and do not plan or do the work: "
        "another agent will, once the owner has confirmed your criteria.",
        f"Goal: {goal.text}",
        "Study this folder, and then give a few criteria that together mean done. Where you can, make a criterion a "
        "shell command on one line that fails now and exits 0 once the goal is reached. It runs at the top of a clean "
        "checkout, with no terminal, and must change no tracked file. Where no command can tell, make it manual: "
        "the owner signs that off against the worker's proof.",
        goal.place.branch
        and "Say whether the work belongs in a git worktree. It does, unless it concerns files that git ignores.",
        "If an agent should not be left alone with this goal, report the obstacle `too_risky` instead. If nobody could "
        "tell when it is reached, report `cannot_define_done`. Give your reason.",
        f"Answer by calling {propose}. Only if you cannot, end your reply with {_FORM}"
        if propose
        else f"End your reply with {_FORM}",
        note,
    )


def no_proposal(fault: str) -> str:
    how = f"Call the tool `propose` if you have it, or end your reply with {_FORM}"
    return _joined("loopdeck has no valid proposal from you.", fault, how)


def study_again(halt: Halt, words: str) -> str:
    said = f"An earlier attempt ended so ({halt.obstacle}): {halt.reason}"
    return _joined(said, "The owner has read that, and wants criteria all the same.", _advice(words))


def brief(goal: Goal, tool: ToolName, note: str) -> str:
    manual = any(not each.command for each in goal.criteria)
    where = "Work in this folder. It is the owner's own, so leave alone what the goal does not concern."
    if goal.in_worktree:
        where = (
            "Work only in this worktree, and stay on its branch. You need not commit, and must not push or merge. "
            "The commands run in a clean checkout of your files, without the ones that git ignores."
        )
    if tool("check_done"):
        how = (
            f"Call {tool('check_done')} when you think that you are done: only its DONE counts. If it says WAIT, end "
            f"your turn, and the verdict will come. {tool('get_next_action')} says where you stand. Ask the owner with "
            f"{tool('ask_owner')}, and before a risky step with {tool('request_gate')}."
        )
        proof = f"Before that, give your proof of each manual criterion with {tool('report_result')}."
    else:
        how = (
            "End your turn when you think that you are done, and loopdeck will check. If only the owner can unblock "
            "you, or before a risky step, end your turn with a `QUESTION:` line and a `RECOMMENDATION:` line."
        )
        proof = "Give your proof of each manual criterion in your last reply."
    listed = "\n".join(f"- {each.label}{'' if each.command else ' (manual)'}" for each in goal.criteria)
    criteria = f"It is reached when all of these hold. Make them true; do not weaken what they test.\n{listed}"
    return _joined(f"Goal: {goal.text}", criteria, where, how, proof if manual else "", note)


def failed(goal: Goal, reds: tuple[RedCommand, ...]) -> str:
    count = f"{len(goal.passed)} of {len(goal.commands)} commands pass"
    return _joined(f"The goal is not reached: {count}. What fails:", evidence(reds), f"Carry on. {_AGAIN}")


def go_on(halt: Halt, work: Work, words: str) -> str:
    said = f"The goal was put to the owner ({halt.obstacle}): {halt.reason} The owner wants you to go on."
    return _joined(said, _advice(words), work.prompt if halt.obstacle is not Obstacle.TOO_RISKY else "")


def conflict(goal: Goal, reason: str, words: str) -> str:
    merged = (
        f"{goal.place.target} is now merged into your worktree, with conflict markers where the two disagree. "
        f"Make both sides work together. {_AGAIN}"
    )
    return _joined(f"Your work could not be merged. {reason}", merged, _advice(words))


def not_signed(criterion: GoalCriterion, words: str) -> str:
    said = f"The owner has read your proof, and does not sign this off: {criterion.text}"
    return _joined(said, _advice(words), f"Carry on, and give new proof. {_AGAIN}")


def not_yet(words: str) -> str:
    return _joined("The owner has read your work, and will not merge it yet.", _advice(words), _AGAIN)


def _advice(words: str) -> str:
    return words and f"The owner says: {words}"
