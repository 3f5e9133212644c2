"""Pausing, resuming and ending the loop as a whole, and overnight mode."""

from __future__ import annotations

from datetime import datetime

import click

from loopdeck.cli.client import call, here
from loopdeck.model.clock import next_time
from loopdeck.model.errors import Refusal


@click.command()
def pause() -> None:
    """Start nothing new in the loop or in any goal; work that is running settles."""
    click.echo(f"Paused: {', '.join(call(here(), 'loop.pause'))}. `loopdeck resume` ends the pause.")


@click.command()
def resume() -> None:
    """Let a paused loop and paused goals go on."""
    click.echo(f"Going on: {', '.join(call(here(), 'loop.resume'))}.")


@click.command("close-out")
def close_out() -> None:
    """Admit no more tasks, finish those in flight, and write the closeout."""
    call(here(), "loop.close_out")
    click.echo("The loop closes out once the work in flight has settled.")


@click.command("emergency-stop")
def emergency_stop() -> None:
    """Halt the loop and every goal now, and keep their work. A git write in flight is finished."""
    names = ", ".join(call(here(), "loop.emergency_stop"))
    click.echo(f"Halting: {names}. All work is kept; the loop's closeout and `loopdeck goals` say where.")


@click.command()
@click.option("--until", metavar="HH:MM", help="End at this local time; without it, until --off.")
@click.option("--off", is_flag=True, help="End it now; held questions return.")
def overnight(until: str | None, off: bool) -> None:
    """Ask nothing: routine questions take their recommendation, and permissions that were not granted are denied.

    \b
    Examples:
      loopdeck overnight --until 07:30
      loopdeck overnight --off
    """
    if off and until is not None:
        raise click.UsageError("Give --until or --off, not both.")
    try:
        end = None if until is None else next_time(until, datetime.now())
    except Refusal as refusal:
        raise click.BadParameter(str(refusal), param_hint="--until") from None
    running = call(here(), "loop.overnight", on=not off, until=end.timestamp() if end else None)
    state = "off" if off else f"on until {end:%a %H:%M}" if end else "on until `loopdeck overnight --off`"
    click.echo(f"Overnight is {state}." + ("" if running or off else " No loop runs yet; it holds for the next one."))
