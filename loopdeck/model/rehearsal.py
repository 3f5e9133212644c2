"""What a rehearsal has tried, and how it went."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum

from loopdeck.model.frozen import frozen


class StepResult(StrEnum):
    OK = "ok"
    WARNING = "warning"
    """The night would go on."""
    FAILED = "failed"
    """It would stop the night."""

    @property
    def glyph(self) -> str:
        return {StepResult.OK: "✓", StepResult.WARNING: "!", StepResult.FAILED: "✗"}[self]


@frozen
class RehearsalStep:
    name: str
    """Such as `setup`, `gate` or `push`, or a route."""
    result: StepResult
    detail: str
    fix: str = ""


def passes(tried: Sequence[RehearsalStep]) -> bool:
    return all(each.result is not StepResult.FAILED for each in tried)


def verdict(tried: Sequence[RehearsalStep]) -> str:
    failed = dict.fromkeys(each.name for each in tried if each.result is StepResult.FAILED)
    return f"The night would stop at: {', '.join(failed)}." if failed else "Nothing found that would stop the night."
