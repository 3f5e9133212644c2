"""What is made of the owner's settings for each CLI: the keys to press, and what `doctor` says."""

import json
import os
from pathlib import Path

import pytest

from loopdeck.atomic import write_atomic
from loopdeck.model.provider import Readiness
from loopdeck.model.states import Autonomy
from loopdeck.providers import registry
from loopdeck.providers.claude import folders
from loopdeck.providers.codex import config
from loopdeck.providers.ports import Install, LaunchOptions
from tests.support import loopdeck

CLAUDE, CLAUDE_KEYS = ".claude/settings.json", ".claude/keybindings.json"
CODEX, CODEX_WORK = ".codex/config.toml", ".codex/work.config.toml"
PI, PI_KEYS = ".pi/agent/settings.json", ".pi/agent/keybindings.json"
AGY, AGY_KEYS = ".gemini/antigravity-cli/settings.json", ".gemini/antigravity-cli/keybindings.json"
MOVE_UP = "tui.keymap.list.move_up"
MANAGED, PROJECT = "etc/managed-settings.json", "project/.claude/settings.json"


def bound(context, keys):
    return {CLAUDE_KEYS: {"bindings": [{"context": context, "bindings": keys}]}}


@pytest.fixture
def set_up(home, monkeypatch):
    monkeypatch.setattr(folders, "_MANAGED", (home / "etc",))
    monkeypatch.setattr(config, "SYSTEM", home / "etc")

    def write(files, args=""):
        for name, content in files.items():
            write_atomic(home / name, content if isinstance(content, str) else json.dumps(content))
        return Install(str(home / "cli"), {"HOME": str(home)}, tuple(args.split()))

    return write


@pytest.mark.parametrize(
    ("name", "files", "args", "keys", "named"),
    [
        ("claude", {CLAUDE: {"editorMode": "vim", "env": {"NO_COLOR": "", "A": "1"}}}, "", {}, []),
        ("claude", {CLAUDE: "{broken", CLAUDE_KEYS: {"bindings": [7, {"context": "Chat"}]}}, "", {}, []),
        ("claude", bound("Chat", {"ctrl+j": "chat:submit"}), "", {}, []),
        ("claude", bound("Chat", {"Return": None, "Opt+Enter": "chat:submit"}), "", {"submit": "alt+enter"}, []),
        ("claude", bound("Chat", {"enter": None, "cmd+enter": "chat:submit"}), "", {"submit": ""}, ["chat:submit"]),
        ("claude", bound("Confirmation", {"down": "confirm:yes"}), "", {"down": ""}, ["select:next and confirm:next"]),
        ("claude", {CLAUDE: {"disableAllHooks": True}}, "--bare", {}, ["disableAllHooks", "--bare"]),
        ("claude", {CLAUDE: {"disableAllHooks": True}, PROJECT: {"disableAllHooks": False}}, "", {}, []),
        ("claude", {CLAUDE: {"disableAllHooks": True}}, "--setting-sources project", {}, []),
        ("claude", {}, '--settings {"axScreenReader":true}', {}, ["axScreenReader"]),
        ("claude", {MANAGED: {"allowedMcpServers": [{"serverName": "docs"}]}}, "", {}, ["allowedMcpServers"]),
        ("claude", {PROJECT: {"permissions": {"deny": ["mcp__*"]}}}, "", {}, ["permissions.deny"]),
        ("claude", {CLAUDE: {"env": {"CLAUDE_CODE_SIMPLE": "1"}}}, "", {}, ["env.CLAUDE_CODE_SIMPLE"]),
        ("codex", {CODEX_WORK: 'tui.keymap.global.submit = "ctrl-s"'}, "", {}, []),
        ("codex", {CODEX_WORK: "tui.keymap.chat.interrupt_turn = 'F9'"}, "-p work", {"interrupt": "f9"}, []),
        ("codex", {}, '-c tui.keymap.list.move_up=["k"]', {}, []),
        ("codex", {CODEX: "[tui.keymap.list]\nmove_up = 'k'\naccept = ['up', 'enter']"}, "", {"up": ""}, [MOVE_UP]),
        ("codex", {CODEX: "[features]\nhooks = false"}, "--yolo", {}, ["features.hooks", "--yolo"]),
        ("codex", {CODEX: "[features]\nhooks = false"}, "--enable hooks", {}, []),
        ("codex", {CODEX: 'profile = "work"'}, "", {}, ["profile"]),
        ("codex", {"etc/requirements.toml": "allow_managed_hooks_only = true"}, "", {}, ["allow_managed_hooks_only"]),
        ("pi", {PI_KEYS: {"app.interrupt": ["q", "shift+ctrl+x"]}}, "", {"interrupt": "ctrl+shift+x"}, []),
        ("pi", {PI_KEYS: {"app.suspend": "alt+z", "selectUp": []}}, "", {"up": ""}, ["app.suspend", "selectUp"]),
        ("pi", {PI: {"extensions": ["-builtin:mcp"]}}, "--no-session", {}, ["--no-session", "extensions"]),
        ("pi", {}, "-ne -e builtin:mcp", {}, []),
        ("agy", {AGY_KEYS: {"prompt.submit": ["ctrl+s"], "cli.escape": ["esc"]}}, "", {"submit": "ctrl+s"}, []),
        ("agy", {AGY: {"editorMode": "vim", "toolPermission": "strict"}}, "", {}, ["editorMode", "toolPermission"]),
    ],
)
def test_a_setting_is_followed_or_named(set_up, home, name, files, args, keys, named):
    provider, install, cwd = registry.get(name), set_up(files, args), home / "project"
    launch = provider.launch(install, LaunchOptions("a", cwd, home / "a", Autonomy.ASK, "id", extra_args=install.args))
    assert launch.keys == keys
    assert [each.setting for each in provider.costly_settings(install, cwd)] == named
    assert "disableAllHooks" not in json.dumps(dict(launch.files))


