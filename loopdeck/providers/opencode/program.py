"""Asks the OpenCode program for its version and its models."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.model.text import line
from loopdeck.providers.common.jsonl import as_record, json_object
from loopdeck.providers.common.program import ProgramOutput, at_least, run, version_in
from loopdeck.providers.opencode import config, database, services
from loopdeck.providers.ports import Install

OLDEST = "1.19.0"
"""The plugins use calls that have changed between minor versions, and no older one has been tried."""

_INSTALL = "npm install -g opencode-ai"
_SLOW_S = 60.0
_LISTED = re.compile(r"^(\S+/\S+)\n(\{\n.*?\n\})$", re.M | re.S)


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install it with `{_INSTALL}`.")
    answer = _ask(install, "--version")
    version = version_in(answer.stdout) if answer.ok else ""
    if not version:
        why = line(answer.stderr, 400) or "it printed no version"
        return Health(Readiness.UNSUPPORTED, fix=f"`{install.program} --version` failed ({why}). Run `{_INSTALL}`.")
    if not at_least(version, OLDEST):
        fix = f"Run `opencode upgrade`: loopdeck needs OpenCode {OLDEST} or later."
        return Health(Readiness.UNSUPPORTED, version, fix)
    if config.is_on(install.env, "OPENCODE_PURE"):
        return Health(Readiness.UNSUPPORTED, version, "Unset OPENCODE_PURE, which turns off loopdeck's plugins.")
    if not services.connected(install.env):
        fix = "Run `opencode auth login`, or name a `model` in opencode.json. Until then it uses a free hosted model."
        return Health(Readiness.SIGNIN, version, fix)
    return Health(Readiness.READY, version)


def models(install: Install) -> Sequence[Model]:
    return parse_models(_ask(install, "models", "--verbose").stdout)


def parse_models(listing: str) -> list[Model]:
    """A model's efforts are what OpenCode calls its variants."""
    found = _LISTED.findall(listing)
    return [Model(name, tuple(as_record(json_object(details).get("variants")))) for name, details in found]


def provider_of(install: Install, model: str) -> str:
    """OpenCode's name for the service behind a model: each has limits of its own."""
    return model.partition("/")[0] or next(iter(services.chosen(install.env)), "")


def _ask(install: Install, *args: str) -> ProgramOutput:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        env = dict(install.env)
        if not database.default_path(env).exists():
            # OpenCode has never run, and would fill the owner's folders. Give it temporary ones that link to them.
            for kind in config.FOLDERS:
                mirror = Path(scratch, kind, "opencode")
                mirror.mkdir(parents=True)
                for entry in filter(Path.is_file, config.folder(install.env, kind).glob("*")):
                    (mirror / entry.name).symlink_to(entry.absolute())
                env[f"XDG_{kind}_HOME"] = str(mirror.parent)
        return run(replace(install, env=env), *args, timeout_s=_SLOW_S, cwd=Path(scratch))
