"""What scripts, settings files and agents rely on. `REWRITE=1` adds what is new to the list, and takes nothing off."""

import json
import os
import re
from pathlib import Path
from typing import get_args

import click
from click.testing import CliRunner
from pydantic import BaseModel

from loopdeck.agents.tools.catalogue import listing
from loopdeck.atomic import write_atomic
from loopdeck.cli.main import loopdeck
from loopdeck.store.settings import Settings
from loopdeck.ui.actions import GROUPS
from tests.harness import running_deck
from tests.runner.loops import add_task, write_charter
from tests.support import wait_until
from tests.workflows.model_root.roots import close_out

RELEASED = Path(__file__).with_name("surface.txt")


def commands(command, path):
    yield path
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    for param in command.params:
        names = [f"argument {arguments.index(param) + 1}"] if param in arguments else param.opts
        yield from (f"{path} {name}" for name in names)
        yield from (f"{path} {names[-1]} = {choice}" for choice in getattr(param.type, "choices", ()))
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), f"{path} {name}")


def settings(kind, path):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield path + name
            yield from settings(field.annotation, f"{path}{name}.")
    for inner in get_args(kind):
        yield from settings(inner, path)


def key_names():
    return (f"setting keys.{action.name}" for actions in GROUPS.values() for action in actions)


def tool_arguments(schema, path):
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield path + name
        yield from (f"{path}{name} = {value}" for value in inner.get("enum", ()) if value)
        yield from tool_arguments(inner, f"{path}{name}.")


def tools():
    for tool in listing():
        yield f"tool {tool['name']}"
        yield from tool_arguments(tool["inputSchema"], f"tool {tool['name']} ")


def fields(value, path):
    for each in value if isinstance(value, list) else [value]:
        for name, inner in each.items() if isinstance(each, dict) else ():
            yield path + name
            # The keys of these are task ids, and the fields of the loop's events.
            yield from () if name in ("notes", "data") else fields(inner, f"{path}{name}.")


def printed(*args):
    result = CliRunner().invoke(loopdeck, args, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def json_fields(repo, home):
    """From a deck that has one of everything."""
    add_task(repo, 1, "[[use 5 5]] [[window weekly 50 900]] [[write f 1]] [[permit true]]")
    write_atomic(repo / "backlog/tasks/t-2 - Torn.md", "---\nid: [\n---\n")
    write_charter(repo)
    past = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(repo)) / "past.jsonl"
    write_atomic(past, json.dumps({"type": "user", "message": {"content": "Hello"}}) + "\n")
    with running_deck(repo):
        printed("run")
        printed("goal", "Tidy up", "--check", "false", "--provider", "standin")
        wait_until(lambda: '"name": "w1"' in json.dumps(json.loads(printed("status", "--json"))["agents"]))
        printed("wait", "w1", "--until", "permission", "--timeout", "60")
        wait_until(lambda: json.loads(printed("status", "--json"))["agents"][0]["changes"])
        close_out(repo)
        printed("report", "--ratify", "D1")
        simple = ("status", "doctor", "conversations", "board", "usage", "log", "report", "worktrees")
        for name, *args in [*zip(simple), ("chat", "w1"), ("explain", "--provider=pi", "README.md")]:
            yield from fields(json.loads(printed(name, *args, "--json").splitlines()[0]), f"json {name} ")


def test_nothing_that_was_released_is_gone(repo, home, monkeypatch):
    monkeypatch.chdir(repo)
    now = {*commands(loopdeck, "loopdeck"), *settings(Settings, "setting "), *key_names(), *tools()}
    now.update(json_fields(repo, home))
    released = set(RELEASED.read_text().splitlines())
    if os.environ.get("REWRITE"):
        RELEASED.write_text("".join(f"{line}\n" for line in sorted(released | now)))
    assert sorted(released - now) == []
