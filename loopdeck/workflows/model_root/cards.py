"""What a model root has in the inbox: the questions in its file, and its own standstill."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from loopdeck.model.inbox import Card
from loopdeck.model.loop import Question
from loopdeck.model.reading import Option, Role
from loopdeck.workflows.model_root.state import ModelRootState

SOURCE = "root"
STUCK = f"{SOURCE}:stuck"


def key_of(question: Question) -> str:
    """Not by its id: a question that has none is numbered by its place, which shifts."""
    return f"{SOURCE}:{hashlib.sha256(f'{question.task} {question.text}'.encode()).hexdigest()[:16]}"


def cards(root: ModelRootState, questions: Iterable[Question]) -> dict[str, Card]:
    wanted = {} if root.overnight else {key_of(each): _question(root, each) for each in questions}
    if root.stuck:
        options = (
            Option("Have it carry on", Role.YES),
            Option("Tell it something", Role.TEXT),
            Option("End it; its files stay", Role.LASTING),
        )
        wanted[STUCK] = Card("escalation", root.agent, f"The root of {root.name} has stopped", root.stuck, options)
    return {key: card for key, card in wanted.items() if key not in root.answered}


def _question(root: ModelRootState, question: Question) -> Card:
    advice = (
        [Option(f"Take the recommendation: {question.recommendation}", Role.YES)] if question.recommendation else []
    )
    title = " ".join(filter(None, (question.id, question.task)))
    options = (*advice, Option("Answer in your own words", Role.TEXT))
    return Card("question", root.agent, title, question.text, options, note="The answer is typed to the root.")
