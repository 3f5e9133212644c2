"""Asks the installed Claude Code for its version, sign-in and models. None of this calls a model."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.providers.claude.settings import SERVER
from loopdeck.providers.common.jsonl import as_record, as_records, as_text, json_object
from loopdeck.providers.common.program import at_least, run, version_in
from loopdeck.providers.ports import Install

MINIMUM = "2.1.200"
_INSTALL = "npm install -g @anthropic-ai/claude-code"
_ASK_TIMEOUT_S = 30


def detect(install: Install) -> Health:
    if not shutil.which(install.program, path=install.env.get("PATH")):
        return Health(Readiness.MISSING, fix=f"Install Claude Code: `{_INSTALL}`.")
    answer = run(install, "--version")
    version = version_in(answer.stdout)
    if not answer.ok or not version:
        reason = (answer.stderr.strip().splitlines() or ["it printed no version"])[0]
        return Health(Readiness.UNSUPPORTED, fix=f"`{install.program} --version` failed ({reason}); run `{_INSTALL}`.")
    if not at_least(version, MINIMUM):
        return Health(Readiness.UNSUPPORTED, version, f"Run `claude update`: loopdeck needs {MINIMUM} or later.")
    # An unreadable answer counts as signed in, since the screen shows a missing sign-in anyway.
    if json_object(run(install, "auth", "status").stdout).get("loggedIn") is False:
        return Health(Readiness.SIGNIN, version, "Sign in: `claude auth login`.")
    return Health(Readiness.READY, version)


def models(install: Install) -> list[Model]:
    """The models in Claude Code's own picker, which it returns to an `initialize` request without a prompt."""
    greeting = {"type": "control_request", "request_id": "models", "request": {"subtype": "initialize"}}
    streams = ("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
    try:
        answer = subprocess.run(
            [install.program, *streams, "--safe-mode", "--no-session-persistence"],
            input=json.dumps(greeting).encode() + b"\n",
            env=install.env,
            cwd=tempfile.gettempdir(),
            capture_output=True,
            timeout=_ASK_TIMEOUT_S,
            start_new_session=True,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    found = []
    for line in answer.stdout.splitlines():
        for model in as_records(as_record(as_record(json_object(line).get("response")).get("response")).get("models")):
            efforts = model.get("supportedEffortLevels")
            if id := as_text(model.get("value")):
                found.append(Model(id, tuple(map(as_text, efforts)) if isinstance(efforts, list) else ()))
    return found


def register(install: Install, command: Sequence[str]) -> list[str]:
    return [install.program, "mcp", "add", "--scope", "user", SERVER, "--", *command]


def tool_name(tool: str) -> str:
    return f"mcp__{SERVER}__{tool}"


def family_of(install: Install, model: str) -> str:
    """The model's family, because some subscriptions give a family a weekly limit of its own."""
    return next((family for family in ("opus", "sonnet") if family in model.lower()), "")
