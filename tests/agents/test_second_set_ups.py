"""`like` in the settings: a provider's CLI under a second name, with its own environment."""

import json
import os
import shlex
import sys

import pytest

from loopdeck.agents import health, own_providers, registering
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice
from loopdeck.model.states import State
from loopdeck.providers import registry
from loopdeck.store import settings
from loopdeck.store.paths import DeckPaths
from tests.harness import deck_at
from tests.runner.loops import configure
from tests.support import eventually, loopdeck


def signed_out_claude(home):
    program = home / "claude"
    program.write_text(
        '#!/bin/sh\ncase "$*" in --version) echo 2.1.358;; "auth status") echo \'{"loggedIn": false}\';;\n'
        '*) echo "$* in $CLAUDE_CONFIG_DIR with ${ANTHROPIC_API_KEY-no key}"; read line;; esac\n'
    )
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("first", registry.BUILT_IN)
def test_every_built_in_can_have_a_second_set_up(home, repo, first):
    configure(
        home,
        f'[providers.{first}]\nprogram = "/opt/cli"\nenv.ONLY_FIRST = "1"\n'
        f'[providers.My-Work]\nlike = "{first}"\nenv = {{ Mixed_Case = "~/work", GONE = false }}\n',
    )
    own = own_providers.load_settings(DeckPaths.find(repo))
    install = health.install(own, {"GONE": "x", "KEPT": "y"}, registry.get("my-work"))
    assert (install.program, install.env) == ("/opt/cli", {"KEPT": "y", "Mixed_Case": f"{home}/work"})
    assert "my-work" in registry.peers(first)


async def test_doctor_the_sign_in_pane_and_register_use_the_set_up_s_folder(home, repo, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "personal")
    program = signed_out_claude(home)
    configure(
        home,
        f'[providers.work]\nlike = "claude"\nprogram = "{program}"\n'
        'env = { CLAUDE_CONFIG_DIR = "~/at work", ANTHROPIC_API_KEY = false, TOKEN = "a secret" }\n',
    )
    found = json.loads(loopdeck(repo, "doctor", "--json").stdout)["providers"][-1]
    assert (found["name"], found["state"]) == ("work", "needs_signin")
    assert f"`CLAUDE_CONFIG_DIR={shlex.quote(f'{home}/at work')} claude auth login`" in found["fix"]
    async with deck_at(repo) as deck:
        name = (await deck.agents.sign_in("work")).name
        await eventually(lambda: f"auth login in {home}/at work with no key" in deck.agents.capture(name))
        assert "a secret" not in repr(deck.agents.view(name))
        command = registering.command(deck.settings(), os.environ, "work")
        assert command[:4] == ["env", f"CLAUDE_CONFIG_DIR={home}/at work", str(program), "mcp"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[providers.work]\nlike = "claud"', r'`like = "claud"`, which is not built in\. Use: claude, '),
        ('[providers.a]\nlike = "claude"\n[providers.b]\nlike = "a"', r'`providers\.b` with `like = "a"`'),
        ('[providers.codex]\nlike = "claude"', "codex is built in"),
        ('[providers.work]\nmodel = "opus"', "there is no such provider"),
        ('[providers."my work"]\nlike = "claude"', r"providers\.my work: .*up to 20 letters"),
        ("[providers.claude]\nenv = { PORT = 80 }", r"line 2: providers\.claude\.env: .*give PORT a text in quotes"),
        ('[providers.claude]\nenv = { "A=B" = "c" }', "'A=B' cannot name a variable"),
        ('[providers.claude]\nenv = "A=B"', "write a table"),
    ],
)
def test_a_faulty_section_is_refused_with_its_cause(home, repo, text, error):
    configure(home, text)
    with pytest.raises(Refusal, match=error):
        own_providers.load_settings(DeckPaths.find(repo))


async def test_a_repository_s_set_up_waits_for_the_owner_and_its_removal_stops_nothing(repo):
    file = repo / "loopdeck.toml"
    file.write_text(f'[providers.work]\nlike = "standin"\nmodel = "m"\nprogram = "{sys.executable}"\nenv.A = "b"\n')
    async with deck_at(repo) as deck:
        with pytest.raises(Refusal, match='No provider is named "work"'):
            await deck.agents.new("a", provider="work", worktree=False)
        [item] = deck.inbox()
        assert 'providers.work.env = {"A": "b"}' in item.card.text
        await deck._services.inbox.answer(item.id, Choice((0,)))
        await deck.agents.new("a", provider="work", worktree=False, prompt="[[window five_hour 40 3600]]")
        [window] = await eventually(deck.usage.windows)
        assert (window.provider, window.remaining_pct) == ("work", 40)
    file.unlink()
    async with deck_at(repo) as deck:
        assert deck.agents.view("a").state is State.EXITED
        with pytest.raises(Refusal, match='No provider is named "work"'):
            await deck.agents.resume("a")
        await deck.agents.new("b", provider="standin", worktree=False)
        await deck.agents.close("a")


def test_a_set_up_that_removes_the_folder_s_variable_signs_in_and_registers_without_it(home, repo):
    program = signed_out_claude(home)
    configure(home, f'[providers.own]\nlike = "claude"\nprogram = "{program}"\nenv.CLAUDE_CONFIG_DIR = false\n')
    own, env = own_providers.load_settings(DeckPaths.find(repo)), {**os.environ, "CLAUDE_CONFIG_DIR": f"{home}/work"}
    assert "`env -u CLAUDE_CONFIG_DIR claude auth login`" in health.check(own, env, "own").fix
    assert registering.command(own, env, "own")[:4] == ["env", "-u", "CLAUDE_CONFIG_DIR", str(program)]


def test_a_repository_s_set_up_is_withheld_while_a_change_to_its_env_waits(repo):
    paths = DeckPaths.find(repo)
    for folder in ("/first", "/second"):
        (repo / "loopdeck.toml").write_text(f'[providers.work]\nlike = "claude"\nenv.CLAUDE_CONFIG_DIR = "{folder}"\n')
        assert "work" not in settings.load(paths).settings.providers
        settings.accept(paths, settings.load(paths).unaccepted)
        assert settings.load(paths).settings.of("work").env == {"CLAUDE_CONFIG_DIR": folder}
