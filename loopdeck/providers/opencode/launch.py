"""OpenCode's command line. Everything that loopdeck adds lives in the agent's own folder."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.providers.common import jsonc
from loopdeck.providers.common.jsonl import as_record
from loopdeck.providers.common.program import fits_an_argument
from loopdeck.providers.opencode import config, database, settings
from loopdeck.providers.opencode.keys import guarded
from loopdeck.providers.opencode.screen import AGENTS
from loopdeck.providers.ports import EVENTS_FILE, TOKEN_VARIABLE, Install, Launch, LaunchOptions

_SETTINGS_FILE, _TUI_FILE = "opencode-launch.json", "opencode-tui.json"
_FALLBACK_RULES = {"bash*": "ask", "edit*": "ask"}
"""These hold if the plugin does not load. With the star they are new keys, so they follow the owner's rules."""
_ONE_COMMAND = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!&)&(?!&)|[^&;|\n])+""", re.S)
"""Reaches to the next `&&`, `;`, `|` or line break that is not quoted."""


def launch(install: Install, start: LaunchOptions) -> Launch:
    argv = [install.program]
    if not start.own_mode:
        for found in settings.obstacles(install, start.extra_args):
            raise Refusal(f"OpenCode has {found.setting} in {found.source}. {found.cost}")
        full = start.autonomy is Autonomy.FULL
        argv += [f"--agent={AGENTS[Autonomy.EDIT if full else start.autonomy]}", *(["--auto"] if full else [])]
    if start.model:
        argv.append(f"--model={start.model}")
    if start.resume:
        argv += [f"--session={start.resume}", *(["--fork"] if start.fork else [])]
    argv += start.extra_args
    # With a conversation to open, OpenCode drops this prompt without a word.
    takes_prompt = fits_an_argument(start.prompt) and not start.resume
    if start.prompt and takes_prompt:
        argv.append(f"--prompt={guarded(start.prompt)}")
    conversations = database.path_for(install.env, start)
    return Launch(
        tuple(argv),
        env=_environment(install, start, conversations),
        files={
            **_plugins(),
            _SETTINGS_FILE: json.dumps(_settings(start, conversations)),
            _TUI_FILE: json.dumps(_interface(install, start)),
        },
        session="" if start.fork else start.resume,
        takes_prompt=takes_prompt,
    )


def _environment(install: Install, start: LaunchOptions, conversations: Path) -> dict[str, str]:
    text = install.env.get(config.CONTENT_VARIABLE, "")
    content = dict(jsonc.parsed(text))
    if not content and re.sub(r"[\s{}]", "", text):
        raise Refusal(f"{config.CONTENT_VARIABLE} is not a JSON object, so OpenCode cannot start. Correct or unset it.")
    content["plugin"] = [*_listed(content.get("plugin")), (start.folder / "opencode-server.js").as_uri()]
    if not start.own_mode:
        own = content.get("permission")
        content["permission"] = {**({"*": own} if isinstance(own, str) else as_record(own)), **_FALLBACK_RULES}
    env = {
        config.CONTENT_VARIABLE: json.dumps(content),
        config.TUI_VARIABLE: str(start.folder / _TUI_FILE),
        # Before it loads a plugin, OpenCode waits for an npm install. With no network, npm retries for 70 s.
        "npm_config_fetch_retries": "0",
    }
    if conversations != database.default_path(install.env):
        env["OPENCODE_DB"] = str(conversations)
    if start.unattended:
        # The offer of an update is a page that takes the keys.
        env["OPENCODE_DISABLE_AUTOUPDATE"] = "1"
    # The plugin gives the agent's commands the owner's values back.
    return env | {"LOOPDECK_OPENCODE_REPLACED": json.dumps({name: install.env.get(name) for name in env})}


def _interface(install: Install, start: LaunchOptions) -> dict[str, object]:
    """A `tui.json` that adds the plugin. It takes the place of one that the owner names, so it repeats that one."""
    named = install.env.get(config.TUI_VARIABLE)
    own = jsonc.read(start.cwd / named) if named else {}
    beside = (start.cwd / named).parent if named else start.cwd
    plugins = [
        str(beside / each) if isinstance(each, str) and each.startswith(".") else each
        for each in _listed(own.get("plugin"))
    ]
    return {**own, "plugin": [*plugins, (start.folder / "opencode-tui.js").as_uri()]}


def _settings(start: LaunchOptions, conversations: Path) -> dict[str, object]:
    return {
        "events": str(start.folder / EVENTS_FILE),
        "database": str(conversations),
        "opens": bool(start.resume),
        # The owner's own command line keeps the owner's own rules.
        "agents": None if start.own_mode else AGENTS,
        "allow": list(_patterns(start.allow)),
        "network": start.network,
        "unattended": start.unattended,
        # A subagent's rules cannot follow a later change of level, so it edits freely only where none is to come.
        "subagentsEdit": start.unattended and start.autonomy is Autonomy.EDIT,
        "effort": start.effort,
        "tools": {"url": start.tools_url, "tokenVariable": TOKEN_VARIABLE} if start.tools_url else None,
    }


def _patterns(allow: Sequence[str]) -> Iterator[str]:
    """The allow-list as OpenCode's patterns, which it tests against each command of a line by itself."""
    for entry in allow:
        # A pattern has no way to quote a star. `?` matches one, and only one other character in its place.
        parts = [part.strip().replace("*", "?") for part in _ONE_COMMAND.findall(entry) if part.strip()]
        yield from [f"{parts[0]} *"] if len(parts) == 1 else parts


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _plugins() -> dict[str, str]:
    """The plugins' files, to be copied, since OpenCode reloads them and loopdeck may be upgraded by then."""
    files = (resources.files("loopdeck.providers.opencode") / "plugins").iterdir()
    return {f"opencode-{file.name}": file.read_text(encoding="utf-8") for file in files if file.name.endswith(".js")}
