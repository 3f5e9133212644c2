"""The choices that `prepare` puts to the owner, and what comes of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

Answers = Mapping[str, str]
"""By field key. Several lines or picks are joined by newlines. A field with no answer takes its recommendation."""


class Kind(StrEnum):
    TEXT = "text"
    LINES = "lines"
    ONE = "one"
    MANY = "many"


@dataclass(frozen=True, slots=True)
class Pick:
    value: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    group: str
    label: str
    recommended: str
    help: str = ""
    kind: Kind = Kind.TEXT
    picks: tuple[Pick, ...] = ()
    """`ONE` takes exactly one of them. `MANY` takes any of them, and lines of the owner's own."""


@dataclass(frozen=True, slots=True)
class Form:
    title: str
    fields: tuple[Field, ...]
    warnings: tuple[str, ...] = ()

    def filled(self, answers: Answers) -> dict[str, str]:
        return {field.key: answers.get(field.key, field.recommended).strip() for field in self.fields}


@dataclass(frozen=True, slots=True)
class Prepared:
    charter: str
    """Its path."""
    written: tuple[str, ...]
    """Every file that was written, the charter first."""
    summary: tuple[str, ...]
    warnings: tuple[str, ...]
