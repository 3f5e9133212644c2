"""What agents have used, added up."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date

from loopdeck.model.frozen import frozen
from loopdeck.model.usage import UsageWindow


@frozen
class Totals:
    input_tokens: int = 0
    """Excludes cached tokens."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """None where no provider has reported any, which is not the same as free."""
    worked_s: float = 0.0
    turns: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: Totals) -> Totals:
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Totals(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            sum(costs) if costs else None,
            self.worked_s + other.worked_s,
            self.turns + other.turns,
        )


@frozen
class UsageLine:
    """What one agent has used for one task."""

    provider: str
    agent: str
    task: str
    owner: str
    """The loop or goal that ran the agent, needed because lane names such as `w1` repeat."""
    totals: Totals


@frozen
class ProviderUsage:
    provider: str
    lines: tuple[UsageLine, ...]
    """The most recently active first."""
    days: tuple[tuple[date, Totals], ...]
    """The last seven days, in local time, ending with today."""
    windows: tuple[UsageWindow, ...]

    @property
    def totals(self) -> Totals:
        return total(self.lines)


@frozen
class UsageReport:
    at: float
    since: float | None
    """None when the report covers the whole ledger."""
    providers: tuple[ProviderUsage, ...]

    @property
    def lines(self) -> list[UsageLine]:
        return [line for each in self.providers for line in each.lines]

    @property
    def windows(self) -> list[UsageWindow]:
        return [window for each in self.providers for window in each.windows]


def total(lines: Iterable[UsageLine]) -> Totals:
    return sum((line.totals for line in lines), Totals())


def by_task(lines: Iterable[UsageLine]) -> dict[str, Totals]:
    tasks: dict[str, Totals] = {}
    for line in lines:
        if line.task:
            tasks[line.task] = tasks.get(line.task, Totals()) + line.totals
    return tasks
