"""What only pi has: loopdeck's extension, and the dialogs of other extensions."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path

import pytest

from loopdeck.agents.inbox import choose
from loopdeck.model.agent import AgentSpec
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.pi import PROVIDER
from loopdeck.providers.ports import TOKEN_VARIABLE, Install, LaunchOptions
from loopdeck.store.settings import Settings
from tests.harness import card, fleet_at, turn_ended
from tests.rig.with_agents import CLIS
from tests.support import eventually

EXTENSION = Path(str(resources.files("loopdeck.providers.pi"))) / "extension"
ASKS = """
export default (pi) => pi.registerTool({
  name: "survey", label: "Survey", description: "Asks", parameters: { type: "object", properties: {} },
  async execute(_id, _input, _signal, _update, ctx) {
    const answers = [
      await ctx.ui.select("Which shelf?", Array.from({ length: 4 }, (_, n) => `Shelf ${n}`)),
      await ctx.ui.confirm("Restock?", "It costs money."),
      await ctx.ui.input("Name the branch"),
      await ctx.ui.editor("Describe it"),
    ];
    return { content: [{ type: "text", text: answers.join("|") }], details: {} };
  },
});
"""


@pytest.fixture
async def fleet(rig):
    async with fleet_at(rig.repo) as fleet:
        yield fleet


async def start(fleet, cwd, prompt="", autonomy=Autonomy.ASK, **more):
    return await fleet.start(AgentSpec(name="a", provider="pi", cwd=str(cwd), prompt=prompt, autonomy=autonomy, **more))


async def answer(fleet, option, text=""):
    item = await card(fleet, "a")
    await fleet.inbox.answer(item.id, choose(item.card, option, text))
    return item.card


def results(agent):
    return [entry.text for entry in agent.feed.entries if entry.kind == "result"]


def decide(repo, calls, allow=()):
    """The extension's verdict on each (level, tool, input), from Node alone."""
    script = f"""
        import {{ decide }} from {json.dumps((EXTENSION / "policy.ts").as_uri())};
        const [allow, cwd, calls] = JSON.parse(process.argv[1]);
        console.log(JSON.stringify(calls.map(([level, tool, input]) => decide(level, allow, cwd, tool, input))));
    """
    command = ["node", "--input-type=module", "-e", script, json.dumps([allow, str(repo), calls])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def test_no_wrong_key_an_allowed_prefix_covers_no_other_command(rig):
    covered = [
        "make test",
        "make  test V=1 'a; b' \"c | d\"",
        "make test && npm run lint; make test\nmake test",
        "make test 2>&1 | tail -20",
        "make test >/dev/null",
        f"cd {rig.repo} && make test",
        "./a.sh && ./b.sh",
        "git diff HEAD~1",
    ]
    asked = [
        *(f"make test{joint}touch x" for joint in (";", " && ", " || ", " | ", " & ", "\n", " |& ", "\r")),
        "make test $(touch x)",
        "make test `touch x`",
        'make test "$(touch x)"',
        "make test <(touch x)",
        "make test > x",
        "make test >/dev/nullx",
        "make test >&x",
        "make test # '\ntouch x\n'",
        "make test \\' ; touch x ; \\'",
        "make test 'open",
        "make test &",
        "make tests",
        "make",
        "PATH=. make test",
        "cd .. && make test",
        "cd / && make test",
        "./a.sh",
        "./a.sh && ./b.sh; touch x",
        "git diff --output=x",
        "git -c core.pager=x diff",
    ]
    calls = [("edit", "bash", {"command": command}) for command in covered + asked]
    verdicts = decide(rig.repo, calls, ["make test", "npm run lint", "./a.sh && ./b.sh", "", " ; "])
    expected = dict.fromkeys(covered, "run") | dict.fromkeys(asked, "ask")
    assert dict(zip(covered + asked, verdicts, strict=True)) == expected


def test_edit_autonomy_covers_only_the_files_of_its_folder(rig, tmp_path):
    (rig.repo / "out").symlink_to(tmp_path)
    (rig.repo / "loose").symlink_to(tmp_path / "nothing")
    inside = ["a.py", "new/deep/a.py", str(rig.repo / "a.py"), "@a.py", "..a"]
    outside = ["../a", "out/a", "loose", "~/a", "@../a", f"file://{tmp_path}/a", ".git/hooks/a", ".pi/extensions/a.ts"]
    verdicts = decide(rig.repo, [("edit", "write", {"path": path}) for path in inside + outside])
    assert verdicts == ["run"] * len(inside) + ["ask"] * len(outside)
    calls = [(level, "edit", {"path": "a.py"}) for level in ("ask", "plan", "full")]
    calls += [("plan", tool, {}) for tool in ("read", "mcp__loopdeck__check_done", "mcp__shop__pay", "powershell")]
    assert decide(rig.repo, calls) == ["ask", "refuse", "run", "run", "run", "ask", "ask"]


async def test_a_long_change_keeps_its_options_on_a_small_pane_and_comes_whole(fleet, repo):
    agent = await start(fleet, repo)
    agent.resize(40, 16)
    await agent.until(State.IDLE, timeout_s=60)
    readings = []
    agent.terminal.on_output(lambda: readings.append((agent.terminal.rows, agent.watcher.now())))
    edit = {"path": "README.md", "edits": [{"oldText": "Shop", "newText": "\n".join(map(str, range(400)))}]}
    fleet.send("a", f"[[tool edit {json.dumps(edit)} ]] [[patch b.txt hi]]")
    shown = await answer(fleet, "2")
    small = [reading.dialog for rows, reading in readings if rows == 16 and reading and reading.dialog]
    assert [option.label for option in small[0].options] == ["Yes", "Yes, and allow all edits here", "No"]
    assert "-# Shop\n+# 0\n" in shown.diff
    assert "+399" in shown.diff
    await turn_ended(fleet, "a", 1)
    assert (repo / "b.txt").exists()
    assert agent.view().autonomy is Autonomy.EDIT


async def test_no_wrong_key_equal_commands_are_asked_apart(fleet, repo):
    agent = await start(fleet, repo, "[[run echo x >> log]] [[and]] [[run echo x >> log]]")
    first = await answer(fleet, "yes")
    second = await answer(fleet, "no", "Once is enough. " * 20)
    assert first.title != second.title
    await turn_ended(fleet, "a", 1)
    assert (repo / "log").read_text() == "x\n"
    assert results(agent)[1].count("Once is enough.") == 20


async def test_autonomy_changes_live_and_outlives_a_new_session(fleet, repo):
    agent = await start(fleet, repo, "[[patch a.txt hi]] [[run touch listed]]", Autonomy.PLAN, allow=("touch listed",))
    await turn_ended(fleet, "a", 1)
    assert "plan mode" in results(agent)[0]
    assert not (repo / "a.txt").exists()
    assert (repo / "listed").exists()
    await agent.set_autonomy(Autonomy.FULL)
    fleet.send("a", "[[run touch free]]")
    await turn_ended(fleet, "a", 2)
    assert (repo / "free").exists()
    await agent.set_autonomy(Autonomy.ASK)
    before = agent.session.id
    agent.terminal.write(b"\x1b[200~/new\x1b[201~\r")
    await eventually(lambda: agent.session.id != before, agent.capture)
    fleet.send("a", "[[patch a.txt hi]]")
    assert "+hi" in (await card(fleet, "a")).card.diff


async def test_messages_stay_text(fleet, repo):
    agent = await start(fleet, repo, "@README.md")
    agent.resize(40, 14)
    texts = [
        "/quit",
        "!touch x",
        "/autonomy full",
        "ends in \\",
        "日本語 " * 60,
        "one\ntwo\nthree\nfour\nfive\nsix\nseven",
    ]
    for text in texts:
        fleet.send("a", text)
    await turn_ended(fleet, "a", len(texts) + 1)
    sent = [entry.text for entry in agent.feed.entries if entry.kind == "user"]
    assert sent == ["@README.md", *map(str.strip, texts)]
    assert not (repo / "x").exists()
    assert agent.view().autonomy is Autonomy.ASK
    assert (agent.feed.context.used_tokens, agent.feed.context.window_tokens) == (1280, 128000)
    agent.resize(80, 24)
    await eventually(lambda: "─" * 80 in agent.capture(), agent.capture)
    for command in ("rewind", "mcp"):
        await agent.command(command)
        await agent.until(State.OVERLAY, timeout_s=60)
        agent.terminal.write(b"\x1b")
        await agent.until(State.IDLE, timeout_s=60)


async def test_trust_and_the_dialogs_of_other_extensions(rig, repo, tmp_path):
    (repo / ".pi").mkdir()
    (repo / ".pi/settings.json").write_text("{}")
    (tmp_path / "asks.ts").write_text(ASKS)
    examples = CLIS / "node_modules/@earendil-works/pi-coding-agent/examples/extensions"
    args = ["-e", str(tmp_path / "asks.ts"), "-e", str(examples / "question.ts")]
    # Two that are worded alike can follow each other within a frame, and then the first is not seen to close.
    questions = [{"question": text, "options": [{"label": "Red"}, {"label": "Blue"}]} for text in ("Door?", "Roof?")]
    prompt = "[[tool survey {}]]" + "".join(f" [[tool question {json.dumps(each)} ]]" for each in questions)
    async with fleet_at(repo, Settings.model_validate({"providers": {"pi": {"args": args}}})) as fleet:
        agent = await start(fleet, repo, prompt, Autonomy.FULL)
        answers = [
            ("yes", ""),
            ("3", ""),
            ("no", ""),
            (None, "fix-cart"),
            (None, "In words"),
            ("2", ""),
            ("3", "Green"),
        ]
        kinds = [(await answer(fleet, *each)).kind for each in answers]
        assert kinds == ["trust", "question", "permission", *["question"] * 4]
        await turn_ended(fleet, "a", 1)
        survey, picked, written = results(agent)
        assert (survey, "Blue" in picked, "Green" in written) == ("Shelf 2|false|fix-cart|In words", True, True)
        assert not (rig.home / ".pi/agent/trust.json").exists()


async def test_a_conversation_of_another_folder_goes_on_as_a_fork_and_counts_once(fleet, repo, tmp_path):
    first = await start(fleet, repo, "[[say One.]]")
    await turn_ended(fleet, "a", 1)
    [past] = PROVIDER.transcript.list_conversations(Install("pi", os.environ), repo)
    spec = AgentSpec(name="b", provider="pi", cwd=str(tmp_path), prompt="[[say Two.]]")
    second = await fleet.start(spec, resume=past.id)
    await turn_ended(fleet, "b", 1)
    assert [entry.text for entry in second.feed.entries if entry.kind == "assistant"] == ["One.", "Two."]
    assert len(first.calls | second.calls) == 2


async def test_a_limit_has_its_windows_and_its_reset_time(rig, fleet, repo):
    settings = rig.home / ".pi/agent/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"retry": {"enabled": False}}))
    agent = await start(fleet, repo, "[[limit]]")
    await agent.until(State.LIMITED, timeout_s=60)
    await agent.feed.refresh()
    window = agent.feed.windows["mock", "five_hour"]
    assert window.remaining_pct == 0
    assert PROVIDER.limits.reset_time(agent.message, 0) == pytest.approx(window.resets_at, abs=60)


class Tools(BaseHTTPRequestHandler):
    """An MCP server with one tool, which answers with the caller's authorisation."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        version = request.get("params", {}).get("protocolVersion")
        result = {
            "initialize": {
                "protocolVersion": version,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "t", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": self.headers["authorization"]}]},
        }.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        self.send_response(200 if "id" in request else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode())

    def do_GET(self):
        self.send_error(405)


def test_the_decks_tools_get_the_token_and_need_no_approval(rig, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tools) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        prompt = f"[[tool {PROVIDER.tool_name('whoami')} {{}}]]"
        wanted = LaunchOptions(
            "a", rig.repo, tmp_path, Autonomy.PLAN, "new", prompt=prompt, extra_args=("-p",), tools_url=url
        )
        launch = PROVIDER.launch(Install("pi", os.environ), wanted)
        for name, text in launch.files.items():
            (tmp_path / name).write_text(text)
        env = {**os.environ, **launch.env, TOKEN_VARIABLE: "token-of-a"}
        subprocess.run(launch.argv, cwd=rig.repo, env=env, stdin=subprocess.DEVNULL, check=True, timeout=120)
        server.shutdown()
    assert rig.requests("openai")[-1]["messages"][-1]["content"] == "Bearer token-of-a"


def test_your_setup_is_yours_while_models_and_sign_in_are_detected(rig):
    install = Install("pi", {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC")})
    assert [model.id for model in PROVIDER.models(install)] == ["mock/mock-1"]
    (rig.home / ".pi/agent/models.json").unlink()
    assert PROVIDER.detect(install).state == "needs_signin"
    assert [path.name for path in (rig.home / ".pi/agent").iterdir()] == ["settings.json"]


def test_no_wrong_key_pi_does_not_start_without_its_approvals(rig, tmp_path):
    wanted = LaunchOptions("a", rig.repo, tmp_path, Autonomy.ASK, "new", prompt="[[run touch x]]", extra_args=("-p",))
    launch = PROVIDER.launch(Install("pi", os.environ), wanted)
    for name, text in {**launch.files, "pi-extension.json": "{"}.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(launch.argv, cwd=rig.repo, env=os.environ | launch.env, stdin=subprocess.DEVNULL, timeout=120)
    assert done.returncode != 0
    assert not (rig.repo / "x").exists()
