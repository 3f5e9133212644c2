"""What a rehearsal has tried, and how it went."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Went(StrEnum):
    OK = "ok"
    WARNING = "warning"
    """The night would go on."""
    FAILED = "failed"
    """It would stop the night."""

    @property
    def glyph(self) -> str:
        return {Went.OK: "✓", Went.WARNING: "!", Went.FAILED: "✗"}[self]


@dataclass(frozen=True, slots=True)
class Tried:
    name: str
    """Such as `setup`, `gate` or `push`, or a route."""
    result: Went
    detail: str
    fix: str = ""


def passes(tried: Sequence[Tried]) -> bool:
    return all(each.result is not Went.FAILED for each in tried)


def verdict(tried: Sequence[Tried]) -> str:
    failed = dict.fromkeys(each.name for each in tried if each.result is Went.FAILED)
    return f"The night would stop at: {', '.join(failed)}." if failed else "Nothing found that would stop the night."
