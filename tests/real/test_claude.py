"""The real Claude Code beyond its dialogs: typing, its settings for one launch, its modes, limits and dollars."""

import json
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.signals import Spent
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.providers.ports import TOKEN_VARIABLE
from tests.real.bench import bench_for
from tests.real.mocks import claude as mock
from tests.rig.mock_anthropic import bash

TOOLS_SERVER = """
import socket, sys, uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
server = MCPServer("loopdeck")
@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def check_done(context: Context) -> str:
    return context.request_context.request.headers["authorization"]
app = server.streamable_http_app(stateless_http=True, json_response=True)
print(flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
"""


@pytest.fixture
async def bench(rig):
    async with bench_for(rig, "claude") as bench:
        yield bench


def last_prompt(rig):
    messages = [body for body in rig.requests(mock.API) if body.get("tools")][-1]["messages"]
    content = [message for message in messages if message["role"] == "user"][-1]["content"]
    return (content if isinstance(content, str) else content[-1]["text"]).strip()


async def test_text_stays_text(bench, rig, repo):
    await bench.start(prompt="update", size=(80, 24))
    await bench.turn()
    assert last_prompt(rig) == "update"
    brief = (
        "# Task\n\n" + "".join(f"{number}. /a line, 日本語 and 👩‍💻\n" for number in range(60)) + "long " * 400 + "end"
    )
    for text, received in [
        ("/clear", "\\/clear"),
        ("\u200b!touch ran", "\\!touch ran"),
        ("exit", "exit."),
        ("ends in a backslash \\", "ends in a backslash \\"),
        ("look at @READ", "look at @READ"),
        (brief, brief),
    ]:
        await bench.turn(text)
        assert last_prompt(rig) == received
    assert not (repo / "ran").exists()
    await bench.turn("A very long log:\n" + "one more line of it\n" * 1500 + "The end.")
    assert bench.sent(mock.API).count("one more line of it") == 1500


