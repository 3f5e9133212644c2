"""What the loop says to lanes. It names what is wrong and shows the evidence, and never says how to fix it."""

from __future__ import annotations

from loopdeck.landing.values import RedCommand
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Park, Question
from loopdeck.model.runfiles import Verdict
from loopdeck.model.text import clip as clip
from loopdeck.model.text import gist as gist
from loopdeck.model.text import line as line

_END = "When it is fixed, end your turn, and loopdeck will check again."
_ASK = "If only the owner can unblock you, end your turn with a `QUESTION:` line and a `RECOMMENDATION:` line."

SILENT = f"You have stopped without ending your turn, and the task is not done. Carry on with it. {_ASK}"
BACKGROUND = (
    "loopdeck has waited long enough for your background work, and checks nothing while it runs. "
    "Stop it or collect its result, finish the task and end your turn."
)
INTERRUPTED = "You were interrupted. Your work is still in this worktree: carry on where you left off."
NEW_BASE = (
    "This task got a new dependency, and no longer has to wait for it. Your worktree now holds your changes on the "
    "newest base. Resolve any conflict markers, make your work fit what is there, and end your turn."
)
LIMIT_OVER = "Your provider is available again. Carry on where you left off."
DENIED = (
    "Denied: the owner is away and has not granted this. Do not try to get the same effect another way. "
    "Go on without it; if the task cannot be done without it, end your turn with a `QUESTION:` line that says so."
)
PASSED_ON = (
    "Your question has gone to the owner. End your turn now; the answer will come as a message. "
    "If you asked several at once, only the first has gone: ask the next after its answer."
)
DECIDE_ALONE = "Nobody will answer this. Use your own judgement and give your result."
NO_VERDICT = (
    "Your reply holds no complete verdict. Give it now in the form that your brief asks for: "
    "PASS or FAIL, your findings, and a judgement of each criterion if the brief asks for one."
)


def named(ticket: Ticket) -> str:
    return f"{ticket.id} ({ticket.title})"


def evidence(reds: tuple[RedCommand, ...]) -> str:
    return "\n\n".join(f"$ {red.command}\n{red.output}".rstrip() for red in reds)


def unchanged(work: Work, reds: tuple[RedCommand, ...]) -> str:
    if reds:
        left = f"The task's check still fails:\n\n{evidence(reds)}"
    elif work.ticket.criteria:
        left = "Nothing shows these criteria to be met:\n" + "\n".join(f"- {text}" for text in work.ticket.criteria)
    else:
        left = f"Still to do: {work.ticket.title}"
    return f"{work.id} is not done: you have changed nothing. {left}\n\nCarry on with the task. {_ASK}"


def failed(work: Work, what: str, reds: tuple[RedCommand, ...]) -> str:
    return (
        f"{work.id} is not done: {what} fails on your work. loopdeck ran it twice, in a clean checkout.\n\n"
        f"{evidence(reds)}\n\n{_END}"
    )


def failed_in_batch(work: Work, reds: tuple[RedCommand, ...]) -> str:
    how = "fails" if work.shares_gate else "passed by itself, but fails"
    return (
        f"{work.id} {how} together with what has landed since. "
        f"Your worktree now holds your changes on the new base.\n\n{evidence(reds)}\n\n{_END}"
    )


def conflict(work: Work, detail: str) -> str:
    return (
        f"{work.id} conflicts with what has landed since you began:\n\n{clip(detail)}\n\nYour worktree now holds your "
        f"changes on the new base, with conflict markers. Resolve them so that both sides keep working. {_END}"
    )


def refused_commit(work: Work, detail: str) -> str:
    return f"{work.id} could not be committed:\n\n{clip(detail)}\n\n{_END}"


def rejected(work: Work, verdict: Verdict) -> str:
    criteria = dict(enumerate(work.ticket.criteria, 1))
    points = [f"- criterion {number} is not met: {criteria.get(number, '')}" for number in verdict.unmet]
    points += [f"- {' '.join(filter(None, (r.grade + ':', r.where, r.text)))}" for r in verdict.findings]
    parts = (
        f"{work.id} did not pass its review.",
        clip("\n".join(points)),
        clip(verdict.text),
        f"{_END} If a finding is wrong, say why on a line that starts with `DISPUTE:`.",
    )
    return "\n\n".join(filter(None, parts))


def owner_rejected(work: Work, text: str) -> str:
    return f"The owner has read your work on {work.id} and sends it back:\n\n{text}\n\n{_END}"


def commented(work: Work) -> str:
    return "\n\n".join([f"The owner has read your work on {work.id}, and comments:", *work.comments, _END])


def edited(work: Work) -> str:
    return (
        f"The owner has edited {work.id} since you were given it. It now reads:\n\n{work.edit}\n\n"
        "Make your work meet this text, then end your turn. If it already does, say so and end your turn."
    )


def answer(question: Question, text: str) -> str:
    return f"You asked: {question.text}\n\nThe owner answers: {text}\n\nCarry on with the task."


def ruling(question: Question) -> str:
    return (
        f"You asked: {question.text}\n\nThe owner is away, so follow the recommendation: {question.recommendation}\n\n"
        "This settles the choice and grants no permission. Carry on with the task."
    )


def hand_off(work: Work) -> str:
    parts = (
        "Another agent began this task, and its work is in this worktree. Read `git status` and `git diff` first, "
        "keep what is right, and finish the task.",
        work.reply and f"Its last words:\n{clip(work.reply, 1000)}",
        work.prompt and f"The latest on this task:\n{work.prompt}",
    )
    return "\n\n".join(filter(None, parts))


def new_approach(work: Work, approach: str) -> str:
    return f"The approach so far has failed ({work.tripped_by}). Take this one instead: {approach}\n\n{work.prompt}"


def scout(work: Work) -> str:
    return (
        f"You are a scout: change nothing, and do not do the task above. Its lane is stuck: {work.tripped_by}. "
        f"This worktree holds its last attempt.\n\n{work.prompt and 'It was last told:'}\n{work.prompt}\n\n"
        "Say what should happen next. End your reply with exactly one of these, on one line:\n"
        '{"outcome": "approach", "why": "<a different approach>"}\n'
        '{"outcome": "split", "why": "<why>", "tasks": [{"title": "<title>", "description": "<what>"}, <2 to 5>]}\n'
        '{"outcome": "escalate", "why": "<why a stronger model would succeed>"}\n'
        '{"outcome": "park", "why": "<what blocks it>"}'
    )


def park_note(loop_name: str, park: Park, workspace: str) -> str:
    kept = f" Its work is kept in the worktree of lane {workspace}." if workspace else ""
    return line(f"Parked by {loop_name} ({park.reason}): {park.blocker}. Resume when {park.resume}.{kept}", 800)
