"""Formats usage and limits for the screens, the commands and the closeout, so that their figures agree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from loopdeck.model import limits
from loopdeck.model.ledger import Totals, UsageLine, by_task, total
from loopdeck.model.usage import UsageWindow

COLUMNS = ("worked", "turns", "in", "out", "cached", "cost")
_KINDS = {"five_hour": "5h", "weekly": "week"}


def count(number: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= max(size * 0.9995, 1000):
            return f"{number / size:.1f}{unit}" if number < size * 99.95 else f"{number / size:.0f}{unit}"
    return str(number)


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if usd < 0.01 else f"${usd:,.2f}"


def span(seconds: float) -> str:
    whole = max(round(seconds), 0)
    if whole < 60:
        return f"{whole}s"
    return f"{whole // 60}m" if whole < 3600 else f"{whole // 3600}h{whole // 60 % 60:02}"


def spend(totals: Totals) -> str:
    return f"{count(totals.tokens)} tokens" if totals.cost_usd is None else dollars(totals.cost_usd)


def described(totals: Totals) -> str:
    cost = [] if totals.cost_usd is None else [dollars(totals.cost_usd)]
    turns = f"{totals.turns} turn{'s' if totals.turns != 1 else ''}"
    return ", ".join([f"{totals.tokens:,} tokens", *cost, f"{span(totals.worked_s)} worked", turns])


def mixed_spend(lines: Sequence[UsageLine]) -> str:
    """The cost in dollars, plus the number of tokens that have no reported price."""
    priced = total(line for line in lines if line.totals.cost_usd is not None)
    unpriced = total(line for line in lines if line.totals.cost_usd is None)
    if priced.cost_usd is None:
        return spend(unpriced)
    return f"{spend(priced)} + {spend(unpriced)}" if unpriced.tokens else spend(priced)


def cells(totals: Totals) -> tuple[str, ...]:
    """The totals as text, one cell for each of `COLUMNS`."""
    tokens = totals.input_tokens, totals.output_tokens, totals.cache_read_tokens + totals.cache_write_tokens
    cost = "-" if totals.cost_usd is None else dollars(totals.cost_usd)
    return span(totals.worked_s), str(totals.turns), *map(count, tokens), cost


def table(lines: Sequence[UsageLine]) -> list[str]:
    return aligned(table_cells(lines), left=2)


def table_cells(lines: Sequence[UsageLine]) -> list[tuple[str, ...]]:
    """A heading row, and a row for each agent and task."""
    return [("agent", "task", *COLUMNS), *((line.agent, line.task or "-", *cells(line.totals)) for line in lines)]


def aligned(rows: Sequence[Sequence[str]], *, left: int) -> list[str]:
    """The first `left` columns are flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{'<' if place < left else '>'}{widths[place]}}" for place, cell in enumerate(row))
        for row in rows
    ]


def closeout_notes(lines: Sequence[UsageLine]) -> list[str]:
    notes = []
    for provider in sorted({line.provider for line in lines}):
        totals = total(line for line in lines if line.provider == provider)
        unpriced = " It reported no dollars." if totals.cost_usd is None else ""
        notes.append(f"Usage of {provider}: {described(totals)}.{unpriced}")
    return notes + [f"Usage for {task}: {described(totals)}." for task, totals in sorted(by_task(lines).items())]


def moment(at: float, now: float) -> str:
    """Local time, with as much of the date as it takes to be unambiguous."""
    ahead_s = abs(at - now)
    form = "%H:%M" if ahead_s < 20 * 3600 else "%a %H:%M" if ahead_s < 6 * 86400 else "%d %b %H:%M"
    return datetime.fromtimestamp(at).strftime(form)


def window_name(window: UsageWindow) -> str:
    return _KINDS[window.kind] if window.group == "default" else f"{window.group} {_KINDS[window.kind]}"


def percent(window: UsageWindow) -> str:
    # Round down, so that 14.6 does not show as 15% with a low warning, and 99.6 does not show as full.
    return f"{math.floor(window.remaining_pct)}%"


def age(window: UsageWindow, now: float) -> str:
    """How old the reading is; empty for a fresh one."""
    old_s = now - window.read_at
    if old_s < limits.OLD_S:
        return ""
    size, unit = (60, "m") if old_s < 3600 else (3600, "h") if old_s < 2 * 86400 else (86400, "d")
    return f"{int(old_s // size)}{unit} ago"


def reading(window: UsageWindow, now: float) -> str:
    if limits.is_expired(window, now):
        return "unknown: it has reset since it was read"
    resets = f", resets {moment(window.resets_at, now)}" if window.resets_at else ""
    old = age(window, now)
    return f"{percent(window)} left{resets}{old and f', read {old}'}"


def instant(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_at(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()


def window_json(window: UsageWindow) -> dict[str, Any]:
    left_pct = round(float(window.remaining_pct), 2)
    return {
        "provider": window.provider,
        "group": window.group,
        "kind": window.kind,
        "remaining_pct": int(left_pct) if left_pct.is_integer() else left_pct,
        "resets_at": instant(window.resets_at),
        "read_at": instant(window.read_at),
    }
