"""Commands for what is left on disk."""

from __future__ import annotations

import json
from typing import Any

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.cli.printing import report_start
from loopdeck.cli.starting import call_or_start, deck_for_work
from loopdeck.model.text import printable
from loopdeck.model.worktrees import DiskState, size


def _with_any_deck(method: str, **params: Any) -> Any:
    """A deck that had to be started for this stops again."""
    with deck_for_work(paths := here(), keep=False):
        return call(paths, method, **params)


@click.command()
@agent_name
def discard(name: str) -> None:
    """Drop an agent's unmerged work: close it, and remove its worktree and branch.

    The work is saved first, and `loopdeck restore` brings it back. NAME may also be from `loopdeck worktrees`.

    \b
    Example:
      loopdeck discard login
    """
    kept = _with_any_deck("worktrees.discard", name=name)
    click.echo(f"Discarded the work of {name}. `loopdeck restore {kept}` brings it back.")


@click.command()
@click.argument("name")
def restore(name: str) -> None:
    """Bring discarded work back, with its worktree, its agent and its conversation.

    \b
    Example:
      loopdeck restore login
    """
    report_start(call_or_start("worktrees.restore", name=name))


@click.command()
@click.option("--clear", is_flag=True, help="Remove those that are spare. Work that is not merged always stays.")
@click.option("--forget", metavar="NAME", help="Delete discarded work for good.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def worktrees(clear: bool, forget: str | None, as_json: bool) -> None:
    """List the worktrees, gate checkouts and discarded work that are on disk, with their sizes.

    \b
    Example:
      loopdeck worktrees --clear
    """
    with deck_for_work(paths := here(), keep=False):
        if forget is not None:
            call(paths, "worktrees.forget", name=forget)
        removed = call(paths, "worktrees.clear")["removed"] if clear else []
        entries = call(paths, "worktrees.list")
    if as_json:
        click.echo(json.dumps({"worktrees": entries, "removed": removed}))
        return
    if clear:
        names = ", ".join(each["name"] for each in removed)
        click.echo(printable(f"Removed {names}: {_total(removed)} freed.") if removed else "Nothing is spare.")
    width = max((len(each["name"]) for each in entries), default=0)
    for each in entries:
        click.echo(printable(f"{each['name']:{width}}  {each['state']:9}  {size(each['bytes']):>7}  {each['note']}"))
    spare = [each for each in entries if each["state"] == DiskState.SPARE]
    advice = f" `loopdeck worktrees --clear` frees {_total(spare)}." if spare else ""
    click.echo(f"{_total(entries)} in all.{advice}" if entries else "Nothing is left on disk.")


def _total(entries: list[Any]) -> str:
    return size(sum(each["bytes"] for each in entries))
