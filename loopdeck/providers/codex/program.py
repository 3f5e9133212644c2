"""Asks the installed Codex for its version, its sign-in and its models."""

from __future__ import annotations

import shutil

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.providers.codex import config
from loopdeck.providers.common.jsonl import Record, as_count, as_record, as_records, as_text, json_object
from loopdeck.providers.common.program import at_least, run, version_in
from loopdeck.providers.ports import Install

_INSTALL = "`npm install -g @openai/codex`"
_RECENT = "0.177"
"""From this version on, Codex is known to have `--no-daemon` and to refuse a `profile` in its settings."""
_LOCAL_PROVIDERS = ("ollama", "lmstudio", "oss", "amazon-bedrock")
"""Codex's built-in model providers that need no OpenAI account."""


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install it with {_INSTALL}.")
    answer = run(install, "--version")
    version = version_in(answer.stdout)
    if not answer.ok or not version:
        why = answer.stderr.strip().partition("\n")[0] or "it printed no version"
        return Health(Readiness.UNSUPPORTED, fix=f"`codex --version` failed ({why}); reinstall it with {_INSTALL}.")
    if not at_least(version, _RECENT) and "--no-daemon" not in run(install, "--help").stdout:
        return Health(Readiness.UNSUPPORTED, version, f"This version has no `--no-daemon`; update it with {_INSTALL}.")
    settings = config.load(install.env, install.args)
    if settings.faults:
        return Health(Readiness.UNSUPPORTED, version, f"Repair {settings.faults[0]}.")
    fix = _what_signing_in_needs(install, settings)
    return Health(Readiness.SIGNIN if fix else Readiness.READY, version, fix)


def _what_signing_in_needs(install: Install, settings: config.CodexConfig) -> str:
    name = as_text(settings.get("model_provider"))
    custom = ("model_providers", name)
    # `codex login status` says "Not logged in" even when a custom model provider works, so check its key instead.
    if name in _LOCAL_PROVIDERS or (settings.get(*custom) and not settings.get(*custom, "requires_openai_auth")):
        key = as_text(settings.get(*custom, "env_key"))
        return f"Set {key}, which Codex's provider `{name}` needs." if key and not install.env.get(key) else ""
    return "" if run(install, "login", "status").ok else "Run `codex login`."


def _catalogue(install: Install, *options: str) -> list[Record]:
    return as_records(json_object(run(install, "debug", "models", *options).stdout).get("models"))


def upgrades(install: Install) -> dict[str, str]:
    """The newer model that Codex would offer at the start, for each model that has one."""
    # Include the bundled catalogue, which Codex uses until it has fetched a newer one.
    catalogue = [*_catalogue(install, "--bundled"), *_catalogue(install)]
    pairs = ((as_text(each.get("slug")), as_text(as_record(each.get("upgrade")).get("model"))) for each in catalogue)
    return {old: new for old, new in pairs if old and new}


def models(install: Install) -> list[Model]:
    listed = [
        model for model in _catalogue(install) if model.get("visibility") == "list" and as_text(model.get("slug"))
    ]
    return [
        Model(model["slug"], tuple(filter(None, map(_effort, as_records(model.get("supported_reasoning_levels"))))))
        for model in sorted(listed, key=lambda model: as_count(model.get("priority")))
    ]


def _effort(level: Record) -> str:
    return as_text(level.get("effort"))
