import asyncio
import json
import os
from pathlib import Path

import pytest

from loopdeck.formats.charter import read_charter
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.model.task import NewTask, Task
from loopdeck.workflows.prepare.scout import parse_triage
from tests.board.boards import write
from tests.harness import deck_at
from tests.sandbox.helpers import running
from tests.support import eventually

TRIAGE = [
    {"id": "task-1", "route": "senior", "why": "data model", "migration": "0007", "scope": ["db/**"]},
    {"id": "TASK-2", "migration": "0007", "choices": [{"question": "Keep the old name?", "recommendation": "yes"}]},
    {"id": "TASK-3", "needs_owner": True, "why": "needs a contract (signed"},
    {"id": "TASK-4", "choices": [{"question": "Which vendor?"}]},
]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("All fine.", "no JSON object"),
        ('{"tasks": [', "not valid JSON"),
        ('{"tasks": [{"id": "PAN-1", "route": "boss"}]}', "tasks.0.route"),
        ('{"tasks": [{"id": "PAN-1", "migration": "7; rm x"}]}', "tasks.0.migration"),
        ('{"tasks": [{"id": "PAN-2"}]}', "not asked about"),
    ],
)
def test_a_scouts_answer_is_validated(reply, cause):
    with pytest.raises(Refusal, match=cause):
        parse_triage(reply, [Task("PAN-1", "One")])


@pytest.fixture
def script(home, tmp_path, monkeypatch):
    write(home / ".config/loopdeck/config.toml", 'provider = "standin"\n')
    monkeypatch.setenv("LOOPDECK_STANDIN", str(tmp_path / "script.json"))
    return lambda scripts: write(tmp_path / "script.json", json.dumps(scripts))


async def test_the_deck_prepares_with_a_scout_that_has_to_answer_twice(repo, script):
    script({"Lane: scout": "[[say Looks fine.]]", "Answer again": f"[[say {json.dumps({'tasks': TRIAGE})} ]]"})
    async with deck_at(repo) as deck:
        assert await deck.board.read() is None
        await deck.board.create()
        for title in "abcd":
            await deck.board.add(NewTask(title, description="Do it."))
        await deck.prepare.open()
        levels = set()
        deck.subscribe(lambda: levels.update(view.spec.autonomy for view in deck.agents.views()))
        form = await deck.prepare.scout({})
        assert levels == {Autonomy.PLAN} and not deck.agents.views()
        assert [field.key for field in form.fields if ":" in field.key] == ["scout:TASK-2:1", "scout:TASK-4:1"]
        steps = []
        with pytest.raises(Refusal, match="Give the gate"):
            await deck.prepare.write({}, steps.append)
        prepared = await deck.prepare.write({"gate": "true"}, steps.append)
    charter = read_charter(Path(prepared.charter))
    assert [(row.task, row.scope, row.route, row.note) for row in charter.first_wave] == [
        ("TASK-1", "db/**", "senior", "migration 0007"),
        ("TASK-2", "", "worker", "migration 0008"),
    ]
    assert charter.exclude_ids == ("TASK-3", "TASK-4")
    assert charter.decisions == ("TASK-2: Keep the old name? Owner: yes",)
    assert "Running `true` on the base" in steps


async def test_a_scout_that_dies_and_a_cancelled_write_leave_nothing_behind(repo, script):
    script({"Lane: scout": "[[exit 3]]"})
    async with deck_at(repo) as deck:
        await deck.board.create()
        await deck.board.add(NewTask("a", description="Do it."))
        await deck.prepare.open()
        with pytest.raises(Refusal, match="stopped before it answered"):
            await deck.prepare.scout({})
        assert not deck.agents.views()
        seconds = f"600.{os.getpid()}"
        writing = asyncio.create_task(deck.prepare.write({"gate": f"exec sleep {seconds}"}, print))
        await eventually(lambda: running(seconds))
        writing.cancel()
        await eventually(lambda: not running(seconds))
    assert not (repo / "codex").exists()
