"""Asks the installed Codex for its version, its sign-in and its models."""

from __future__ import annotations

import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.providers.common.jsonl import Record, as_count, as_record, as_records, as_text, json_object
from loopdeck.providers.common.program import at_least, run, version_in
from loopdeck.providers.ports import Install

_INSTALL = "`npm install -g @openai/codex`"
_TESTED = "0.177"
_LOCAL_PROVIDERS = ("ollama", "lmstudio", "oss", "amazon-bedrock")
"""Codex's built-in model providers that need no OpenAI account."""


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home()) / ".codex")


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install it with {_INSTALL}.")
    answer = run(install, "--version")
    version = version_in(answer.stdout)
    if not answer.ok or not version:
        why = answer.stderr.strip().partition("\n")[0] or "it printed no version"
        return Health(Readiness.UNSUPPORTED, fix=f"`codex --version` failed ({why}); reinstall it with {_INSTALL}.")
    if not at_least(version, _TESTED) and "--no-daemon" not in run(install, "--help").stdout:
        return Health(Readiness.UNSUPPORTED, version, f"This version has no `--no-daemon`; update it with {_INSTALL}.")
    try:
        fix = _what_signing_in_needs(install)
    except ValueError as error:
        return Health(Readiness.UNSUPPORTED, version, f"Repair {home(install.env) / 'config.toml'}: {error}.")
    return Health(Readiness.SIGNIN if fix else Readiness.READY, version, fix)


def _what_signing_in_needs(install: Install) -> str:
    config = _config(install.env)
    name = as_text(config.get("model_provider"))
    custom = as_record(as_record(config.get("model_providers")).get(name))
    # `codex login status` says "Not logged in" even when a custom model provider works, so check its key instead.
    if name in _LOCAL_PROVIDERS or (custom and not custom.get("requires_openai_auth")):
        key = as_text(custom.get("env_key"))
        return f"Set {key}, which Codex's provider `{name}` needs." if key and not install.env.get(key) else ""
    return "" if run(install, "login", "status").ok else "Run `codex login`."


def _config(env: Mapping[str, str]) -> Record:
    try:
        return tomllib.loads((home(env) / "config.toml").read_text(encoding="utf-8"))
    except OSError:
        return {}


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
