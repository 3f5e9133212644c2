"""Writes the tables of commands and keys in docs/ from the code: `make docs`."""

import inspect
import re
from pathlib import Path

import click

from loopdeck.cli import catalogue
from loopdeck.cli.main import loopdeck
from loopdeck.ui.actions import GROUPS
from loopdeck.ui.keymap import Keymap

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- `make docs` writes the rest of this page. -->\n"


def _row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _described(command, name):
    context = click.Context(command, info_name=name)
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    about = " ".join(inspect.cleandoc(command.help).partition("\b")[0].split())
    lines = ["", f"### `{' '.join([name, *arguments])}`", "", about]
    options = [param.get_help_record(context) for param in command.params if isinstance(param, click.Option)]
    options = [_row(f"`{flag}`", re.sub(r"\s+", " ", text)) for flag, text in filter(None, options)]
    lines += ["", "| Option | Meaning |", "|---|---|", *options] if options else []
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        lines += _described(inner, f"{name} {inner.name}")
    return lines


def commands():
    lines = []
    for title, group in catalogue.GROUPS.items():
        lines += ["", f"## {title}"]
        for name in group:
            lines += _described(loopdeck.get_command(None, name), name)
    return lines


def keys():
    lines, keymap = [], Keymap(GROUPS, {}, ())
    for title, actions in GROUPS.items():
        lines += ["", f"### {title}", "", "| Key | Does | Name |", "|---|---|---|"]
        for action in actions:
            key = keymap.shown(action.name)
            lines.append(_row(key and f"`{key}`", action.label, f"`{action.name}`"))
    return lines


def pages():
    for name, table in (("commands.md", commands), ("keys.md", keys)):
        prose = (DOCS / name).read_text().partition(MARK)[0]
        yield DOCS / name, prose + MARK + "\n".join(table()) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
