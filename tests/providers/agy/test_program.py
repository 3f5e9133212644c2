import json
import os
import uuid

import pytest

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Model, Readiness
from loopdeck.model.signals import Replied, RequestSettled, ToolRequest
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import Usage
from loopdeck.providers.agy import PROVIDER
from loopdeck.providers.ports import Install, LaunchOptions, Session
from tests.providers.agy.store import RUNNING, Store, call


def runs(home):
    return [json.loads(line) for line in (home / "agy.log").read_text().splitlines()]


def launch(install, folder, **wanted):
    return PROVIDER.launch(install, LaunchOptions("a", folder, folder, Autonomy.ASK, "new", **wanted))


@pytest.mark.parametrize("version", ["1.1.10", "1.5.13"])
def test_the_sign_in_is_detected(agy, monkeypatch, version):
    monkeypatch.setenv("AGY_VERSION", version)
    assert (PROVIDER.detect(agy).state, PROVIDER.detect(agy).version) == (Readiness.READY, version)
    monkeypatch.setenv("AGY_SIGNED_OUT", "1")
    assert PROVIDER.detect(agy).state is Readiness.SIGNIN
    assert not PROVIDER.limits.poll(agy)


def test_gemini_cli_alone_is_told_to_use_agy(tmp_path):
    (tmp_path / "gemini").touch(0o755)
    health = PROVIDER.detect(Install("agy", {"PATH": str(tmp_path)}))
    assert health.state is Readiness.MISSING
    assert "Gemini CLI is not supported; use agy" in health.fix


def test_usage_is_asked_for_in_an_empty_folder(agy, home):
    windows = [(each.kind, each.remaining_pct, each.resets_at) for each in PROVIDER.limits.poll(agy)]
    assert windows == [("weekly", 100, 1893974400), ("five_hour", 42, 1893456000)]
    assert runs(home)[-1] == {"args": ["-p", "/usage"], "files": []}


@pytest.mark.parametrize("version", ["1.1.10", "1.1.9", "nightly"])
def test_usage_is_never_asked_of_an_agy_that_would_call_the_model(agy, home, monkeypatch, version):
    monkeypatch.setenv("AGY_VERSION", version)
    PROVIDER.detect(agy)
    assert not PROVIDER.limits.poll(agy)
    assert not any("-p" in run["args"] for run in runs(home))


def test_an_effort_replaces_the_level_that_a_models_id_ends_in(agy, tmp_path):
    assert PROVIDER.models(agy)[1:] == [Model("swift-2-low", ("low", "high")), Model("other-4-6")]
    assert launch(agy, tmp_path, model="swift-2-low", effort="high").argv[1:4] == (
        "--model",
        "swift-2-high",
        "--settings",
    )
    assert launch(agy, tmp_path, model="swift-2", effort="low").argv[1:5] == ("--model", "swift-2", "--effort", "low")
    with pytest.raises(Refusal, match="xhigh"):
        launch(agy, tmp_path, effort="hard")


def test_the_owners_rules_stay_beside_the_decks(agy, home, tmp_path):
    own = {"allow": ["command(ls)"], "deny": ["command(rm)"]}
    (home / ".gemini/antigravity-cli/settings.json").write_text(json.dumps({"permissions": own}))
    files = launch(agy, tmp_path, allow=("make test",), tools_url="url").files
    rules = json.loads(files["agy-settings.json"])["permissions"]
    assert rules == {"allow": ["command(ls)", "command(make test)", "mcp(loopdeck/*)"], "deny": ["command(rm)"]}


def test_a_prompt_waits_for_the_decks_tools_once_they_are_registered(agy, home, tmp_path):
    assert launch(agy, tmp_path, prompt="Go", tools_url="url").argv[-1] == "--prompt-interactive=Go"
    (home / ".gemini/config").mkdir()
    (home / ".gemini/config/mcp_config.json").write_text('{"mcpServers": {"loopdeck": {}}}')
    assert not launch(agy, tmp_path, prompt="Go", tools_url="url").takes_prompt


class Reader:
    def __init__(self, folder, conversation):
        self.session, self.cursor = Session(folder, os.environ, conversation), {}

    def __call__(self, *kinds):
        signals, cursor = PROVIDER.transcript.read(self.session, self.cursor)
        self.cursor = json.loads(json.dumps(cursor))
        return [signal for signal in signals if isinstance(signal, kinds)]


def test_a_step_is_read_once_when_it_has_finished(home, tmp_path):
    store, news = Store(home, "one"), Reader(tmp_path, "one")
    edit = call("c1", "replace_file_content", TargetFile="a.py", TargetContent="1", ReplacementContent="2")
    store.user("Fix it", tmp_path)
    step = store.model("Look", status=RUNNING)
    assert [entry.text for entry in news(ChatEntry, Usage)] == ["Fix it"]
    store.model("Looking.", [edit], "Hm.", index=step)
    *entries, request, usage = news(ChatEntry, ToolRequest, Usage, Replied)
    assert [entry.kind for entry in entries] == ["thinking", "assistant", "tool"]
    assert (request.tool, request.text, request.diff.endswith("-1\n+2\n")) == (Tool.EDIT, "a.py", True)
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens, usage.cost_usd) == (1000, 200, 80, None)
    step = store.tool(edit, RUNNING)
    store.model("It runs on.")
    assert news(RequestSettled, Replied) == [Replied("It runs on.")]
    store.tool(edit, index=step)
    assert news(RequestSettled, Replied) == [RequestSettled("c1")]
    assert news(object) == []


def test_the_steps_after_a_rewind_are_read_and_no_others(home, tmp_path):
    store, news = Store(home, "one"), Reader(tmp_path, "one")
    for text in "abc":
        store.model(text)
    before = news(Usage)
    store.rewind(1)
    for text in "xyz":
        store.model(text)
    after = news(ChatEntry, Usage)
    assert [each.text for each in after if isinstance(each, ChatEntry)] == ["The conversation was rewound.", *"xyz"]
    assert len({each.id for each in before + after if isinstance(each, Usage)}) == 6


def test_a_subagents_work_is_followed_but_does_not_end_the_turn(home, tmp_path):
    child = str(uuid.uuid4())
    Store(home, "one").tool(call("c1", "invoke_subagent"), output=f"Started {child}.")
    news = Reader(tmp_path, "one")
    news()
    Store(home, child).model("Found it.")
    entry, usage = news(ChatEntry, Usage, Replied)
    assert (entry.text, entry.subagent, usage.output_tokens) == ("Found it.", child[:8], 80)


def test_a_damaged_database_has_nothing_new(home, tmp_path):
    store = Store(home, "one")
    store.db.execute("INSERT INTO steps VALUES (0, 15, 3, x'ffffffff2a7f'), (1, 15, 3, NULL)")
    assert Reader(tmp_path, "one")(object) == []
    store.path.write_text("not a database")
    assert Reader(tmp_path, "one")(object) == []


def test_a_conversation_is_not_guessed_between_two(home, tmp_path):
    Store(home, "one").user("Mine", tmp_path)
    assert [entry.text for entry in Reader(tmp_path, "")(ChatEntry)] == ["Mine"]
    Store(home, "two").user("Theirs", tmp_path)
    assert Reader(tmp_path, "")(object) == []
