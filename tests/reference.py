"""Writes the tables of commands and keys in docs/ from the code: `make docs`."""

import inspect
import re
from pathlib import Path

import click

from loopdeck.cli.main import loopdeck
from loopdeck.ui.actions import GROUPS
from loopdeck.ui.keymap import Keymap

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- `make docs` writes the rest of this page. -->\n"


def _row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def commands():
    lines, root = [], click.Context(loopdeck)
    for name in loopdeck.list_commands(root):
        command = loopdeck.get_command(root, name)
        context = click.Context(command, info_name=name)
        arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
        about = " ".join(inspect.cleandoc(command.help).partition("\b")[0].split())
        lines += ["", f"### `{' '.join([name, *arguments])}`", "", about]
        options = [param.get_help_record(context) for param in command.params if isinstance(param, click.Option)]
        options = [_row(f"`{flag}`", re.sub(r"\s+", " ", text)) for flag, text in filter(None, options)]
        lines += ["", "| Option | Meaning |", "|---|---|", *options] if options else []
    return lines


def keys():
    lines, keymap = [], Keymap({}, ())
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