OWN_PROVIDER = '[model_providers.own]\nenv_key = "OWN_KEY"'


@pytest.mark.parametrize(
    ("files", "args", "state", "fix"),
    [
        ({CODEX_WORK: 'model_provider = "ollama"'}, "", Readiness.SIGNIN, "codex login"),
        ({CODEX_WORK: 'model_provider = "ollama"'}, "--profile=work", Readiness.READY, ""),
        ({CODEX: OWN_PROVIDER, CODEX_WORK: 'model_provider = "own"'}, "-pwork", Readiness.SIGNIN, "Set OWN_KEY"),
        ({CODEX: OWN_PROVIDER}, "-c model_provider=own", Readiness.SIGNIN, "Set OWN_KEY"),
        ({}, "--oss", Readiness.READY, ""),
        ({CODEX_WORK: "["}, "-p work", Readiness.UNSUPPORTED, "work.config.toml"),
    ],
)
def test_codexs_sign_in_follows_its_profile_and_arguments(set_up, files, args, state, fix):
    install = set_up({**files, "cli": '#!/bin/sh\necho 0.177.3\n[ "$1" = --version ]\n'}, args)
    Path(install.program).chmod(0o755)
    health = registry.get("codex").detect(install)
    assert health.state is state and fix in health.fix


def test_doctor_names_a_setting_of_the_set_up_that_has_it(repo, home, set_up):
    own = '[providers.work]\nlike = "claude"\nenv = {CLAUDE_CONFIG_DIR = "~/work"}'
    files = {"work/settings.json": {"disableAllHooks": True}, ".config/loopdeck/config.toml": own}
    set_up({**files, "bin/claude": "#!/bin/sh\necho 2.1.300\n"})
    (home / "bin/claude").chmod(0o755)
    lines = loopdeck(repo, "doctor", env=os.environ | {"PATH": str(home / "bin")}).stdout.splitlines()
    [at] = [index for index, line in enumerate(lines) if line.startswith("  warning")]
    assert lines[at - 1].startswith("work ")
    assert f"`disableAllHooks` in {home}/work/settings.json" in lines[at] and "Limits and dollars" in lines[at]
