"""`command` in the settings: any CLI in a pane, and in a lane through its command for one turn."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.agents import own_providers
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State
from loopdeck.providers import registry
from loopdeck.sandbox.availability import probe
from loopdeck.store import settings
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.host import LocalHost
from tests.harness import deck_at, fleet_at, turn_ended
from tests.reference import DOCS
from tests.runner.loops import add_task, configure, landed, run_through, write_charter
from tests.support import eventually, git

PASTE_MODE = "\x1b[?2004h"
PATTERNS = """
screen.input = '^>(?: (?P<draft>.*))?\\Z'
screen.permission = '^.*\\(y/n\\)\\Z'
title.working = '^Busy'
"""


def define(home, repo, text):
    configure(home, f"[providers.plain]\n{text}")
    return own_providers.load_settings(DeckPaths.find(repo))


def plain_cli(log):
    # The terminal itself echoes the input, and would show a paste's brackets but for this.
    script = 'stty -echoctl; exec "$@"'
    argv = [
        "sh",
        "-c",
        script,
        "sh",
        sys.executable,
        "-I",
        "-S",
        str(Path(__file__).with_name("plain_cli.py")),
        str(log),
    ]
    return f"command = {json.dumps(argv)}\n"


@pytest.mark.parametrize(
    ("output", "state", "draft"),
    [
        ("", State.STARTING, None),
        ("Something else", State.UNKNOWN, None),
        (f"{PASTE_MODE}> ", State.IDLE, ""),
        (f"{PASTE_MODE}> half", State.IDLE, "half"),
        ("> ", State.IDLE, None),
        (f"{PASTE_MODE}> sent\r\n", State.UNKNOWN, None),
        (f"{PASTE_MODE}> Sure? (y/n) ", State.PERMISSION, None),
        (f"{PASTE_MODE}\x1b]2;Busy\x07> ", State.WORKING, None),
        ("\x1b]2;⠋ Plain\x07x", State.WORKING, None),
        (f"{PASTE_MODE}\x1b]9;4;3\x07> ", State.WORKING, None),
        ("\x1b]9;4;3\x07\x1b]9;4;0\x07x", State.UNKNOWN, None),
        ("\x1b]9;4;2;50\x07x", State.ERROR, None),
        (f"{PASTE_MODE}\x1b]7501;state=working\x07> ", State.WORKING, None),
        (f"{PASTE_MODE}\x1b]7501;state=blocked:kind=auth\x07> ", State.SIGNIN, None),
        (f"{PASTE_MODE}\x1b]7501;state=blocked\x07> ", State.QUESTION, None),
        (f"{PASTE_MODE}\x1b]7501;state=done\x07x", State.IDLE, None),
    ],
)
def test_what_is_read_and_where_typing_is_safe(home, repo, output, state, draft):
    define(home, repo, f'command = "cli"\n{PATTERNS}')
    emulator = Emulator(80, 24)
    emulator.feed(output.encode())
    reading = registry.get("plain").screen.read(emulator.snapshot())
    assert (reading.state, reading.draft) == (state, draft)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('command = "cli | tee log"', r"line 2: providers\.plain\.command: no shell runs this"),
        ('command = "cli \'open"', "No closing quotation"),
        ('command = "KEY=1 cli"', "put variables in `env`"),
        ("command = 3", "write a command line"),
        ('command = "cli"\nlike = "pi"', "both `like` and `command`"),
        ('like = "pi"\nscreen.idle = "x"', "`screen`, which is only for a provider that has a `command`"),
        ('command = "cli"\n[providers.pi]\ncommand = "pi"', "pi is built in"),
        (
            'command = "cli"\nscreen.idle = "("',
            r"line 3: providers\.plain\.screen\.idle: this is no regular expression",
        ),
        ('command = "cli"\nscreen.idle = "x|"', "matches any text"),
        ('command = "cli"\nscreen.input = "^>"', "draft"),
        ('command = "cli"\nscreen.busy = "x"', "no such setting"),
        ('command = "cli {prompt}"', r"has \{prompt\}, which is not filled in there"),
        ('command = "cli"\nprompt_args = "-i"', r"has no \{prompt\}"),
        ('command = "cli"\nturn.command = "{prompt}"', "must begin with the CLI's program"),
        ('command = "cli"\nturn.command = ["sh", "-c", "cli {prompt}"]', "where a shell could run it"),
        ('command = "cli"\nturn.command = "env bash -o pipefail -lc {prompt}"', "where a shell could run it"),
        ('command = "cli"\nturn.command = "sh -c -e {prompt}"', "where a shell could run it"),
        ('command = "cli"\nturn.command = "ssh box cli {prompt}"', "where a shell could run it"),
        ('command = "sh -c"\nprompt_args = "{prompt}"', "where a shell could run it"),
        ('command = "cli"\nturn.home = "~/"', "the CLI's own folder"),
        ('command = "cli"\nturn.hosts = "a b"', "is no host"),
    ],
)
def test_a_faulty_definition_is_refused_with_its_cause(home, repo, text, error):
    with pytest.raises(Refusal, match=error):
        define(home, repo, text)


def test_a_repository_defines_and_changes_no_cli_until_that_is_accepted(home, repo):
    examples = "".join(path.read_text() for path in sorted(DOCS.glob("examples/*.toml")))
    own = define(home, repo, 'command = "cli"')
    changes = f'[providers.plain]\n{PATTERNS}turn.command = "other"\nlogin = "x"\nautonomy.ask = "--yolo"\n'
    (repo / "loopdeck.toml").write_text(f'{examples}{changes}prompt_args = "{{prompt}}"\nenv.PATH = "."\n')
    paths = DeckPaths.find(repo)
    assert own_providers.load_settings(paths).providers["plain"].model_dump() == own.of("plain").model_dump()
    assert registry.names()[len(registry.shipped()) :] == ("plain",)
    settings.accept(paths, settings.load(paths).unaccepted)
    own_providers.load_settings(paths)
    assert registry.names()[len(registry.shipped()) :] == ("plain", "aider", "gemini")
    assert "aider" not in registry.peers("claude")


async def test_a_bare_command_gets_a_worktree_and_unread_and_is_never_typed_to(home, repo, tmp_path):
    log = tmp_path / "log"
    define(home, repo, plain_cli(log))
    async with deck_at(repo) as deck:
        for options, error in (({"prompt": "Go"}, "prompt_args"), ({"autonomy": Autonomy.PLAN}, "from writing")):
            with pytest.raises(Refusal, match=error):
                await deck.agents.new("a", provider="plain", **options)
        await deck.agents.new("a", provider="plain")
        agent = deck._services.fleet.get("a")
        await eventually(lambda: "Plain CLI" in agent.capture() and agent.state is State.UNKNOWN)
        assert not agent.view().unread
        with pytest.raises(Refusal, match="types nothing"):
            deck.agents.send("a", "y")
        agent.terminal.type(b"work\r")
        await agent.until(State.WORKING, timeout_s=60)
        Path(f"{log}.enough").touch()
        await eventually(lambda: agent.view().unread and agent.state is State.UNKNOWN and agent.view().changes)
        assert (agent.view().autonomy, deck.inbox()) == (Autonomy.FULL, [])
        await eventually(lambda: agent.view().changes.files == 1)
        agent.terminal.type(b"notify\r")
        await eventually(lambda: [item.card.title for item in deck.inbox()] == ["It calls you: Look at this"])
        agent.terminal.type(b"x\r")
        await eventually(lambda: not deck.inbox())


async def test_a_message_waits_for_the_input_box_and_a_removed_provider_leaves_a_plain_pane(home, repo, tmp_path):
    log, host = tmp_path / "log", LocalHost()
    own = define(home, repo, plain_cli(log) + PATTERNS)
    try:
        async with fleet_at(repo, own, host) as fleet:
            agent = await fleet.start(AgentSpec("a", "plain", str(repo), prompt="ask"))
            agent.send("!y")
            item = await eventually(lambda: fleet.inbox.find("dialog:a"), agent.capture)
            assert (item.card.text, item.card.options, log.read_text()) == ("Delete it all? (y/n)", (), "ask\n")
            agent.terminal.type(b"n\r")
            await eventually(lambda: log.read_text() == "ask\nn\nMessage: !y\n", agent.capture)
        registry.define(())
        async with fleet_at(repo, host=host) as fleet:
            await fleet.pane("a").until(State.UNKNOWN, timeout_s=60)
            with pytest.raises(Refusal, match="no provider plain"):
                fleet.send("a", "y")
    finally:
        await host.close()


ONE_TURN = """\
import pathlib, sys, time
prompt = sys.argv[1] if sys.argv[1:] else sys.stdin.read()
new = prompt.rpartition("## The new message")[2]
if "#limit" in new:
    print("Quota used up. Try again in 2 hours.")
