"""Registers `loopdeck mcp` in a provider's own settings, with the provider's command, once the owner approves."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence

from loopdeck.agents import health
from loopdeck.model.errors import Refusal
from loopdeck.providers import registry
from loopdeck.store.settings import Settings

TIMEOUT_S = 60


def bridge_command(name: str) -> list[str]:
    # -P keeps the current folder off the import path, since a client starts this inside any repository.
    return [sys.executable, "-P", "-m", "loopdeck", "mcp", "--name", name]


def providers() -> list[str]:
    return [name for name in registry.names() if registry.get(name).register]


def command(settings: Settings, env: Mapping[str, str], name: str) -> list[str]:
    provider = registry.get(name)
    if provider.register is None:
        raise Refusal(f"{provider.label} has no command that adds an MCP server.")
    argv = provider.register(health.require(settings, env, provider), bridge_command(provider.name))
    own = settings.of(name)
    variables = [word for key in own.paths_removed(env) for word in ("-u", key)]
    variables += [f"{key}={path}" for key, path in own.paths_in_env().items()]
    return ["env", *variables, *argv] if variables else list(argv)


def run(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """Run the provider's command and return its output. This blocks."""
    try:
        done = subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"{argv[0]} did not add the bridge: {error}") from error
    said = (done.stdout + done.stderr).strip()
    if done.returncode:
        raise Refusal(f"{argv[0]} did not add the bridge (exit status {done.returncode}). {said}")
    return said
