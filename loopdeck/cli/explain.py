"""`loopdeck explain`."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path

import click

from loopdeck.agents import own_providers
from loopdeck.agents.recording import SUFFIX, ScreenRecording
from loopdeck.cli.client import here
from loopdeck.model.errors import Refusal
from loopdeck.model.screen import Snapshot
from loopdeck.model.text import printable
from loopdeck.providers import registry
from loopdeck.providers.ports import Provider
from loopdeck.terminal.emulator import Emulator


def _size(ctx: click.Context, param: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,2})[xX]([1-9]\d{0,2})", text)
    if not found:
        raise click.BadParameter("give columns and rows from 1 to 999, such as 120x40.")
    return int(found[1]), int(found[2])


@click.command()
@click.option("--provider", default="", metavar="P", help="Whose screens these are. A saved screen names its own.")
@click.option("--size", default="120x40", metavar="COLSxROWS", callback=_size, help="Of the terminal, for .raw files.")
@click.option("--screen-only", is_flag=True, help="Ignore what the CLI reports of itself (OSC 7501).")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each file.")
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar="FILE...")
def explain(provider: str, size: tuple[int, int], screen_only: bool, as_json: bool, files: tuple[str, ...]) -> None:
    """Show how a screen is read, and by which rule.

    A .screen.json file is a screen saved in the deck, a .raw file is PTY bytes, and any other is the screen's text.

    \b
    Examples:
      loopdeck capture login > screen.txt
      loopdeck explain --provider claude screen.txt
    """
    if not provider and not all(file.endswith(SUFFIX) for file in files):
        raise click.UsageError(f"Missing option '--provider'. Only a {SUFFIX} file names its own.")
    chosen = _provider(provider) if provider else None
    for file in files:
        snapshot, named = _load(Path(file), size)
        read = (chosen or _provider(named)).screen.read
        reading = read(replace(snapshot, status=None, children=()) if screen_only else snapshot)
        options = [option.label for option in reading.dialog.options] if reading.dialog else []
        if as_json:
            found = {"file": file, "state": reading.state, "options": options, "screen": snapshot.rows}
            click.echo(json.dumps(found | {"rule": reading.rule}))
        else:
            click.echo(printable(f"{file}: {reading.state} ({reading.rule}) {' | '.join(options)}".rstrip()))


def _provider(name: str) -> Provider:
    if name.lower() not in registry.shipped():
        own_providers.load_settings(here())
    return registry.get(name.lower())


def _load(path: Path, size: tuple[int, int]) -> tuple[Snapshot, str]:
    """The screen in the file, and the provider that the file names, if any."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    if path.name.endswith(SUFFIX):
        recording = ScreenRecording.parse(data, path)
        return recording.snapshot(), recording.provider
    if path.suffix != ".raw":
        # A capture may have colour codes, which are not part of the text.
        return Snapshot.from_text(re.sub(r"\x1b\[[0-9;:]*m", "", data.decode("utf-8-sig", "replace"))), ""
    emulator = Emulator(*size)
    emulator.feed(data)
    return emulator.snapshot(), ""
