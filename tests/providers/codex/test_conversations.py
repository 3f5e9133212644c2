import json
import os
from pathlib import Path

import pytest

from loopdeck.formats.returns import parse_question
from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.provider import Readiness
from loopdeck.model.signals import Background, Replied, SessionKnown
from loopdeck.model.usage import ContextUsage, Usage, UsageWindow
from loopdeck.providers.codex import PROVIDER
from loopdeck.providers.ports import Install, Session

RECORDED = (Path(__file__).parents[1] / "fixtures/codex/transcript.jsonl").read_text()
ID, OTHER = "01a2ac9a-cd74-7053-87f9-4d1fa2e02ee8", "01a2ac9a-cd74-7053-87f9-99999aaaaaaa"
CWD = Path("/home/dev/shop")


@pytest.fixture
def keep(home):
    def write(name, text):
        path = home / f".codex/sessions/2026/12/25/rollout-2026-12-25T09-49-16-{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


def read(kind, cursor=None, **known):
    signals, _ = PROVIDER.transcript.read(Session(CWD, os.environ, **known), cursor or {})
    return [signal for signal in signals if isinstance(signal, kind)]


def header(**about):
    return json.dumps({"type": "session_meta", "payload": {"cwd": str(CWD), **about}}) + "\n"


def test_the_title_picks_the_conversation_among_those_of_one_folder(keep):
    path = keep(ID, RECORDED)
    keep(OTHER, header())
    assert read(SessionKnown, title=f"⠦ {ID[:29]}...") == [SessionKnown(ID, str(path))]
    with path.open():
        assert read(SessionKnown, title="", pid=os.getpid()) == []


def test_a_look_at_a_subagent_does_not_change_the_conversation(keep):
    path = keep(ID, RECORDED)
    keep(OTHER, header(source={"subagent": {}}))
    assert read(SessionKnown, id=ID, transcript=str(path), title=OTHER[:29]) == []
    assert [each.id for each in PROVIDER.transcript.list_conversations(Install("codex", os.environ), CWD)] == [ID]


def test_a_turn_gives_its_tools_reply_context_and_windows(keep):
    keep(ID, RECORDED)
    calls = [entry for entry in read(ChatEntry, id=ID) if entry.tool]
    assert [entry.tool for entry in calls] == [Tool.RUN, Tool.WRITE, Tool.MCP]
    assert calls[0].text == 'touch "a b" && echo $HOME' and calls[1].diff.endswith("+a\n+b\n")
    assert read(Replied, id=ID) == [Replied("Done.")] and read(ContextUsage, id=ID)[-1] == ContextUsage(1280, 258400)
    assert {window.kind: window.remaining_pct for window in read(UsageWindow, id=ID)} == {"five_hour": 88, "weekly": 66}


def test_a_fork_has_its_parents_chat_up_to_the_fork_and_none_of_its_usage(keep):
    keep(ID, RECORDED * 2)
    keep(OTHER, header(forked_from_id=ID, history_base={"thread_id": ID, "end_byte_offset": len(RECORDED)}))
    assert read(ChatEntry, id=OTHER) * 2 == read(ChatEntry, id=ID) != []
    assert read((Usage, Replied), id=OTHER) == []


def test_a_subagent_is_background_work_unless_it_has_ended_or_died_with_an_earlier_launch(keep):
    def event(**payload):
        return json.dumps({"timestamp": "2026-12-25T10:00:00Z", "type": "event_msg", "payload": payload}) + "\n"

    keep(ID, event(item={"type": "SubAgentActivity", "kind": "started", "agent_thread_id": OTHER}))
    keep(OTHER, event(type="task_started"))
    assert read(Background, id=ID) == [Background(True)]
    assert read(Background, id=ID, started_at=2e9) == []
    keep(OTHER, event(type="task_started") + event(type="task_complete", error={"message": "400"}))
    assert read(Background, {"running": True}, id=ID) == [Background(False)]


@pytest.mark.parametrize(
    ("version", "config", "state", "fix"),
    [
        ("0.177.3", "", Readiness.SIGNIN, "codex login"),
        ("0.177.3", 'model_provider = "own"\n[model_providers.own]\nenv_key = "HOME"', Readiness.READY, ""),
        ("0.177.3", 'model_provider = "own"\n[model_providers.own]\nenv_key = "UNSET"', Readiness.SIGNIN, "UNSET"),
        ("0.177.3", "model = ", Readiness.UNSUPPORTED, "config.toml"),
        ("0.40.0", "", Readiness.UNSUPPORTED, "update"),
    ],
)
def test_detect_names_the_fix(home, version, config, state, fix):
    program = home / "codex"
    program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo codex-cli {version}\n')
    program.chmod(0o755)
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(config)
    health = PROVIDER.detect(Install(str(program), os.environ))
    assert (health.state, health.version) == (state, version) and fix in health.fix


@pytest.mark.parametrize(
    ("then", "question"),
    [
        (None, ("Which store? (Files (Recommended) / SQLite)", "Files (Recommended)")),
        ({"type": "UserMessage", "content": "SQLite"}, None),
        ({"type": "CommandExecution", "command": "touch store.db"}, None),
    ],
    ids=["dropped", "answered", "worked on"],
)
def test_a_turn_that_ends_on_a_question_beside_it_ends_in_that_question(keep, then, question):
    asked = {"questions": [{"title": "Which store?", "options": ["Files (Recommended)", "SQLite"]}]}
    call = {"type": "function_call", "name": "request_user_input_async", "arguments": json.dumps(asked)}
    start = header() + json.dumps({"type": "response_item", "payload": call}) + "\n"
    keep(ID, start)
    _, cursor = PROVIDER.transcript.read(Session(CWD, os.environ, id=ID), {})
    events = [{"type": "item_completed", "item": then}, {"type": "task_complete", "last_agent_message": "Well."}]
    keep(ID, start + "".join(json.dumps({"type": "event_msg", "payload": event}) + "\n" for event in events))
    [reply] = read(Replied, cursor, id=ID)
    assert reply.text.startswith("Well.")
    assert parse_question(reply.text) == question


def test_a_question_beside_a_turn_ends_only_that_turn(keep):
    call = {"type": "function_call", "name": "request_user_input_async", "arguments": '{"questions":[{"title":"A?"}]}'}
    ends = [("event_msg", {"type": "task_complete", "last_agent_message": text}) for text in ("Well.", "Done.")]
    records = [json.dumps({"type": kind, "payload": payload}) for kind, payload in (("response_item", call), *ends)]
    keep(ID, header() + "\n".join(records) + "\n")
    assert [reply.text for reply in read(Replied, {}, id=ID)] == ["Well.\n\nQuestion: A?", "Done."]
