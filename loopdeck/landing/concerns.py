"""What admission keeps out of a candidate until somebody decides about it."""

from __future__ import annotations

from collections.abc import Iterable

from loopdeck.model.frozen import frozen
from loopdeck.model.text import printable

MAX_NAMED = 40
ADVICE = (
    "If one is no part of the task, delete it or undo that change. If it is, put it in a form that can land: a secret "
    "read from the environment, a relative link, plain files without their `.git`, an ignored file added with "
    "`git add --force`. Never print a secret. What has to stay as it is, leave, and say why: the owner is told."
)


@frozen
class Concern:
    path: str
    why: str
    """Completes "PATH is ...". It never holds a secret."""
    version: str = ""
    """Changes with what was found, so that the owner's word covers nothing that they were not told of."""
    needs_owner: bool = True
    """False for an ignored file that the task does not ask for: it is named and kept, and the rest lands."""
    can_land: bool = True
    """False for what no commit of this repository can hold."""
    ignored: bool = False


@frozen
class OwnersWord:
    allowed: tuple[Concern, ...] = ()
    left_out: tuple[str, ...] = ()


def for_owner(concerns: Iterable[Concern]) -> tuple[Concern, ...]:
    return tuple(concern for concern in concerns if concern.needs_owner)


def sentences(concerns: Iterable[Concern]) -> list[str]:
    return [f"{_shown(concern.path)} is {concern.why}" for concern in concerns]


def listed(concerns: Iterable[Concern]) -> str:
    return "\n".join(f"- {sentence}" for sentence in sentences(concerns))


def named(paths: Iterable[str]) -> str:
    names = [_shown(path) for path in paths]
    rest = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + rest


def _shown(path: str) -> str:
    return printable(path).replace("\n", " ")
