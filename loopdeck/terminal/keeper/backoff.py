"""When to start a dead app again, and when to give up."""

from __future__ import annotations

from loopdeck.model.frozen import frozen

STABLE_S = 30.0
FIRST_DELAY_S = 0.05
MAX_DELAY_S = 2.0
MAX_CRASHES = 8
MAX_FAILED_STARTS = 3


@frozen
class CrashCount:
    in_a_row: int = 0
    failed_starts: int = 0

    def after(self, *, ran_s: float, was_ready: bool) -> CrashCount:
        if was_ready:
            return CrashCount(1 if ran_s >= STABLE_S else self.in_a_row + 1)
        return CrashCount(self.in_a_row + 1, self.failed_starts + 1)

    @property
    def is_loop(self) -> bool:
        return self.in_a_row >= MAX_CRASHES or self.failed_starts >= MAX_FAILED_STARTS

    @property
    def delay_s(self) -> float:
        return min(FIRST_DELAY_S * 2.0 ** (self.in_a_row - 1), MAX_DELAY_S)
