"""Writes the lists of commands, keys and settings in docs/ from the code: `make docs`."""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path

import click
from pydantic import BaseModel

from loopdeck.cli import catalogue
from loopdeck.cli.main import loopdeck
from loopdeck.store.settings import Settings
from loopdeck.store.settings.base import RUNS
from loopdeck.store.settings.providers import ProviderSettings
from loopdeck.ui.actions import GROUPS
from loopdeck.ui.keymap import Keymap

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- `make docs` writes the rest of this page. -->\n"
EXPLAINED_IN_THE_GUIDE = ("screen", "title")
"""The keys of these sections are alike, and adding-a-cli.md names them all."""


def _usage(command, name):
    arguments = [piece for piece in command.collect_usage_pieces(click.Context(command)) if piece != "[OPTIONS]"]
    if isinstance(command, click.Group):
        arguments = ["|".join(command.commands), "FILES..."]
    return " ".join([name, *arguments])


def commands():
    lines = []
    for title, group in catalogue.GROUPS.items():
        lines += ["", f"## {title}", ""]
        for name, (_, about) in group.items():
            command = loopdeck.get_command(None, name)
            flags = [f"`{max(param.opts, key=len)}`" for param in command.params if isinstance(param, click.Option)]
            lines.append(" ".join([f"- **`{_usage(command, name)}`**: {about}", *flags]))
    return lines


def keys():
    lines, keymap = [], Keymap(GROUPS, {}, ())
    for title, actions in GROUPS.items():
        lines += ["", f"## {title}", ""]
        for action in actions:
            key = keymap.shown(action.name)
            lines.append(f"- {f'**`{key}`** ' if key else ''}{action.label} (`{action.name}`)")
    return lines


def _docstrings(section):
    """Python drops the text under a field, so it is read from the source."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        for field, text in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[field.target.id] = " ".join(text.value.value.split())
    return found


def _settings_of(section, path="", runs=False):
    lines, inner, about = ["", f"## `[{path}]`" if path else "## At the top", ""], [], _docstrings(section)
    for name, field in section.model_fields.items():
        marked = runs or RUNS in field.metadata
        nested = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        if name == "providers":
            inner += _settings_of(ProviderSettings, "providers.NAME")
        elif nested and name not in EXPLAINED_IN_THE_GUIDE:
            inner += _settings_of(field.annotation, f"{path}.{name}".lstrip("."), marked)
        else:
            assert name in about, f"{section.__name__}.{name} needs a docstring, which the manual shows."
            is_empty = field.default_factory or field.default in ("", (), None)
            default = "" if is_empty else f" (`{json.dumps(field.default)}`)"
            lines.append(f"- **`{name}`**{'✱' * marked}{default}: {about[name]}")
    return lines + inner


def pages():
    for name, lines in (("commands.md", commands()), ("keys.md", keys()), ("settings.md", _settings_of(Settings))):
        prose = (DOCS / name).read_text().partition(MARK)[0]
        yield DOCS / name, prose + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
