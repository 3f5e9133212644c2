"""OpenCode's ports, beyond what every provider must do."""

import gzip
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.chat import ChatEntry
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Readiness
from loopdeck.model.reading import Choice
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import Replied
from loopdeck.model.states import Autonomy, State
from loopdeck.model.usage import Usage
from loopdeck.providers import registry
from loopdeck.providers.ports import Install, LaunchOptions, Session
from loopdeck.terminal.emulator import Emulator

FIXTURES = Path(__file__).parent / "fixtures/opencode"
OPENCODE = registry.get("opencode")


def text(name):
    return (FIXTURES / f"{name}.txt").read_text()


def read_text(shown):
    return OPENCODE.screen.read(Snapshot.from_text(shown))


def recorded(name):
    emulator = Emulator(80, 24)
    emulator.feed(gzip.decompress((FIXTURES / f"{name}--80x24.raw.gz").read_bytes()))
    return emulator.snapshot()


def restyled(screen, **style):
    return replace(screen, spans=lambda row: [replace(span, **style) for span in screen.spans(row)])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


@pytest.fixture
def install(tmp_path, home):
    write(tmp_path / "opencode", "#!/bin/sh\necho 1.19.5\n")
    (tmp_path / "opencode").chmod(0o755)
    return Install(str(tmp_path / "opencode"), {"HOME": str(home)})


@pytest.fixture
def start(tmp_path):
    (tmp_path / "work/.git").mkdir(parents=True)
    return LaunchOptions("w1", tmp_path / "work", tmp_path / "agent", Autonomy.ASK, "unused")


def test_no_wrong_key_enter_is_pressed_only_on_a_button_that_is_seen_to_be_selected():
    screen = recorded("second-button")
    dialog = OPENCODE.screen.read(screen).dialog
    assert (dialog.cursor, next(OPENCODE.screen.answer(dialog, Choice((0,)))).keys) == (1, b"\x1b[D")
    colourless = OPENCODE.screen.read(restyled(screen, bg=None)).dialog
    with pytest.raises(Refusal, match="theme"):
        next(OPENCODE.screen.answer(colourless, Choice((0,))))
    assert next(OPENCODE.screen.answer(colourless, Choice((2,)))).keys == b"\x1b"


def test_no_wrong_key_a_request_is_cut_where_the_screen_may_not_show_all_of_it():
    def fits(dialog, permission, **record):
        record |= {"event": "request", "id": "per_1", "permission": permission}
        return any(OPENCODE.events.matches(dialog, request) for request in OPENCODE.events.parse(record))

    short, long = read_text(text("command")).dialog, read_text(text("long-command")).dialog
    tool = read_text(text("command").replace("# Shell command", "⚙ Call tool shop_refund")).dialog
    assert (short.cut, long.cut, tool.cut) == (False, True, True)
    assert read_text(text("sidebar")).dialog.subject == "touch tests.ok"
    assert fits(short, "bash", metadata={"command": "touch tests.ok"})
    assert not fits(short, "bash", metadata={"command": "touch tests.ok; rm -r ."})
    assert fits(long, "bash", metadata={"command": f"{long.subject}\nrm -r ."})
    assert fits(tool, "shop_refund", input={"order": 7})
    assert not fits(tool, "shop_refund") and not fits(tool, "shop_refund_all", input={})


def test_an_error_is_told_from_a_message_by_its_colour():
    screen = recorded("error-under-toast")
    assert OPENCODE.screen.read(screen).state is State.SIGNIN
    white = restyled(screen, fg=(255, 255, 255))
    typed = replace(screen, spans=lambda row: (white if 5 <= row <= 8 else screen).spans(row))
    assert OPENCODE.screen.read(typed).state is State.IDLE


@pytest.mark.parametrize(("wait", "reset_s"), [("4s", None), ("1m 5s", None), ("2h 5m", 7500), ("~1 week", 604800)])
def test_a_limit_that_it_sits_out_is_one_only_if_the_wait_is_long(wait, reset_s):
    box = text("retrying").partition("   ⬝")[0]
    reading = read_text(f"{box}   ■■⬝⬝ Usage limit reached [retrying in {wait} attempt #1]  esc interrupt\n")
    assert (reading.state, reading.resumes_itself) == ((State.LIMITED, True) if reset_s else (State.WORKING, False))
    assert OPENCODE.limits.reset_time(reading.message, 0) == reset_s


def test_it_is_not_ready_while_it_would_fall_back_on_a_free_hosted_model(install, home):
    assert OPENCODE.detect(replace(install, env={**install.env, "GITHUB_TOKEN": "x"})).state is Readiness.SIGNIN
    write(home / "work/opencode/auth.json", '{"anthropic": {"type": "api"}}')
    for more in ({"XDG_DATA_HOME": str(home / "work")}, {"OPENAI_API_KEY": "x"}):
        assert OPENCODE.detect(replace(install, env=install.env | more)).state is Readiness.READY


