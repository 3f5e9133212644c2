"""Asks a form at a terminal: shows all of it with its recommendations, and changes what the owner picks."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable

import click

from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, FieldKind, Form, FormField
from loopdeck.text_file import one_line

_LABEL_WIDTH = 20


def say(text: str, first: str = "", *, err: bool = False) -> None:
    """Wrapped at a terminal, with later lines under the first. Paths and commands stay whole."""
    stream = sys.stderr if err else sys.stdout
    width = shutil.get_terminal_size().columns if stream.isatty() else 100_000
    wrapper = textwrap.TextWrapper(width, first, " " * len(first), break_long_words=False, break_on_hyphens=False)
    click.echo(wrapper.fill(one_line(text)), err=err)


def ask_form(form: Form, given: Answers, check: Callable[[Answers], object]) -> dict[str, str]:
    """Returns once the owner accepts answers that `check` does not refuse."""
    answers = form.filled(given)
    _show(form, answers)
    while True:
        reply = _prompt("\nEnter accepts, a number changes that line, q leaves").lower()
        if reply == "q":
            raise click.Abort
        if reply.isdecimal() and len(reply) < 9 and 0 < int(reply) <= len(form.fields):
            field = form.fields[int(reply) - 1]
            answers[field.key] = _ask(field, answers[field.key])
            _show(form, answers)
        elif not reply:
            try:
                check(answers)
            except Refusal as refusal:
                say(str(refusal))
            else:
                return answers


def _prompt(text: str) -> str:
    return str(click.prompt(text, default="", show_default=False)).strip()


def _show(form: Form, answers: Answers) -> None:
    click.echo(f"\nPrepare {one_line(form.title)}")
    group = ""
    for number, field in enumerate(form.fields, 1):
        if field.group != group:
            click.echo(group := field.group)
        chosen = answers[field.key].split("\n")
        lines = [line for line in chosen if line] or ["-"]
        if field.kind is FieldKind.MANY:
            lines += [f"(not chosen: {pick.value}; {pick.note})" for pick in field.picks if pick.value not in chosen]
        first = f"{number:>4}  {field.label:<{_LABEL_WIDTH}}"
        if len(field.label) >= _LABEL_WIDTH:
            say(field.label, f"{number:>4}  ")
            first = " " * (6 + _LABEL_WIDTH)
        for line in lines:
            say(line, first)
            first = " " * len(first)


def _ask(field: FormField, now: str) -> str:
    say(f"{field.label}. {field.help}")
    for number, pick in enumerate(field.picks, 1):
        recommended = "recommended" if pick.value in field.recommended.split("\n") else ""
        notes = "; ".join(filter(None, (pick.note, recommended)))
        mark = "x" if pick.value in now.split("\n") else " "
        say(f"{pick.value} ({notes})" if notes else pick.value, f"{number:>4} [{mark}] ")
    numbered = {str(number): str(pick.value) for number, pick in enumerate(field.picks, 1)}
    if field.kind is FieldKind.ONE:
        while (reply := _prompt("Which one (Enter keeps it)").lower()) not in ("", *numbered, *numbered.values()):
            click.echo(f"Give a number from 1 to {len(numbered)}.")
        return numbered.get(reply, reply or now)
    if field.kind is FieldKind.MANY:
        chosen = [line for line in now.split("\n") if line]
        while reply := _prompt("A number to switch, text to add, Enter when done"):
            value = numbered.get(reply, reply)
            chosen = [line for line in chosen if line != value] if value in chosen else [*chosen, value]
            say(value, "  on: " if value in chosen else "  off: ")
        return "\n".join(chosen)
    lines = [_prompt("New value (Enter keeps it, - clears it)")]
    while field.kind is FieldKind.LINES and lines[-1] not in ("", "-"):
        lines.append(_prompt("Another line (Enter when done)"))
    return "\n".join(line for line in lines if line not in ("", "-")) if lines[0] else now