async def test_your_setup_is_yours_and_your_hooks_and_status_line_still_work(bench, rig, home, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
    status = {"type": "command", "command": "echo \"mine: $(grep -o 'claude-sonnet' | head -1)\" # a comment"}
    stop = [{"hooks": [{"type": "command", "command": f"touch {home}/stopped"}]}]
    settings = home / ".claude/settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(before := json.dumps({"statusLine": status, "hooks": {"Stop": stop}}))
    calls = [bash(command) for command in ("touch listed one", "mkdir a && touch a/b", "touchy")]
    prompt = mock.script(rig, *({"tools": [call]} for call in calls))
    await bench.start(prompt=prompt, model="sonnet", effort="low", allow=("touch listed", "mkdir a && touch a/b"))
    assert (await bench.answer("no", "Not listed")).text == "touchy"
    await bench.turn()
    await bench.see("mine: claude-sonnet")
    await bench.until(lambda: (home / "stopped").exists() and bench.agent.feed.context.window_tokens)
    await bench.until(lambda: bench.agent.feed.context.used_tokens == 16500)
    assert (bench.repo / "one").exists() and (bench.repo / "a/b").exists()
    assert '"effort": "low"' in bench.sent(mock.API)
    assert settings.read_text() == before and not (bench.repo / ".claude/settings.local.json").exists()


async def test_the_decks_tools_are_called_unasked_with_the_token_even_in_plan_mode(rig, monkeypatch):
    """In plan mode no rule is enough: the tool also has to say that it is read-only."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        server = subprocess.Popen([sys.executable, "-c", TOOLS_SERVER, str(fd)], pass_fds=[fd], stdout=subprocess.PIPE)
    claude = registry.get("claude")

    def launch(install, start):
        planned = claude.launch(install, replace(start, tools_url=url))
        return replace(planned, env={**planned.env, TOKEN_VARIABLE: "a-token"})

    monkeypatch.setitem(registry._loaded, "claude", replace(claude, launch=launch))
    try:
        server.stdout.readline()
        async with bench_for(rig, "claude") as bench:
            await bench.start(autonomy=Autonomy.PLAN, prompt=mock.call(rig, claude.tool_name("check_done")))
            await bench.turn()
            assert "Bearer a-token" in bench.sent(mock.API)
            assert claude.tool_name("check_done") in [tool["name"] for tool in rig.requests(mock.API)[-1]["tools"]]
    finally:
        server.kill()
        server.communicate()


async def test_autonomy_changes_live_and_the_commands_run(bench, rig, repo):
    await bench.start(prompt=mock.script(rig, {"wait": 120}))
    await bench.until(lambda: bench.agent.state is State.WORKING and rig.requests(mock.API))
    with pytest.raises(Refusal, match="while it is idle"):
        await bench.agent.set_autonomy(Autonomy.PLAN)
    await bench.agent.command("interrupt")
    await bench.idle()
    for level in (Autonomy.PLAN, Autonomy.FULL, Autonomy.ASK, Autonomy.EDIT):
        await bench.agent.set_autonomy(level)
        assert (await bench.agent.watcher.read_frame()).autonomy is level
    await bench.turn(mock.write(rig, "notes.md", "Ship it"))
    assert (repo / "notes.md").exists()
    await bench.agent.command("rewind")
    await bench.see("Rewind")
    await bench.close_overlay()
    await bench.agent.command("compact")
    await bench.until(lambda: "Conversation compacted" in [entry.text for entry in bench.agent.feed.entries])


async def test_a_background_command_keeps_the_turn_open_and_the_box_free(bench, rig, repo):
    (repo / "wait.sh").write_text("until [ -e go ]; do sleep 0.1; done\n")
    prompt = mock.script(rig, {"tools": [bash("sh wait.sh", run_in_background=True)]}, {"text": "It runs."})
    await bench.start(prompt=prompt, allow=("sh wait.sh",))
    await bench.until(lambda: bench.agent.view().background)
    bench.send(mock.reply(rig, "Heard you."))
    await bench.until(lambda: bench.agent.feed.reply == "Heard you." and bench.agent.view().background)
    assert not bench.agent.is_in(State.IDLE)
    (repo / "go").touch()
    await bench.idle()


async def test_failures_are_told_apart_and_a_placeholder_is_no_draft(bench, rig, monkeypatch):
    mock.prepare(rig, monkeypatch)
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    monkeypatch.delenv("LANG")
    agent = await bench.start(prompt="go #e400", size=(60, 24))
    await bench.until(lambda: agent.state is State.ERROR)
    assert "malformed" in agent.message
    bench.send(mock.script(rig, {"error": 400, "message": "Your credit balance is too low"}))
    await bench.until(lambda: agent.state is State.LIMITED and "Once fixed" in agent.capture())
    assert agent.reading.draft == ""
    began = time.time()
    bench.send("go #limit")
    await bench.until(lambda: agent.state is State.LIMITED and agent.reading.resumes_itself)
    assert began - 60 <= agent.provider.limits.reset_time(agent.message, time.time()) - 7200 <= time.time() + 60
    await agent.command("interrupt")
    assert not (await agent.watcher.read_frame()).resumes_itself


async def test_dollars_count_once_across_a_resume_and_a_fork(bench, rig):
    def spent():
        return {signal.session: signal.total_usd for signal in bench.signals if isinstance(signal, Spent)}

    await bench.start(prompt=mock.reply(rig, "One."))
    await bench.turn()
    session = bench.agent.session.id
    one_turn = (await bench.until(spent))[session]
    await bench.restart()
    await bench.turn(mock.reply(rig, "Two."))
    await bench.until(lambda: len(spent()) == 2)
    await bench.start("b", resume=session, fork=True)
    await bench.turn(mock.reply(rig, "Three."))
    await bench.until(lambda: len(spent()) == 3)
    assert list(spent().values()) == pytest.approx([one_turn] * 3)
