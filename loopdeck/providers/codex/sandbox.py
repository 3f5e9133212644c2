"""Codex in a sandbox: what it needs there, and its settings for one."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopdeck.model.sandbox import CliNeeds
from loopdeck.providers.codex.config import home
from loopdeck.providers.common import endpoints
from loopdeck.providers.common.jsonl import Record, as_record, as_text
from loopdeck.providers.ports import Install, LaunchOptions, OwnSandbox

_HOSTS = ("chatgpt.com", "api.openai.com", "auth.openai.com")
_LOCAL = {"ollama": "localhost:11434", "oss": "localhost:11434", "lmstudio": "localhost:1234"}
_SCRATCH = ("tmp", ".tmp", "log", "cache", "shell_snapshots", "history.jsonl", "app-server*", "*-locks", "ipc")


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    folder = home(install.env)
    configs = list(_configs(folder))
    chosen = {as_text(config.get("model_provider")) for config in configs} | set(_words(start))
    urls = [*_HOSTS, *endpoints.urls_in(start.extra_args), install.env.get("OPENAI_BASE_URL", "")]
    urls += [address for name, address in _LOCAL.items() if name in chosen]
    sign_in = list(endpoints.AWS_SIGN_IN) if "amazon-bedrock" in chosen else []
    urls += endpoints.bedrock_hosts(install.env) if sign_in else ()
    for config in configs:
        urls += endpoints.base_urls({key: value for key, value in config.items() if isinstance(value, str)})
        for name, provider in as_record(config.get("model_providers")).items():
            if name in chosen:
                urls += endpoints.base_urls(provider)
                sign_in.append(as_text(as_record(provider).get("env_key")))
    moved = [install.env.get("CODEX_SQLITE_HOME", ""), *(as_text(config.get("sqlite_home")) for config in configs)]
    databases = [Path(path) for path in moved if path]
    return CliNeeds(
        tuple(urls),
        tuple(sign_in),
        folder,
        _SCRATCH,
        folders=(folder / "sessions", *databases),
        files=(folder / "auth.json", folder / "session_index.jsonl"),
        # With databases of its own it would first read every past conversation into them.
        shared=("*.sqlite", "*.sqlite-*"),
        shared_variable="" if databases else "CODEX_SQLITE_HOME",
        optional_hosts=("*.chatgpt.com", "github.com", "api.github.com", "raw.githubusercontent.com"),
    )


def settings(start: LaunchOptions) -> Iterator[tuple[str, object]]:
    if start.sandboxed or start.own_sandbox:
        # The account's connectors and the web search act by way of the model's own host, where no proxy sees it.
        yield "features.apps", False
        if not start.network:
            yield "web_search", "cached"
    if start.own_sandbox:
        yield "sandbox_workspace_write.exclude_slash_tmp", True


def own_flags(own: OwnSandbox) -> Iterator[str]:
    yield from ("--sandbox", "workspace-write", "--ask-for-approval", "never")
    yield from (f"--add-dir={path}" for path in own.writable if path.is_dir())


def _configs(folder: Path) -> Iterator[Record]:
    """The owner's, and those of the profiles."""
    for path in (folder / "config.toml", *folder.glob("*.config.toml"), Path("/etc/codex/config.toml")):
        with suppress(OSError, ValueError):
            yield tomllib.loads(path.read_text(encoding="utf-8"))


def _words(start: LaunchOptions) -> Iterator[str]:
    """Among them is the name of a provider that the owner's arguments choose."""
    return (arg.rpartition("=")[2].strip("\"'-") for arg in start.extra_args)
