"""`loopdeck rehearse`."""

from __future__ import annotations

import json
import select
import sys
import termios
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from loopdeck.cli.client import call, here, replies
from loopdeck.cli.starting import deck_for_work
from loopdeck.model.errors import Refusal
from loopdeck.model.rehearsal import RehearsalStep, StepResult, passes, verdict
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths

OFFER_S = 8


@click.command()
@click.argument("charter", required=False, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Ask nothing, and print one JSON object.")
def rehearse(charter: Path | None, as_json: bool) -> None:
    """Try what the newest charter's loop, or CHARTER's, will need. It takes no model turn and spends no quota.

    Starts each route's CLI in a lane's worktree and sandbox, runs setup and the gate, tries the push dry, and checks
    quota and disk. On a terminal you can answer the CLIs' start-up dialogs, and the night will not ask again. It
    exits 1 if something would stop the night.

    \b
    Example:
      loopdeck rehearse && loopdeck run --overnight
    """
    paths = here()
    with deck_for_work(paths, keep=False):
        passed = follow_rehearsal(paths, str(charter.absolute()) if charter else "", as_json=as_json)
    sys.exit(0 if passed else 1)


def follow_rehearsal(paths: DeckPaths, charter: str, *, as_json: bool = False) -> bool:
    """Print it as it goes. True if nothing would stop the night."""
    ask = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    tried: list[RehearsalStep] = []
    try:
        for news in replies(paths, "rehearse", {"charter": charter, "ask": ask}, None):
            if news["is_over"]:
                break
            if news["asks"]:
                _ask(paths, news["asks"])
            elif step := news["tried"]:
                tried.append(RehearsalStep(step["name"], StepResult(step["result"]), step["detail"], step["fix"]))
                if not as_json:
                    _print(tried[-1])
            elif not as_json:
                click.secho(printable(f"  {news['doing']}…"), err=True, dim=True)
        else:
            raise Refusal(f"The deck stopped before the rehearsal had ended. Its log is {paths.log}.")
    except (KeyboardInterrupt, click.Abort):
        call(paths, "rehearse.stop")
        raise
    click.echo(json.dumps({"ok": passes(tried), "checks": [*map(asdict, tried)]}) if as_json else verdict(tried))
    return passes(tried)


def offer_rehearsal(paths: DeckPaths, charter: str) -> None:
    """Before a loop is run at a terminal. The owner may have left already, so the question does not wait for long."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return
    try:
        is_due = call(paths, "rehearse.is_due", charter=charter)
    except Refusal:
        # Running the loop says what is wrong.
        return
    if not is_due:
        return
    click.echo(f"Rehearse first, to find what would stop the night? The loop starts in {OFFER_S} s. [y/N]: ", nl=False)
    if not select.select([sys.stdin], [], [], OFFER_S)[0]:
        # Half an answer would reach the deck as keys.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        click.echo()
    elif sys.stdin.readline().strip().lower() in ("y", "yes"):
        goes_on = follow_rehearsal(paths, charter) or click.confirm("Run the loop all the same?")
        if not goes_on:
            raise Refusal("The loop was not started.")


def _print(tried: RehearsalStep) -> None:
    first, _, rest = tried.detail.partition("\n")
    below = "\n".join(filter(None, (rest, tried.fix and f"Fix: {tried.fix}")))
    click.echo(printable(f"{tried.result.glyph} {tried.name}: {first}\n{textwrap.indent(below, '    ')}".rstrip()))


def _ask(paths: DeckPaths, item: dict[str, Any]) -> None:
    card = item["card"]
    options = "\n".join(f"{number}. {each['label']}" for number, each in enumerate(card["options"], 1))
    body = "\n\n".join(filter(None, (card["text"], card["note"], options)))
    click.echo(f"\n? {card['title']}\n{textwrap.indent(body, '    ')}")
    if len(card["options"]) == 1:
        click.echo("    `loopdeck` in another terminal shows that pane. Press Enter here once you have answered.")
    while True:
        answer = click.prompt("  Your answer", default="", show_default=False)
        if all(each["id"] != item["id"] for each in call(paths, "status")["inbox"]):
            click.echo("  It has been answered elsewhere.")
            return
        try:
            call(paths, "answer", id=item["id"], option=answer)
            return
        except Refusal as refusal:
            click.echo(f"  {refusal}")
