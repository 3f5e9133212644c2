"""The `[providers.NAME]` sections of the settings."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from loopdeck.model.sandbox import split_host
from loopdeck.model.states import Autonomy
from loopdeck.store.settings.base import RUNS, Command, SettingsSection

DEFINING = ("like", "command")
"""The keys that make a section a provider of its own."""


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,19}", name) or name in ("none", "unknown"):
        raise ValueError("name a provider with up to 20 letters, digits, - and _, but not `none` or `unknown`")
    return name


def _variables(table: Any) -> Any:
    if not isinstance(table, dict):
        raise ValueError('write a table, such as { NAME = "value" }')
    for name, value in table.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"{name!r} cannot name a variable")
        if value is not False and (not isinstance(value, str) or "\0" in value):
            raise ValueError(f"give {name} a text in quotes, or `false` to remove it")
    return table


def _words(value: Any) -> Any:
    """A text is split as a shell would split it, but nothing is expanded, and no shell runs it."""
    if isinstance(value, str):
        if re.search(r"[|&;<>`$]", re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", value)):
            raise ValueError("no shell runs this, so it takes no pipe, `$` or the like. Use `env`, or a script")
        value = shlex.split(value)
    if not isinstance(value, list) or any("\0" in str(word) for word in value):
        raise ValueError("write a command line, or a list of its words")
    if value and re.match(r"[A-Za-z_]\w*=", str(value[0])):
        raise ValueError("put variables in `env`")
    return tuple(value)


def _pattern(pattern: str) -> str:
    try:
        if pattern and re.search(pattern, ""):
            raise ValueError("this pattern matches any text")
    except (re.error, OverflowError) as error:
        raise ValueError(f"this is no regular expression: {error}") from error
    return pattern


def _with_draft(pattern: str) -> str:
    if pattern and "draft" not in re.compile(pattern).groupindex:
        raise ValueError("mark the text in the input box as (?P<draft>...)")
    return pattern


def _address(text: str) -> str:
    split_host(text)
    return text


def _own_folder(text: str) -> str:
    path = os.path.realpath(os.path.expanduser(text))
    if text and (not text.startswith(("~/", "/")) or Path.home().resolve().is_relative_to(path)):
        raise ValueError("give the CLI's own folder, such as ~/.gemini")
    return text


ProviderName = Annotated[str, AfterValidator(_name)]
CommandLine = Annotated[Sequence[str], BeforeValidator(_words)]
Pattern = Annotated[str, StringConstraints(strip_whitespace=False), AfterValidator(_pattern)]


class FailurePatterns(SettingsSection):
    signin: Pattern = ""
    """A pattern of its output that shows a lost sign-in."""
    limited: Pattern = ""
    """The same for a usage limit."""
    error: Pattern = ""
    """The same for any other failure."""


class StatePatterns(FailurePatterns):
    permission: Pattern = ""
    question: Pattern = ""
    trust: Pattern = ""
    working: Pattern = ""
    idle: Pattern = ""


class ScreenPatterns(StatePatterns):
    input: Annotated[Pattern, AfterValidator(_with_draft)] = ""
    """The live input box. Without it, nothing is typed to the CLI."""
    folded: Pattern = ""
    """What the box shows in place of a long paste."""


class TurnSettings(FailurePatterns):
    command: CommandLine = ()
    """Runs one turn, asks nothing, and exits."""
    read_only: CommandLine = ()
    """The same for a turn that may only read, where no sandbox sees to that."""
    hosts: tuple[Annotated[str, AfterValidator(_address)], ...] = ()
    """The hosts of its model and its sign-in, which a sandbox lets it reach."""
    home: Annotated[str, AfterValidator(_own_folder)] = ""
    """Its own folder. A sandbox shows it, and keeps what is written there to itself."""
    scratch: tuple[str, ...] = ()
    """Globs of the entries of `home` that start empty in a sandbox. Other folders there are read-only."""
    credentials: tuple[str, ...] = ()
    """The variables and files that it signs in with, of those that a sandbox hides."""


class ProviderSettings(SettingsSection):
    program: Command = ""
    """The CLI's path, when it is not on PATH under its usual name."""
    args: Annotated[tuple[str, ...], RUNS] = ()
    """Added to every launch."""
    env: Annotated[dict[str, str | Literal[False]], BeforeValidator(_variables), RUNS] = Field(default_factory=dict)
    """Changes to the CLI's environment; `false` removes a variable."""
    model: str = ""
    """The model of agents that name none."""
    effort: str = ""
    """The reasoning effort of agents that name none."""
    like: Annotated[str, StringConstraints(to_lower=True), RUNS] = ""
    """Makes this a second set-up of that provider's CLI."""
    command: Annotated[CommandLine, RUNS] = ()
    """Makes this a provider for any other CLI. The settings below are only for such a one."""
    prompt_args: Annotated[CommandLine, RUNS] = ()
    """Added to `command` when there is a first prompt."""
    login: Annotated[CommandLine, RUNS] = ()
    """The arguments with which its program signs in."""
    autonomy: Annotated[dict[Autonomy, CommandLine], RUNS] = Field(default_factory=dict)
    """What to add to `command` at each level. A level with no entry counts as `full`, and `plan` is then refused."""
    screen: Annotated[ScreenPatterns, RUNS] = Field(default_factory=ScreenPatterns)
    """Patterns that tell its state from its screen, and find its input box."""
    title: Annotated[StatePatterns, RUNS] = Field(default_factory=StatePatterns)
    """Patterns that tell its state from the terminal's title."""
    turn: Annotated[TurnSettings, RUNS] = Field(default_factory=TurnSettings)

    def environment(self, owners: Mapping[str, str]) -> dict[str, str]:
        """The owner's environment with the changes of `env`."""
        own = {name: os.path.expanduser(value) for name, value in self.env.items() if value is not False}
        return {name: value for name, value in owners.items() if name not in self.env} | own

    def paths_in_env(self) -> dict[str, str]:
        """The variables that name a folder or file. They tell set-ups apart and, unlike a key, may be shown."""
        return {name: value for name, value in self.environment({}).items() if os.path.isabs(value)}

    def paths_removed(self, owners: Mapping[str, str]) -> list[str]:
        """The owner's variables that name a folder or file, and that `env` removes."""
        return [name for name, value in self.env.items() if value is False and os.path.isabs(owners.get(name, ""))]
