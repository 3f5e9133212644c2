"""The table of commands, as the socket and the interface use it."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import loopdeck
from loopdeck.api.control import control_socket
from loopdeck.deck.table import BadArguments
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.version import PROTOCOL
from tests.harness import deck_at

PACKAGE = Path(loopdeck.__file__).parent


@pytest.fixture
async def deck(repo):
    async with deck_at(repo) as deck, control_socket(deck):
        yield deck


async def ask(deck, method, params=None, raw=None):
    reader, writer = await asyncio.open_unix_connection(deck.paths.control_socket)
    request = {"protocol": PROTOCOL, "method": method, "params": {} if params is None else params}
    writer.write((raw or json.dumps(request).encode()) + b"\n")
    reply = json.loads(await reader.readline())
    writer.close()
    return reply


def source(folder):
    return "\n".join(path.read_text() for path in (PACKAGE / folder).rglob("*.py"))


async def test_every_command_has_a_schema_for_its_arguments_and_its_result(deck):
    for name, (command, _) in deck.commands.items():
        assert list(command.arguments.model_fields) == list(command.signature.parameters), name
        assert isinstance(command.result.json_schema(mode="serialization"), dict), name


async def test_agents_may_only_read_the_status(deck):
    open_to_all = {name for name, (command, _) in deck.commands.items() if command.for_anyone}
    assert open_to_all == {"ping", "status", "usage.catch_up"}


async def test_the_command_line_calls_only_what_the_table_has(deck):
    called = set(re.findall(r'(?:call|replies)\((?:here\(\)|[\w.]+), ["\']([\w.]+)', source("cli")))
    assert {"status", "loop.pause", "events"} <= called <= set(deck.commands)


async def test_the_interface_changes_the_deck_only_through_the_table(deck):
    """Besides commands it reads what it draws, sizes the terminals that it shows, and keeps its unsent text."""
    direct = {
        "agents": {"views", "view", "find", "terminal", "free_name", "name_for", "conversation", "resize"},
        "board": {"follow"},
        "drafts": {"get", "keep", "history", "remember", "edit"},
        "comparisons": {"of", "stamp", "name_for"},
        "goals": {"views", "view"},
        "loop": {"view"},
        "merges": {"is_running", "views"},
        "providers": {"labels"},
        "pulls": {"of_agents", "of_tasks"},
        "tools": {"providers", "goal", "registrable"},
        "usage": {"windows"},
    }
    owners = {name: each for name, each in vars(deck).items() if type(each).__module__.startswith("loopdeck.deck.")}
    calls = set(re.findall(rf"(?<!self\.)\b({'|'.join(owners)})\.(\w+)\(", source("ui")))
    methods = {(owner, name): getattr(owners[owner], name, None) for owner, name in calls}
    assert hasattr(methods["loop", "pause"], "command")
    unlisted = [key for key, method in methods.items() if method and not hasattr(method, "command")]
    assert [(owner, name) for owner, name in unlisted if name not in direct.get(owner, ())] == []


@pytest.mark.parametrize(
    ("method", "params", "argument"),
    [
        ("send", {"name": "a"}, "text"),
        ("send", {"name": "a", "text": 7}, "text"),
        ("send", {"name": "a", "text": "Hi", "urgent": True}, "urgent"),
        ("new", {"name": "a", "autonomy": "total"}, "autonomy"),
        ("shell", {"name": "a", "command": "ls"}, "command"),
        ("loop.reorder", {"task": "T-1", "position": -1}, "position"),
        ("loop.overnight", {"on": True, "until": float("nan")}, "until"),
        ("review.merge_start", {"plan": {"agent": "a"}}, "plan.tree"),
        ("events", {"topics": ["weather"]}, "topics.0"),
        ("status", {"all": True}, "all"),
    ],
)
async def test_bad_arguments_are_refused_by_name(deck, method, params, argument):
    reply = await ask(deck, method, params)
    assert (reply["code"], reply["faults"][0]["argument"]) == ("bad_arguments", argument)
    assert f"`{method}` has bad arguments, so nothing was done. {argument}: " in reply["error"]
    assert deck.agents.views() == []


async def test_a_call_in_the_app_gets_the_same_check(deck):
    with pytest.raises(BadArguments, match="position"):
        await deck.loop.reorder("T-1", -1)


async def test_each_kind_of_refusal_has_its_code(deck):
    replies = [
        await ask(deck, "", raw=b"status"),
        await ask(deck, "status", ["all"]),
        await ask(deck, "", raw=b'{"protocol": 0}'),
        await ask(deck, "dance"),
        await ask(deck, "capture", {"name": "nobody"}),
        await ask(deck, "shell", {"name": "a", "command": ["caf\udce9"]}),
    ]
    codes = ["bad_request", "bad_request", "other_protocol", "unknown_command", "refused", "refused"]
    assert [reply["code"] for reply in replies] == codes


async def test_each_option_of_an_inbox_item_has_its_role(deck):
    options = tuple(Option(role.value, role) for role in (Role.YES, Role.LASTING, Role.NO, Role.TEXT, Role.CHOICE))
    deck._services.inbox.post("test:1", Card("question", "", "Which?", "", options))
    [item] = (await ask(deck, "status"))["result"]["inbox"]
    assert item["roles"] == ["yes", "lasting", "no", "text", "other"]


def test_the_client_loads_neither_pydantic_nor_the_deck():
    modules = ", ".join(f"loopdeck.cli.{name}" for name in ("main", "status", "agents", "events", "loop", "merge"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("pydantic", "loopdeck.deck", "asyncio"))] == []


def test_a_repository_without_a_forge_loads_no_code_for_one(repo):
    script = (
        "import sys, pathlib, loopdeck.deck.deck, loopdeck.cli.board, loopdeck.cli.doctor, loopdeck.cli.prepare\n"
        "loopdeck.board.sources.task_source(pathlib.Path.cwd()).exists(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], cwd=repo, capture_output=True, text=True, check=True)
    assert [
        name for name in loaded.stdout.split() if name.startswith(("loopdeck.forge", "loopdeck.board.issues"))
    ] == []
