"""What Copilot needs in a sandbox. It signs in with GitHub, and a lane must not be able to act there as the owner."""

from __future__ import annotations

from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds
from loopdeck.providers.common import endpoints
from loopdeck.providers.copilot import sessions, settings
from loopdeck.providers.ports import Install, LaunchOptions

_SCRATCH = ("logs", "ide", "*.lock", "*.db", "*.db-*", "*-state.json", "sidebar-*", "mcp-oauth-*", "mcp-secrets*")
_STORED_TOKENS = r"\b(?:gh[opusr]_|github_pat_)\w+"
"""Without a keyring, `copilot login` keeps its token in config.json."""


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    env, has_token = install.env, settings.has_token_for_lanes(install.env)
    if not settings.can_sign_in_sandboxed(env):
        raise Refusal(f"{start.name} cannot start. {settings.NO_SIGN_IN_FOR_LANES}")
    host = (env.get("COPILOT_GH_HOST") or env.get("GH_HOST") or "github.com").removeprefix("https://").strip("/")
    github = (f"api.{host}", f"copilot-api.{host}", "*.githubcopilot.com")
    urls = [env.get("COPILOT_PROVIDER_BASE_URL", ""), *endpoints.base_urls(settings.own_providers(env))]
    return CliNeeds(
        (*urls, *(github if has_token else ())),
        (settings.LANES_TOKEN,) if has_token else (),
        settings.folder(env),
        _SCRATCH,
        folders=(sessions.folder(env),),
        readable=tuple(Path(env[name]) for name in ("COPILOT_PKG_CACHE_HOME",) if env.get(name)),
        left_out=_STORED_TOKENS,
        optional_hosts=(*github, "github.com", "*.githubusercontent.com", "default.exp-tas.com"),
    )