def test_doctor_names_the_settings_that_cost_something_and_a_launch_refuses_the_unsafe(install, start, home):
    assert not OPENCODE.costly_settings(install, start.cwd)
    write(home / ".config/opencode/opencode.jsonc", '{"permission": {"bash": "deny",}, // see https://example.com\n}')
    write(start.cwd / ".opencode/tui.json", '{"prompt": {"max_height": 2}, "keybinds": {"terminal_suspend": "f3"}}')
    write(home / ".local/state/opencode/kv.json", '{"paste_summary_enabled": false}')
    found = OPENCODE.costly_settings(replace(install, args=("--pure",)), start.cwd)
    assert [(each.setting, Path(each.source).name) for each in found] == [
        ("--pure", "args"),
        ("Disable paste summary", "kv.json"),
        ("keybinds.terminal_suspend", "tui.json"),
        ("prompt.max_height", "tui.json"),
        ("permission.bash", "opencode.jsonc"),
    ]
    for flag in ("--pure", "--auto", "--agent=build"):
        with pytest.raises(Refusal, match=flag.partition("=")[0]):
            OPENCODE.launch(install, replace(start, extra_args=(flag,)))
    assert OPENCODE.launch(install, replace(start, extra_args=("--auto",), own_mode=True)).argv[1:] == ("--auto",)


def test_a_launch_keeps_the_settings_that_the_owner_passes_in_the_same_way(install, start, home):
    write(home / "mine.json", '{"theme": "nord", "plugin": ["./own.js"]}')
    given = {"OPENCODE_CONFIG_CONTENT": '{"plugin": ["own"]}', "OPENCODE_TUI_CONFIG": str(home / "mine.json")}
    launch = OPENCODE.launch(replace(install, env=install.env | given), start)
    interface = json.loads(launch.files[Path(launch.env["OPENCODE_TUI_CONFIG"]).name])
    assert (interface["theme"], interface["plugin"][0]) == ("nord", str(home / "own.js"))
    assert json.loads(launch.env["OPENCODE_CONFIG_CONTENT"])["plugin"][0] == "own"
    with pytest.raises(Refusal, match="OPENCODE_CONFIG_CONTENT"):
        OPENCODE.launch(replace(install, env={"OPENCODE_CONFIG_CONTENT": "{oops"}), start)


def test_no_wrong_key_quoted_text_in_the_allow_list_is_no_command_of_its_own(install, start):
    allow = ("grep -E 'a|make clean|b' log", 'python -c "a; b" 2>&1 && make || echo \\;')
    files = OPENCODE.launch(install, replace(start, allow=allow)).files
    patterns = [f"{allow[0]} *", 'python -c "a; b" 2>&1', "make", "echo \\;"]
    assert json.loads(files["opencode-launch.json"])["allow"] == patterns


def test_a_sandbox_reaches_only_the_services_of_the_chosen_models(install, start, home):
    services = {
        "own": {"options": {"baseURL": "{env:GATE}/v1", "apiKey": "{env:HF_TOKEN}"}},
        "idle": {"api": "idle.io"},
    }
    write(home / ".config/opencode/opencode.json", json.dumps({"model": "own/big", "provider": services}))
    install = replace(install, env=install.env | {"GATE": "https://llm.example.com"})
    needs = OPENCODE.needs(install, replace(start, model="anthropic/some"))
    assert needs.urls == ("api.anthropic.com", "https://llm.example.com/v1") and "HF_TOKEN" in needs.credentials


def test_a_conversation_is_read_once_while_its_rows_change_and_nothing_is_made_beside_it(tmp_path):
    path = tmp_path / "data/opencode.db"
    path.parent.mkdir()
    session, position = Session(tmp_path, {}, "ses", str(path)), {}

    def after(table, *row):
        nonlocal position
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.executescript("""PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
                CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, title);
                CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
                CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);""")
            values = [json.dumps(value) if isinstance(value, dict) else value for value in row]
            db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", values)
        signals, position = OPENCODE.transcript.read(session, json.loads(json.dumps(position)))
        assert list(path.parent.iterdir()) == [path]
        kinds = {ChatEntry: lambda entry: entry.text, Usage: lambda call: call.output_tokens, Replied: lambda _: "end"}
        return [kinds[type(signal)](signal) for signal in signals if type(signal) in kinds]

    call = {"type": "tool", "tool": "bash", "state": {"status": "running", "input": {"command": "ls"}}}
    done = {"role": "assistant", "time": {"completed": 9}, "finish": "stop", "tokens": {"output": 5, "reasoning": 2}}
    assert after("session", "ses", None, "Shop") == after("message", "m1", "ses", 1, {"role": "user"}) == []
    assert after("part", "p1", "m1", {"type": "text", "text": " Hi "}) == ["Hi"]
    assert after("message", "m2", "ses", 2, {"role": "assistant"}) == after("part", "p0", "m2", "not json") == []
    assert after("part", "p2", "m2", call) == ["ls"]
    assert after("part", "p2", "m2", call | {"state": {"status": "completed", "output": "a.py"}}) == ["a.py"]
    assert after("part", "p3", "m2", {"type": "text", "text": "Hal", "time": {"start": 3}}) == []
    assert after("message", "m3", "ses", 4, {"role": "user"}) == []
    assert after("part", "p4", "m3", {"type": "text", "text": "Queued"}) == ["Queued"]
    assert after("part", "p3", "m2", {"type": "text", "text": "Half done", "time": {"end": 4}}) == ["Half done"]
    assert after("message", "m2", "ses", 2, done) == [7, "end"]
    assert after("session", "child", "ses", "Survey") == []
    assert after("message", "m4", "child", 5, done) == [7]
