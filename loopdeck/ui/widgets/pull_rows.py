"""What the lists and the morning's page say of a pull request."""

from __future__ import annotations

from textual.content import Content

from loopdeck.model.pulls import CiState, PullStage, PullView
from loopdeck.ui import look

_CHECKS = {
    CiState.PENDING: ("·", look.MUTED),
    CiState.PASSED: ("✓", look.GOOD),
    CiState.FAILED: ("✗", look.BAD),
    CiState.SKIPPED: ("·", look.WARN),
    CiState.CANCELLED: ("·", look.WARN),
}
_STAGES = {
    PullStage.REPAIR: ("✗", look.BAD),
    PullStage.HELD: ("‖", look.WARN),
    PullStage.CLOSED: ("‖", look.WARN),
    PullStage.WAITING: ("»", look.GOOD),
    PullStage.MERGED: ("✓", look.GOOD),
}
MAX_CHECKS = 3


def pull_look(pull: PullView) -> tuple[str, str]:
    """A glyph and its style."""
    return ("✗", look.BAD) if pull.needs_owner and pull.has_ended else _STAGES.get(pull.stage, ("»", "$text-primary"))


def check_marks(pull: PullView) -> Content:
    """Of many checks, the first few that have not passed, and a count."""
    shown, passed = list(pull.checks), sum(check.state is CiState.PASSED for check in pull.checks)
    count = ""
    if len(shown) > MAX_CHECKS:
        others = [check for check in shown if check.state is not CiState.PASSED]
        shown = sorted(others, key=lambda check: check.state is not CiState.FAILED)[:MAX_CHECKS]
        count = f"{passed}/{len(pull.checks)} passed"
    marks = [look.line(f"{_CHECKS[check.state][0]} {check.name}", _CHECKS[check.state][1]) for check in shown]
    return look.joined([*marks, look.line(count, look.MUTED)], " ")