elif "#crash" in new:
    sys.exit("It broke.")
elif "#hang" in new:
    print("── idle ──\\n> ", flush=True)
    time.sleep(300)
else:
    pathlib.Path("half" if new == prompt else "f1").write_text(prompt)
    try:
        pathlib.Path(sys.argv[0]).with_name("outside").touch()
    except OSError:
        pass
    print("Done.")
"""


def one_turn(home, *words):
    (home / "turn.py").write_text(ONE_TURN)
    argv = json.dumps([sys.executable, "-I", "-S", str(home / "turn.py"), *words])
    return f"command = 'sh'\nturn.command = {argv}\nturn.limited = '^Quota used up'\n"


async def test_a_lane_s_prompts_reach_the_command_as_text_and_with_the_earlier_turns(home, repo):
    sandboxed = bool(probe(os.environ).tool) and sys.platform == "linux"
    define(home, repo, one_turn(home, "{prompt}"))
    text = "Mind $(touch run) `touch run`; '\" {prompt_file} \\1."
    add_task(repo, 1, text, "test -f half && test -f f1")
    write_charter(repo, provider="plain", sandbox="yes", autonomy="ask")
    with pytest.raises(Refusal, match="plain cannot ask before it acts"):
        await run_through(repo)
    if not sandboxed:
        define(home, repo, one_turn(home, "{prompt}") + "turn.read_only = 'cat'")
    write_charter(repo, provider="plain", sandbox="yes", autonomy="edit" if sandboxed else "full")
    story = await run_through(repo)
    assert landed(repo) == ["T-1"], story
    assert text in git(repo, "show", "main:half")
    assert text in git(repo, "show", "main:f1").partition("## Your reply\n\nDone.")[0]
    assert "run" not in git(repo, "ls-tree", "--name-only", "main").split()
    assert (home / "outside").exists() is not sandboxed


async def test_a_turn_s_failures_its_interrupt_and_its_resume(home, repo):
    async with fleet_at(repo, define(home, repo, one_turn(home))) as fleet:
        spec = AgentSpec("a", "plain", str(repo), Autonomy.FULL, prompt="First #hang", owner="a-loop")
        with pytest.raises(Refusal, match=r"turn\.read_only"):
            await fleet.start(replace(spec, autonomy=Autonomy.PLAN))
        with pytest.raises(Refusal, match=r"--model=\{model\}"):
            await fleet.start(replace(spec, model="large"))
        agent = await fleet.start(spec)
        await eventually(lambda: "│ ── idle ──" in agent.capture())
        assert (await agent.watcher.read_frame()).state is State.WORKING
        await agent.command("interrupt")
        agent.send("#limit")
        await eventually(lambda: agent.state is State.LIMITED and not agent.outbox.waiting, agent.capture)
        assert agent.provider.limits.reset_time(agent.message, 0) == 7200
        await fleet.halt("a", "for the test")
        agent = await fleet.resume("a")
        agent.send("Gö on.\n" * 3000)
        assert (await turn_ended(fleet, "a", agent.record.turn.number + 1)).reply == "Done."
        assert "First #hang" in (repo / "f1").read_text()
        assert (repo / "f1").read_text().count("Gö on.") == 3000
        agent.send("#crash")
        await eventually(lambda: agent.state is State.ERROR, agent.capture)
        assert agent.message == "It broke. (the command's exit code: 1)"
