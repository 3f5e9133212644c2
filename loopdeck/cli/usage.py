"""`loopdeck usage`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import click

from loopdeck.agents import own_providers
from loopdeck.cli.client import NoDeck, call, here
from loopdeck.model import figures
from loopdeck.model.errors import Refusal
from loopdeck.model.ledger import Totals, UsageLine, UsageReport, by_task, total
from loopdeck.model.limits import current
from loopdeck.model.text import printable
from loopdeck.model.usage import UsageWindow
from loopdeck.providers import registry
from loopdeck.store.settings import Settings
from loopdeck.usage.ledger import read_report
from loopdeck.usage.sharing import read_shared, shared_folder

PATIENCE_S = 20
Json = dict[str, Any]


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--all", "everything", is_flag=True, help="The whole ledger, not only the last seven days.")
def usage(as_json: bool, everything: bool) -> None:
    """Show the limits, and what each provider, agent and task has used. Needs no running deck.

    \b
    Example:
      loopdeck usage --all --json
    """
    paths, settings = here(), Settings()
    # A fault in the settings must not hide what was used.
    with suppress(Refusal):
        settings = own_providers.load_settings(paths)
    try:
        windows: Sequence[UsageWindow] = [
            UsageWindow(**each) for each in call(paths, "usage.catch_up", patience_s=PATIENCE_S)
        ]
    except NoDeck:
        windows = read_shared(shared_folder(os.environ, settings))
    report = read_report(paths.database, registry.names(), windows, time.time(), everything=everything)
    click.echo(json.dumps(_json(report)) if as_json else printable("\n".join(_text(report))))


def _text(report: UsageReport) -> Iterator[str]:
    yield f"{'Last seven days' if report.since else 'All time'}: {figures.described(total(report.lines))}"
    for each in report.providers:
        yield ""
        yield f"{each.provider}: {figures.described(each.totals) if each.lines else 'not used'}"
        for window in each.windows:
            yield f"  {figures.window_name(window)}: {figures.reading(window, report.at)}"
        if not each.windows:
            yield "  limits unknown"
        if each.lines:
            yield from (f"  {row}" for row in figures.table(each.lines))


def _json(report: UsageReport) -> Json:
    return {
        "since": figures.instant(report.since),
        "totals": _totals(total(report.lines)),
        "providers": [
            {
                "provider": each.provider,
                **_totals(each.totals),
                "days": [{"date": day.isoformat(), **_totals(totals)} for day, totals in each.days],
            }
            for each in report.providers
        ],
        "agents": [_line(line) for line in report.lines],
        "tasks": [{"task": task, **_totals(totals)} for task, totals in by_task(report.lines).items()],
        "limits": [figures.window_json(window) for window in current(report.windows, report.at)],
    }


def _line(line: UsageLine) -> Json:
    who = {"agent": line.agent, "provider": line.provider, "task": line.task or None, "run": line.owner or None}
    return who | _totals(line.totals)


def _totals(totals: Totals) -> Json:
    cost_usd = None if totals.cost_usd is None else round(totals.cost_usd, 6)
    return {"tokens": totals.tokens, **asdict(totals), "cost_usd": cost_usd, "worked_s": round(totals.worked_s, 1)}
