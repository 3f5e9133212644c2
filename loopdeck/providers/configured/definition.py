"""What the settings say of a CLI, and how its commands are filled in."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import field

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.states import Autonomy
from loopdeck.providers.ports import Install, LaunchOptions

Words = tuple[str, ...]

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_ALONE = re.compile(r"(?:--?[\w-]+=)?\{\w+\}")
_SHELL = re.compile(r"(?:a|ba|da|k|mk|z|c|tc|fi)?sh|pwsh|nu")
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*[cC][a-zA-Z]*|--command")
_JOIN_FOR_A_SHELL = ("ssh", "su", "watch", "script", "eval")


@frozen
class TurnDefinition:
    """How the CLI runs one turn without a terminal."""

    command: Words = ()
    read_only: Words = ()
    failures: Mapping[str, str] = field(default_factory=dict)
    """Patterns of the output's last lines, by the state that they mean."""
    needs: CliNeeds = field(default_factory=CliNeeds)


@frozen
class CliDefinition:
    name: str
    command: Words
    prompt_args: Words = ()
    login: Words = ()
    autonomy: Mapping[Autonomy, Words] = field(default_factory=dict)
    screen: Mapping[str, str] = field(default_factory=dict)
    """Patterns by the state that they mean, and those of the input box: `input` and `folded`."""
    title: Mapping[str, str] = field(default_factory=dict)
    turn: TurnDefinition = field(default_factory=TurnDefinition)

    def check(self) -> None:
        of_a_turn = ("model", "effort", "prompt", "prompt_file")
        self._check("command", self.command, ("model", "effort"))
        self._check("prompt_args", self.prompt_args, ("prompt",), after=self.command)
        self._check("turn.command", self.turn.command, of_a_turn)
        self._check("turn.read_only", self.turn.read_only, of_a_turn)
        if self.prompt_args and not any("{prompt}" in word for word in self.prompt_args):
            raise Refusal(f"`providers.{self.name}.prompt_args` has no {{prompt}}. Put that where the prompt goes.")
        if self.turn.read_only and not self.turn.command:
            raise Refusal(f"`providers.{self.name}.turn` has `read_only` and no `command`. Add that.")

    def _check(self, key: str, words: Words, allowed: Words, after: Words = ()) -> None:
        setting = f"`providers.{self.name}.{key}`"
        for place, word in enumerate(words):
            for name in _PLACEHOLDER.findall(word):
                if name not in allowed:
                    known = ", ".join(f"{{{each}}}" for each in allowed)
                    raise Refusal(f"{setting} has {{{name}}}, which is not filled in there. It may have: {known}.")
                before = (*after, *words[:place])
                if not before:
                    raise Refusal(f"{setting} must begin with the CLI's program, and not with {{{name}}}.")
                if not _ALONE.fullmatch(word) or (name != "prompt_file" and _goes_to_a_shell(before)):
                    raise Refusal(
                        f"{setting} has {{{name}}} where a shell could run it. Make it a word of its own, or write "
                        f"`--option={{{name}}}`. A script takes it as an argument: `sh -c 'cli \"$1\"' sh {{{name}}}`."
                    )

    def program_of(self, command: Words, install: Install) -> str:
        """The setting `program` gives the path of the CLI in each command that names it."""
        return install.program if command[0] == self.command[0] else os.path.expanduser(command[0])

    def argv(self, command: Words, install: Install, start: LaunchOptions) -> list[str]:
        """The command with its model and effort. Where there is none, the option is left out."""
        if start.model and not any("{model}" in word for word in command):
            raise Refusal(
                f"{self.name} cannot be given the model {start.model}. "
                f"Add a word such as `--model={{model}}` to the commands of `providers.{self.name}`."
            )
        argv = [self.program_of(command, install)]
        for word in command[1:]:
            found = re.search(r"(?<!\$)\{(model|effort)\}", word)
            value = getattr(start, found[1]) if found else ""
            if value.startswith("-") or _PLACEHOLDER.search(value):
                raise Refusal(
                    f"{value!r} cannot be a model or an effort: {self.name} would take it for something else."
                )
            if not found:
                argv.append(word)
            elif value:
                argv.append(word.replace(found[0], value))
            elif word == found[0] and argv[-1].startswith("-"):
                argv.pop()
        return argv


def _goes_to_a_shell(before: Sequence[str]) -> bool:
    """Whether the word after these would be a shell's script."""
    programs = [os.path.basename(word) for word in before]
    if any(program in _JOIN_FOR_A_SHELL for program in programs):
        return True
    options = itertools.takewhile(lambda word: word.startswith("-"), reversed(before))
    return any(map(_SHELL.fullmatch, programs)) and any(map(_SCRIPT_OPTION.fullmatch, options))


def as_message(text: str) -> str:
    """CLIs obey a text that begins with a sign such as `/`, `!` or `-`, so every message begins with a word."""
    return text if text[:1].isalnum() else f"Message: {text}"
