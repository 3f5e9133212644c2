"""Asks the Copilot program for its version and its models."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.model.text import line
from loopdeck.providers.common.program import at_least, run, version_in
from loopdeck.providers.copilot import settings
from loopdeck.providers.ports import Install

OLDEST = "1.0.102"
"""No earlier release has been tried, and its screens and options change often."""
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_INSTALL = "npm install -g @github/copilot"
_UNPACK_S = 90.0
"""The first run of each version unpacks over 200 MB."""


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install it with `{_INSTALL}`.")
    answer = run(install, "--version", timeout_s=_UNPACK_S)
    # AWS has a program named `copilot` too.
    version = version_in(answer.stdout) if answer.ok and "GitHub Copilot" in answer.stdout else ""
    if not version:
        why = line(answer.stderr or answer.stdout, 400) or "it printed nothing"
        fix = f"`{install.program} --version` does not name GitHub Copilot CLI ({why}). Run `{_INSTALL}`."
        return Health(Readiness.UNSUPPORTED, fix=fix)
    if not at_least(version, OLDEST):
        return Health(Readiness.UNSUPPORTED, version, f"Run `copilot update`: loopdeck needs {OLDEST} or later.")
    if not settings.is_signed_in(install.env):
        return Health(Readiness.SIGNIN, version, "Run `copilot login`.")
    return Health(Readiness.READY, version, needs_outside_sign_in=not settings.can_sign_in_sandboxed(install.env))


def models(install: Install) -> Sequence[Model]:
    """Those that its help names, which an account may not all have. Another provider has only the one that is set."""
    if install.env.get("COPILOT_PROVIDER_BASE_URL"):
        names = list(filter(None, [install.env.get("COPILOT_MODEL")]))
    else:
        listed = re.search(r"(?m)^ *`model`:.*\n((?: +- .*\n)+)", run(install, "help", "config").stdout)
        names = re.findall(r'- "(.+)"', listed[1]) if listed else []
    return [Model(name, EFFORTS) for name in names]


def register(install: Install, server: Sequence[str]) -> Sequence[str]:
    return (install.program, "mcp", "add", "loopdeck", "--", *server)
