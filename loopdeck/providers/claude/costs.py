"""The settings of Claude Code with which some of loopdeck does not work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.claude import keymap
from loopdeck.providers.claude.folders import managed_settings
from loopdeck.providers.claude.launch import CHANGES_WHAT_IS_READ
from loopdeck.providers.claude.settings import SERVER, given_settings, owners_files, take_option
from loopdeck.providers.common import keymap as common_keymap
from loopdeck.providers.common.jsonl import Record, as_record, as_records, as_texts, json_file
from loopdeck.providers.common.options import costly_flags
from loopdeck.providers.ports import Install

_NO_HOOKS = (
    "loopdeck's hooks and status line do not run. Limits and dollars are not read, so a limit is known only once it "
    "is hit and a budget in dollars does not count this CLI. `/clear` is not followed, and a dialog taller than 200 "
    "rows needs the pane."
)
_NO_TOOLS = "The agent does not get the deck's tools."
_NO_TRANSCRIPT = "Conversations are not kept, so there is no chat, token count or resume."
_FLAGS = {
    "--bare": _NO_HOOKS,
    "--safe-mode": _NO_HOOKS,
    "--ax-screen-reader": "loopdeck cannot read this layout, so it neither sends messages nor answers dialogs.",
}
_OUR_TOOLS = re.compile(rf"mcp__(?:\*|{SERVER}(?:__\*)?)")


def costly_settings(install: Install, cwd: Path) -> list[CostlySetting]:
    given, _ = take_option(install.args, "--settings")
    layers = [(str(path), json_file(path)) for path in managed_settings()]
    layers += [("args", given_settings(given, cwd))] if given else []
    layers += [(str(path), json_file(path)) for path in owners_files(install.env, install.args, cwd)]
    found: list[CostlySetting] = []
    decided: set[str] = set()
    for source, settings in layers:
        # The first file to set a plain value decides it. Lists and tables add up.
        open_settings = {key: value for key, value in settings.items() if key not in decided}
        found += (CostlySetting(name, source, cost) for name, cost in _costs(open_settings))
        decided |= {key for key, value in settings.items() if not isinstance(value, dict | list)}
    return [*found, *costly_flags(install.args, _FLAGS), *common_keymap.costs(keymap.own_keys(install.env))]


def _costs(settings: Record) -> Iterator[tuple[str, str]]:
    permissions = as_record(settings.get("permissions"))
    for name in ("disableAllHooks", "allowManagedHooksOnly"):
        if settings.get(name) is True:
            yield name, _NO_HOOKS
    if settings.get("axScreenReader") is True:
        yield "axScreenReader", "loopdeck cannot read that layout, so its panes show the usual one."
    if settings.get("allowManagedPermissionRulesOnly") is True:
        yield "allowManagedPermissionRulesOnly", "A loop's allow-list is ignored, and the deck's tools ask first."
    if settings.get("cleanupPeriodDays") == 0:
        yield "cleanupPeriodDays", _NO_TRANSCRIPT
    if permissions.get("disableBypassPermissionsMode") == "disable":
        yield "permissions.disableBypassPermissionsMode", "An agent at `full` still asks."
    if as_texts(permissions.get("ask")):
        yield "permissions.ask", "These calls ask at every autonomy, so a lane that makes one cannot go on by itself."
    if any(map(_OUR_TOOLS.fullmatch, as_texts(permissions.get("deny")))):
        yield "permissions.deny", _NO_TOOLS
    if SERVER in (each.get("serverName") for each in as_records(settings.get("deniedMcpServers"))):
        yield "deniedMcpServers", _NO_TOOLS
    if isinstance(allowed := settings.get("allowedMcpServers"), list) and not any(map(_admits_us, as_records(allowed))):
        yield "allowedMcpServers", _NO_TOOLS
    for name, value in as_record(settings.get("env")).items():
        if CHANGES_WHAT_IS_READ.fullmatch(name) and str(value).lower() not in ("", "0", "false"):
            yield f"env.{name}", "It changes the screen, hooks or transcript that loopdeck reads. Set it in your shell."


def _admits_us(server: Record) -> bool:
    return server.get("serverName") == SERVER or "127.0.0.1" in str(server.get("serverUrl"))
