"""Asks the agy program for its version, its sign-in and its models."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.providers.agy import limits
from loopdeck.providers.common.program import at_least, run, version_in
from loopdeck.providers.ports import Install

EFFORTS = ("low", "medium", "high", "xhigh", "max")

_INSTALL = "Install agy, the Antigravity CLI, from https://antigravity.google/docs/cli/install"
_SIGNED_OUT = re.compile(r"(?i)\b(?:sign(?:ed)?|log(?:ged)?)[ -]?(?:back )?(?:in|out)\b|authenticat|unauthori[sz]ed")
_MODEL_ID = re.compile(r"[a-z][\w.]*(?:-[\w.]+)+")


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        if shutil.which("gemini", path=install.env.get("PATH", "")):
            return Health(Readiness.MISSING, fix=f"Gemini CLI is not supported; use agy instead. {_INSTALL}.")
        return Health(Readiness.MISSING, fix=f"{_INSTALL}.")
    answer = run(install, "--version")
    version = version_in(answer.stdout) if answer.ok else ""
    if not at_least(version, "1.0.0"):
        return Health(Readiness.UNSUPPORTED, version, f"`{install.program}` is not agy 1.0 or later. {_INSTALL}.")
    # No command reports the sign-in, so run one that needs it and look at the error.
    probe = limits.ask_usage(install) if at_least(version, limits.FREE_USAGE_FROM) else run(install, "models")
    answered = limits.windows(probe.stdout, 0) or parse_models(probe.stdout)
    if not answered and _SIGNED_OUT.search(probe.stdout + probe.stderr):
        return Health(Readiness.SIGNIN, version, "Run `agy` and sign in.")
    return Health(Readiness.READY, version)


def models(install: Install) -> Sequence[Model]:
    answer = run(install, "models")
    return parse_models(answer.stdout) if answer.ok else ()


def parse_models(listing: str) -> list[Model]:
    """Parse `agy models`. A model's efforts are the suffixes that the ids of its family have."""
    first_words = (line.split()[0] for line in listing.splitlines() if line.strip())
    ids = list(dict.fromkeys(word for word in first_words if _MODEL_ID.fullmatch(word)))
    return [Model(model, tuple(level for level in EFFORTS if f"{family(model)}-{level}" in ids)) for model in ids]


def family(model: str) -> str:
    base, _, level = model.rpartition("-")
    return base if level in EFFORTS else model


def register(install: Install, server: Sequence[str]) -> Sequence[str]:
    return (install.program, "mcp", "add", "loopdeck", "--", *server)
