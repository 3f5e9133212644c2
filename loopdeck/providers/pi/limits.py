"""Usage limits of the subscription behind pi's model, from response headers and error messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from loopdeck.model.text import squashed
from loopdeck.model.usage import UsageWindow
from loopdeck.providers.common import resets
from loopdeck.providers.common.jsonl import Record, as_number, as_text

_Kind = Literal["five_hour", "weekly"]
_CODEX_KINDS: dict[float | None, _Kind] = {300: "five_hour", 10080: "weekly"}
_ANTHROPIC_KINDS: dict[str, _Kind] = {"5h": "five_hour", "7d": "weekly"}


def windows(group: str, headers: Record, read_at: float) -> list[UsageWindow]:
    """`group` is pi's name for the model's provider: each has limits of its own."""
    numbers = {name.lower(): _number(value) for name, value in headers.items()}
    return [
        UsageWindow("pi", group or "default", kind, round(min(100.0, max(0.0, 100 - used_pct)), 2), resets_at, read_at)
        for kind, used_pct, resets_at in _readings(numbers)
    ]


def reset_time(message: str, now: float) -> float | None:
    if found := re.search(r'"resets_(at|in_seconds)":(\d{1,10})\b', squashed(message)):
        return float(found[2]) + (0 if found[1] == "at" else now)
    return resets.reset_time(message, now)


def _readings(numbers: dict[str, float | None]) -> Iterator[tuple[_Kind, float, float | None]]:
    for prefix in ("x-codex-primary", "x-codex-secondary"):
        # Some plans have only a weekly window, which is then the primary one.
        kind = _CODEX_KINDS.get(numbers.get(f"{prefix}-window-minutes"))
        if kind and (used_pct := numbers.get(f"{prefix}-used-percent")) is not None:
            yield kind, used_pct, numbers.get(f"{prefix}-reset-at")
    for span, kind in _ANTHROPIC_KINDS.items():
        if (share := numbers.get(f"anthropic-ratelimit-unified-{span}-utilization")) is not None:
            yield kind, share * 100, numbers.get(f"anthropic-ratelimit-unified-{span}-reset")


def _number(value: object) -> float | None:
    try:
        return as_number(float(as_text(value)))
    except ValueError:
        return None
