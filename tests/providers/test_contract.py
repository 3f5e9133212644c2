"""What every provider must do. Each brings its own screens and records in fixtures/<name>/."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from loopdeck.model.chat import ChatEntry
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.reading import Choice, Role
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import PromptTaken, ToolRequest
from loopdeck.model.states import DIALOG_STATES, Autonomy, State
from loopdeck.model.usage import Usage
from loopdeck.providers import registry
from loopdeck.providers.ports import Install, LaunchOptions, Session

FIXTURES = Path(__file__).parent / "fixtures"
SESSION = "5b1d7c1e-8f0a-4c57-9d3e-2a6f4e9b7c10"
PASTE_START = b"\x1b[200~"
JUNK = [{}, {"type": None}, {"type": "user", "message": 7}, {"type": [], "payload": [], "hook_event_name": {}}]


@pytest.fixture(params=registry.BUILT_IN)
def provider(request):
    return registry.get(request.param)


@pytest.fixture
def install(tmp_path, home):
    return Install(str(tmp_path / "no-such-program"), {"HOME": str(home), "PATH": str(tmp_path)})


@pytest.fixture
def start(tmp_path):
    for folder in ("work", "agent"):
        (tmp_path / folder).mkdir()
    return LaunchOptions("w1", tmp_path / "work", tmp_path / "agent", Autonomy.ASK, SESSION)


@cache
def screens(name, *states):
    labels = json.loads((FIXTURES / name / "labels.json").read_text())["screens"]
    found = [(label, Snapshot.from_text((FIXTURES / name / label["file"]).read_text())) for label in labels]
    found = [(label, snapshot) for label, snapshot in found if not states or label["state"] in states]
    assert found, f"{name} has no fixture of {states}"
    return found


def dialogs(provider):
    found = (provider.screen.read(snapshot).dialog for _, snapshot in screens(provider.name, *DIALOG_STATES))
    return [dialog for dialog in found if dialog and dialog.options]


def recorded(part):
    """The providers that have such records, each with what they hold."""
    files = ((name, FIXTURES / name / "signals.json") for name in registry.BUILT_IN)
    parts = ((name, json.loads(path.read_text())) for name, path in files if path.exists())
    return [pytest.param(name, expected[part], id=name) for name, expected in parts if part in expected]


def spelled(launch):
    return json.dumps([launch.argv, dict(launch.env), dict(launch.files)])


def test_it_goes_by_its_name_and_offers_only_known_commands(provider):
    assert provider.name in registry.names() and registry.get(provider.name) is provider
    assert set(provider.commands) <= {"interrupt", "compact", "rewind", "mcp"}
    assert provider.transcript.resumes or not provider.transcript.forks


def test_a_missing_program_is_not_installed_and_has_a_fix(provider, install):
    health = provider.detect(install)
    assert (health.state, bool(health.fix)) == (Readiness.MISSING, True)


def test_your_setup_is_yours_a_launch_at_any_autonomy_writes_nothing(provider, install, start, home, tmp_path):
    before = [*home.rglob("*"), *tmp_path.rglob("*")]
    launches = [provider.launch(install, replace(start, autonomy=level)) for level in Autonomy]
    assert len(set(map(spelled, launches))) == len(Autonomy)
    assert [*home.rglob("*"), *tmp_path.rglob("*")] == before
    assert all(launch.argv[0] == install.program for launch in launches)
    assert all(Path(name).name == name for launch in launches for name in launch.files)


def test_a_launch_carries_the_model_the_arguments_and_the_tools(provider, install, start):
    url = "http://127.0.0.1:4711/mcp"
    launch = provider.launch(install, replace(start, model="some-model", extra_args=("--extra",), tools_url=url))
    assert "some-model" in spelled(launch) and "--extra" in launch.argv
    assert url in spelled(launch) or provider.register


@pytest.mark.parametrize("prompt", ["--help", "/clear", "!ls"])
def test_a_launch_prompt_is_neither_an_option_nor_a_command(provider, install, start, prompt):
    launch = provider.launch(install, replace(start, prompt=prompt))
    assert any(prompt in arg for arg in launch.argv) == launch.takes_prompt
    assert prompt not in launch.argv or (prompt == "--help" and "--" in launch.argv[: launch.argv.index(prompt)])


def test_screens_read_as_labelled(provider):
    for label, snapshot in screens(provider.name):
        reading = provider.screen.read(snapshot)
        dialog = reading.dialog
        seen = {"state": reading.state, "draft": reading.draft, "background": reading.background}
        seen["options"] = [option.label for option in dialog.options] if dialog else []
        seen["roles"] = [option.role for option in dialog.options] if dialog else []
        seen["covered"] = dialog.covered if dialog else ""
        wanted = {key: value for key, value in label.items() if key in seen}
        assert {key: seen[key] for key in wanted} == wanted, label["file"]
        assert "subject" not in label or label["subject"] in dialog.subject, label["file"]
        assert reading.rule


def test_the_fixtures_cover_the_main_states(provider):
    drafts = {bool(label["draft"]) for label, _ in screens(provider.name, "idle") if "draft" in label}
    assert drafts == {True, False} and screens(provider.name, "working")
    assert any({"yes", "no"} <= set(label.get("roles", ())) for label, _ in screens(provider.name, "permission"))


@pytest.mark.parametrize("text", ["", "\n" * 30, "dev@host:~$ ", "Segmentation fault\n❯ \n> \n›", "─" * 80, "1. \n2. "])
def test_what_is_not_recognised_is_never_idle(provider, text):
    reading = provider.screen.read(Snapshot.from_text(text))
    assert (reading.state in (State.UNKNOWN, State.STARTING), reading.draft) == (True, None)


def test_no_wrong_key_a_half_drawn_dialog_is_never_an_empty_input_box(provider):
    for label, snapshot in screens(provider.name, *DIALOG_STATES):
        for end in range(len(snapshot.rows)):
            reading = provider.screen.read(replace(snapshot, rows=(*snapshot.rows[:end], "")))
            assert reading.state is not State.IDLE, f"{label['file']} down to row {end}"


def test_a_dialog_that_a_reply_quotes_is_no_dialog(provider):
    for _, dialog in screens(provider.name, "permission", "question"):
        quoted = tuple(f"  {row}"[: dialog.cols].rstrip() for row in dialog.rows)
        for label, idle in screens(provider.name, "idle"):
            reading = provider.screen.read(replace(idle, rows=quoted + idle.rows))
            assert reading.state is State.IDLE, label["file"]


def test_no_wrong_key_there_is_one_narrow_yes_and_it_does_not_last(provider):
    for dialog in dialogs(provider):
        yeses = [option.label for option in dialog.options if option.role is Role.YES]
        assert len(yeses) <= 1
        assert not any(re.search(r"always|ask again|auto mode|accept edits", label, re.I) for label in yeses)


def test_no_wrong_key_a_choice_that_cannot_be_made_presses_nothing(provider):
    for dialog in dialogs(provider):
        beyond = Choice((len(dialog.options),))
        for shown, choice in [(dialog, beyond), (dialog, Choice(())), (replace(dialog, covered="draft"), Choice((0,)))]:
            with pytest.raises(Refusal):
                next(provider.screen.answer(shown, choice))


def test_no_wrong_key_a_yes_or_no_pastes_nothing_and_waits_for_a_change(provider):
    for _, snapshot in screens(provider.name, *DIALOG_STATES):
        reading = provider.screen.read(snapshot)
        dialog = reading.dialog
        for index, option in enumerate(dialog.options if dialog and not dialog.covered else ()):
            if option.role in (Role.YES, Role.NO):
                step = next(provider.screen.answer(dialog, Choice((index,))))
                assert step.keys and PASTE_START not in step.keys
                assert not step.until(reading)
                assert not step.until(replace(reading, state=State.UNKNOWN, dialog=None))


@pytest.mark.parametrize("text", ["/clear", "!rm x", "@notes.md", "one\ntwo\nthree\nfour\nfive"])
def test_a_paste_never_sends(provider, text):
    keys = provider.screen.paste(text)
    assert b"\r" not in re.sub(rb"\x1b\[200~.*?\x1b\[201~", b"", keys, flags=re.S)
    assert text.split()[-1].encode() in keys


def test_a_draft_holds_a_text_only_whole_and_alone(provider):
    holds, text = provider.screen.holds, "fix the rounding bug"
    assert holds(text, text) and holds("fix the\nrounding bug", text)
    assert not any(holds(draft, text) for draft in ("", "fix the", f"half a line{text}", f"{text} now"))


def test_junk_is_no_event_and_no_reset_time(provider):
    assert not any(provider.events.parse(record) for record in JUNK)
    assert provider.limits.reset_time("Something went wrong at 99:99", 1_800_000_000) is None


def test_a_conversation_that_is_not_there_yet_has_nothing_to_say(provider, install, start):
    signals, cursor = provider.transcript.read(Session(start.cwd, install.env), {})
    assert (list(signals), json.loads(json.dumps(cursor))) == ([], cursor)
    assert not provider.transcript.list_conversations(install, start.cwd)


@pytest.mark.parametrize(("name", "expected"), recorded("events"))
def test_events_give_prompts_and_whole_requests(name, expected):
    lines = (FIXTURES / name / "events.jsonl").read_text().splitlines()
    signals = [signal for line in lines for signal in registry.get(name).events.parse(json.loads(line))]
    for key, kind in (("prompts", PromptTaken), ("requests", ToolRequest)):
        assert [signal.text for signal in signals if isinstance(signal, kind)] == expected.get(key, [])


@pytest.mark.parametrize(("name", "expected"), recorded("transcript"))
@pytest.mark.parametrize("piece_bytes", [311, 10**9])
def test_a_transcript_reads_the_same_however_it_arrives(name, expected, piece_bytes, install, tmp_path):
    first, *rest = (FIXTURES / name / "transcript.jsonl").read_bytes().splitlines(keepends=True)
    junk = [b"not json\n", b"[1]\n", b"\xff\n", *(json.dumps(record).encode() + b"\n" for record in JUNK)]
    data, path = b"".join([first, *junk, *rest]), tmp_path / "transcript.jsonl"
    session = Session(tmp_path, install.env, expected.get("session", ""), str(path))
    signals, cursor = [], {}
    for offset in [*range(0, len(data), piece_bytes), len(data)]:
        with path.open("ab") as file:
            file.write(data[offset : offset + piece_bytes])
        new, cursor = registry.get(name).transcript.read(session, json.loads(json.dumps(cursor)))
        signals += new
    assert not new
    assert [signal.kind for signal in signals if isinstance(signal, ChatEntry)] == expected["kinds"]
    usage = {signal.id: signal for signal in signals if isinstance(signal, Usage)}.values()
    for key in ("input_tokens", "output_tokens"):
        assert sum(getattr(call, key) for call in usage) == expected.get(key, 0)
