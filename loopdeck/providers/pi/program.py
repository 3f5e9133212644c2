"""Asks the pi program for its version, its sign-in and its models."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.model.text import line
from loopdeck.providers.common.jsonl import as_text, json_object
from loopdeck.providers.common.program import ProgramOutput, at_least, run, version_in
from loopdeck.providers.pi.sessions import agent_folder
from loopdeck.providers.ports import Install

OLDEST = "1.1.0"
"""The first release with every event and call that the extension uses."""
EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
"""pi lowers a level that a model lacks to the nearest one that it has."""

_FIRST_RUN_FILES = ("auth.json", "models-store.json")
_INSTALL = "npm install -g @earendil-works/pi-coding-agent"


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install it with `{_INSTALL}`.")
    answer = run(install, "--version")
    version = version_in(answer.stdout) if answer.ok else ""
    if not version:
        why = line(answer.stderr, 400) or "it printed no version"
        fix = f"`{install.program} --version` failed ({why}). pi needs Node 22.19 or later; run `{_INSTALL}`."
        return Health(Readiness.UNSUPPORTED, fix=fix)
    if not at_least(version, OLDEST):
        return Health(Readiness.UNSUPPORTED, version, f"Run `pi update`: loopdeck needs pi {OLDEST} or later.")
    # `pi auth check` needs a provider's name, so list the models instead, which shows only signed-in providers.
    listing = _list_models(install)
    if not listing.ok:
        fix = f"Fix the error that `pi --list-models` prints: {line(listing.stderr or listing.stdout, 400)}"
        return Health(Readiness.UNSUPPORTED, version, fix)
    if not parse_models(listing.stdout):
        return Health(Readiness.SIGNIN, version, "Run `pi` and type /login, or set a provider's API key.")
    return Health(Readiness.READY, version)


def models(install: Install) -> Sequence[Model]:
    return parse_models(_list_models(install).stdout)


def provider_of(install: Install, model: str) -> str:
    """pi's name for the provider of a model."""
    if "/" in model:
        return model.partition("/")[0]
    if model:
        serving = {each.id.partition("/")[0] for each in models(install) if each.id.partition("/")[2] == model}
        if len(serving) == 1:
            return serving.pop()
    try:
        return as_text(json_object((agent_folder(install.env) / "settings.json").read_bytes()).get("defaultProvider"))
    except OSError:
        return ""


def _list_models(install: Install) -> ProgramOutput:
    folder = agent_folder(install.env)
    if all((folder / name).exists() for name in _FIRST_RUN_FILES):
        return run(install, "--offline", "--list-models")
    # pi would create these files in the owner's folder, so run it on a temporary folder of links instead.
    with tempfile.TemporaryDirectory() as mirror:
        for entry in folder.glob("*"):
            Path(mirror, entry.name).symlink_to(entry.absolute())
        return run(replace(install, env={**install.env, "PI_CODING_AGENT_DIR": mirror}), "--offline", "--list-models")


def parse_models(listing: str) -> list[Model]:
    rows = [line.split() for line in listing.splitlines()]
    start = next((index for index, row in enumerate(rows) if row[:2] == ["provider", "model"]), None)
    if start is None:
        return []
    table = [dict(zip(rows[start], row, strict=True)) for row in rows[start + 1 :] if len(row) == len(rows[start])]
    return [
        Model(f"{row['provider']}/{row['model']}", EFFORTS if row.get("thinking") == "yes" else ()) for row in table
    ]


def register(install: Install, server: Sequence[str]) -> Sequence[str]:
    return (install.program, "mcp", "add", "loopdeck", "--exposure", "direct", "--", *server)
