"""The owner's answers to start-up dialogs in a rehearsal, kept so that the night does not ask again."""

from __future__ import annotations

import hashlib
import time

from loopdeck.model.frozen import frozen
from loopdeck.model.start_up import GivenAnswer
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

KEPT_S = 24 * 3600.0
"""The owner has answered for this night, and the CLI itself may have offered the answer for one session only."""


@frozen
class RehearsedAnswer:
    answer: GivenAnswer
    at: float


ANSWER = Document("rehearsed_answer", RehearsedAnswer)


def remember(db: Database, answer: GivenAnswer) -> None:
    ANSWER.put(db, _key(answer), RehearsedAnswer(answer, time.time()))


def forget(db: Database, answer: GivenAnswer) -> None:
    ANSWER.delete(db, _key(answer))


def answers(db: Database) -> tuple[GivenAnswer, ...]:
    return tuple(each.answer for each in ANSWER.all(db).values() if 0 <= time.time() - each.at < KEPT_S)


def _key(answer: GivenAnswer) -> str:
    return hashlib.sha256(f"{answer.provider}\n{answer.question}".encode()).hexdigest()
