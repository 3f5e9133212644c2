"""The form that `prepare` shows the owner, and the result of preparing."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum

from loopdeck.model.frozen import frozen

Answers = Mapping[str, str]
"""The answers by field key. Lines and picks are joined by newlines. A missing answer takes the recommendation."""


class FieldKind(StrEnum):
    TEXT = "text"
    LINES = "lines"
    ONE = "one"
    MANY = "many"


@frozen
class Pick:
    value: str
    note: str = ""


@frozen
class FormField:
    key: str
    group: str
    label: str
    recommended: str
    help: str = ""
    kind: FieldKind = FieldKind.TEXT
    picks: tuple[Pick, ...] = ()
    """The choices offered. A `ONE` field takes exactly one; a `MANY` field takes any, and the owner's own lines."""


@frozen
class Form:
    title: str
    fields: tuple[FormField, ...]
    warnings: tuple[str, ...] = ()
    recommends: bool = True
    """False when the fields are filled with the present values of something, which are no advice."""

    def filled(self, answers: Answers) -> dict[str, str]:
        return {field.key: answers.get(field.key, field.recommended).strip() for field in self.fields}


@frozen
class OfferedTask:
    """A task that the form's priorities admit."""

    id: str
    title: str
    note: str
    """What it waits for, or why it will not run."""
    will_run: bool
    is_excluded: bool


@frozen
class Prepared:
    charter: str
    """The path of the charter."""
    written: tuple[str, ...]
    """Every file that was written, the charter first."""
    summary: tuple[str, ...]
    warnings: tuple[str, ...]
