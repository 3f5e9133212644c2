"""Turns an agent's record into the command and environment of its process. This writes files, so it blocks."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from loopdeck.agents import health, sandboxing
from loopdeck.agents.access import URL_VARIABLE
from loopdeck.model.agent import AGENT_MARK, AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.text import typeable
from loopdeck.providers import registry
from loopdeck.providers.ports import EVENTS_FILE, TOKEN_VARIABLE, Launch, LaunchOptions
from loopdeck.store.paths import DeckPaths, make_private
from loopdeck.store.settings import Settings
from loopdeck.store.settings.providers import ProviderSettings

MAX_PROMPT_ARGUMENT = 30_000
"""In characters. A longer prompt is typed instead, because Linux allows only 128 KB in one argument."""

# These variables describe the owner's terminal, and would mislead a program that runs in a pane.
OUTER_TERMINAL = re.compile(
    r"TMUX(_PANE)?|STY|COLUMNS|LINES|TERM_(PROGRAM\w*|SESSION_ID)|(KITTY|ITERM|WEZTERM|GHOSTTY|VTE)_\w+"
)
# If an agent started this deck, these variables would give every pane that agent's identity.
IDENTITY = (AGENT_MARK, TOKEN_VARIABLE, URL_VARIABLE)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,47}", name) or ".." in name or name.endswith((".", ".lock")):
        raise Refusal(
            f"{name!r} cannot name an agent. Use up to 48 letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit."
        )


def tool_name(settings: Settings, env: Mapping[str, str], name: str, tool: str) -> str:
    provider = registry.get(name)
    install = health.install(settings, env, provider)
    return provider.tool_name(tool) if provider.tool_name and provider.has_tools(install) else ""


def runs_by_turns(spec: AgentSpec) -> bool:
    return bool(spec.provider and spec.owner and not spec.as_written and registry.get(spec.provider).by_turns)


def prepare(
    paths: DeckPaths,
    settings: Settings,
    owner_env: Mapping[str, str],
    spec: AgentSpec,
    resume: str,
    fork: bool,
    tools_url: str,
    token: str,
) -> tuple[Launch, dict[str, str]]:
    if not os.path.isdir(spec.cwd):
        raise Refusal(f"{spec.name} cannot start: its folder {spec.cwd} is gone.")
    folder = paths.agent_folder(spec.name)
    make_private(folder)
    env = {
        name: value for name, value in owner_env.items() if not OUTER_TERMINAL.fullmatch(name) and name not in IDENTITY
    }
    env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PWD": spec.cwd}
    if spec.provider:
        launch, needs, env = _provider_launch(settings, env, spec, folder, resume, fork, tools_url)
        env[AGENT_MARK] = f"{paths.id}:{spec.name}"
        env |= {TOKEN_VARIABLE: token, URL_VARIABLE: tools_url} if tools_url else {}
    else:
        launch, needs = Launch(spec.command or (env.get("SHELL") or "/bin/sh",)), None
        env = settings.of(spec.signs_in).environment(env)
    changed = {**env, **launch.env, **spec.env}
    env = {name: value for name, value in changed.items() if value is not None}
    return sandboxing.wrapped(spec, launch, env, needs) if needs else (launch, env)


def _provider_launch(
    settings: Settings, env: Mapping[str, str], spec: AgentSpec, folder: Path, resume: str, fork: bool, tools_url: str
) -> tuple[Launch, CliNeeds | None, dict[str, str]]:
    """The launch, what it needs in a sandbox, and the environment of the provider's set-up."""
    provider, own = registry.get(spec.provider), settings.of(spec.provider)
    if spec.owner and not spec.as_written:
        sandboxing.check_unattended(provider, spec.autonomy, spec.sandbox.tool if spec.sandbox else None)
        provider = provider.by_turns or provider
    if spec.as_written:
        # Run the owner's command line unchanged. The settings only supply the path of the provider's program.
        program = own.program if spec.command[0] == provider.name else spec.command[0]
        changes = {name: value for name, value in own.env.items() if name not in spec.env}
        own, tools_url = ProviderSettings(program=program, args=spec.command[1:], env=changes), ""
        settings = settings.model_copy(update={"providers": {**settings.providers, provider.name: own}})
        env = {name: value for name, value in {**env, **spec.env}.items() if value is not None}
    install = health.require(settings, env, provider)
    # On a resume the prompt is typed, since old prompts in the transcript would look like proof that it arrived.
    typed = bool(resume) or len(spec.prompt) > MAX_PROMPT_ARGUMENT
    start = LaunchOptions(
        name=spec.name,
        cwd=Path(spec.cwd),
        folder=folder,
        autonomy=spec.autonomy,
        new_session=str(uuid.uuid4()),
        model=spec.model or own.model,
        effort=spec.effort or own.effort,
        prompt="" if typed else typeable(spec.prompt),
        resume=resume,
        fork=fork,
        extra_args=own.args,
        allow=spec.allow,
        network=spec.network,
        tools_url=tools_url,
        own_mode=spec.as_written,
        unattended=bool(spec.owner) and not spec.as_written,
    )
    start, needs = sandboxing.fitted(spec, provider, install, start)
    launch = provider.launch(install, start)
    if spec.prompt and (typed or not launch.takes_prompt) and not provider.screen.finds_input_box:
        raise Refusal(
            f"{provider.label} cannot be given this prompt. Start it without one and type in its pane, or set "
            f"`providers.{provider.name}.prompt_args`, which takes up to {MAX_PROMPT_ARGUMENT:,} characters."
        )
    try:
        for name, text in {EVENTS_FILE: "", **launch.files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refusal(f"{spec.name} cannot start: {folder} cannot be written ({error.strerror}).") from error
    launch = replace(launch, argv=(*spec.through, *launch.argv), takes_prompt=launch.takes_prompt and not typed)
    return launch, needs, dict(install.env)
