"""Claude Code in a sandbox: what it needs there, and its settings for one."""

from __future__ import annotations

from typing import Any

from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.states import Autonomy
from loopdeck.providers.claude.folders import config_folder, conversations_folder, managed_settings
from loopdeck.providers.claude.settings import given_settings, take_option
from loopdeck.providers.common import endpoints
from loopdeck.providers.common.jsonl import Record, as_record, as_texts, json_file
from loopdeck.providers.ports import Install, LaunchOptions

_HOSTS = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
_OPTIONAL = (
    *("*.claude.ai", "*.anthropic.com", "*.datadoghq.com", "*.sentry.io", "storage.googleapis.com"),
    *("github.com", "raw.githubusercontent.com"),
)
_SCRATCH = (
    *("backups", "cache", "daemon*", "debug", "downloads", "file-history", "history.jsonl", "ide", "image-cache"),
    *("jobs", "logs", "paste-cache", "plans", "session-env", "sessions", "shell-snapshots", "statsig", "tasks"),
    *("teams", "telemetry", "todos"),
)
_SIGN_IN = (".credentials.json*", "*.lock", "*.lock.*")
_EVERYDAY = ("Bash", "Read", "Edit", "Write")
_THROUGH_THE_API = ("WebSearch", "RemoteTrigger")
"""These act on the world by way of the model's own host, where no proxy sees it."""


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    folder = config_folder(install.env)
    given, _ = take_option(start.extra_args, "--settings")
    # Not the project's settings, which are the lane's to edit.
    settings = [json_file(folder / "settings.json"), *map(json_file, reversed(managed_settings()))]
    env = dict(install.env)
    for each in (*settings, given_settings(given, start.cwd) if given else {}):
        env |= {name: str(value) for name, value in as_record(each.get("env")).items()}
    urls = [*_HOSTS, *endpoints.base_urls({name: env[name] for name in env if name.startswith("ANTHROPIC_")})]
    sign_in: list[str] = []
    if env.get("CLAUDE_CODE_USE_BEDROCK"):
        urls += endpoints.bedrock_hosts(env)
        sign_in += endpoints.AWS_SIGN_IN
    if env.get("CLAUDE_CODE_USE_VERTEX"):
        urls += endpoints.vertex_hosts(env.get("CLOUD_ML_REGION", "us-east5"))
        sign_in += endpoints.GOOGLE_SIGN_IN
    if resource := env.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        urls.append(f"{resource}.services.ai.azure.com")
    return CliNeeds(
        tuple(urls),
        tuple(sign_in),
        folder,
        _SCRATCH,
        folders=(conversations_folder(install.env, start.cwd),),
        # For versions that do not know the variable below.
        files=(folder / ".credentials.json",),
        copied=() if install.env.get("CLAUDE_CONFIG_DIR") else (folder.with_name(".claude.json"),),
        # A refreshed token voids the old one, so every Claude Code on the machine has to use one file and one lock.
        shared=_SIGN_IN,
        shared_variable="CLAUDE_SECURESTORAGE_CONFIG_DIR",
        optional_hosts=_OPTIONAL,
    )


def environment(start: LaunchOptions) -> dict[str, str]:
    if not start.sandboxed:
        return {}
    # The account's connectors, such as mail, would run unasked.
    return {"IS_SANDBOX": "1", "ENABLE_CLAUDEAI_MCP_SERVERS": "false", "DISABLE_AUTOUPDATER": "1"}


def settings(start: LaunchOptions, config: Record) -> dict[str, Any]:
    own, permissions = start.own_sandbox, dict(config["permissions"])
    if not (own or start.sandboxed):
        return dict(config)
    if not start.network:
        permissions["deny"] = [*as_texts(permissions.get("deny")), *_THROUGH_THE_API]
    if own is None:
        if start.autonomy is Autonomy.FULL:
            # For a machine whose policy forbids the mode that asks nothing.
            permissions["allow"] = [*permissions["allow"], *_EVERYDAY]
        return {**config, "permissions": permissions, "sandbox": {"enabled": False}}
    permissions["allow"] = [*permissions["allow"], "Bash"]
    sandbox = {
        **dict.fromkeys(("enabled", "failIfUnavailable", "autoAllowBashIfSandboxed"), True),
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": [str(path) for path in own.writable],
            "denyRead": [str(path) for path in own.hidden],
            # It would otherwise let a worktree's commands write all of the shared git folder.
            "denyWrite": [str(own.git / name) for name in ("refs", "logs", "packed-refs") if (own.git / name).exists()],
        },
        "network": {"allowedDomains": list(own.hosts), "allowLocalBinding": True},
    }
    return {**config, "permissions": permissions, "sandbox": sandbox}
