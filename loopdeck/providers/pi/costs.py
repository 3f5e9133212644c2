"""The owner's key bindings for pi, and the settings with which some of loopdeck does not work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.common import keymap
from loopdeck.providers.common.jsonl import as_texts, json_file
from loopdeck.providers.common.keymap import OwnKeys
from loopdeck.providers.common.options import costly_flags, values_of
from loopdeck.providers.pi.sessions import agent_folder
from loopdeck.providers.ports import Install, KeyJob

# Each has its name of today, and the one that pi still reads from older files.
_KEYS = (
    (KeyJob.SUBMIT, "enter", ("tui.input.submit", "submit")),
    (KeyJob.SUBMIT_FIELD, "enter", ("tui.input.submit", "submit")),
    (KeyJob.INTERRUPT, "escape", ("app.interrupt", "interrupt")),
    (KeyJob.UP, "up", ("tui.select.up", "selectUp")),
    (KeyJob.DOWN, "down", ("tui.select.down", "selectDown")),
    (KeyJob.ACCEPT, "enter", ("tui.select.confirm", "selectConfirm")),
)
_NO_TOOLS = "pi's own MCP support is off, so the agent does not get the deck's tools."
_ELSEWHERE = "loopdeck does not look there for {}. Set {} in the provider's `env` instead."
_FLAGS = {
    **dict.fromkeys(("--no-mcp", "--no-extensions", "-ne"), _NO_TOOLS),
    "--no-session": "Conversations are not kept, so there is no chat, token count or resume.",
    "--agent-dir": _ELSEWHERE.format("the sign-in, models and past conversations", "PI_CODING_AGENT_DIR"),
    "--session-dir": _ELSEWHERE.format("past conversations", "PI_CODING_AGENT_SESSION_DIR"),
}


def _folder(env: Mapping[str, str], args: Sequence[str]) -> Path:
    moved = list(values_of(args, "--agent-dir"))
    return agent_folder({**env, "PI_CODING_AGENT_DIR": moved[-1]} if moved else env)


def own_keys(env: Mapping[str, str], args: Sequence[str]) -> Iterator[OwnKeys]:
    path = _folder(env, args) / "keybindings.json"
    bound = json_file(path)
    for job, usual, names in _KEYS:
        if name := next((name for name in names if name in bound), ""):
            yield OwnKeys(job, usual, keymap.listed(bound[name]), name, str(path))


def costly_settings(install: Install, cwd: Path) -> list[CostlySetting]:
    folder = _folder(install.env, install.args)
    flags = {flag: cost for flag, cost in _FLAGS.items() if cost != _NO_TOOLS or "builtin:mcp" not in install.args}
    found = costly_flags(install.args, flags)
    for path in (cwd / ".pi/settings.json", folder / "settings.json"):
        extensions = as_texts(json_file(path).get("extensions"))
        if "+builtin:mcp" in extensions:
            break
        if "-builtin:mcp" in extensions:
            found.append(CostlySetting("extensions", str(path), _NO_TOOLS))
    path = folder / "keybindings.json"
    if set(map(keymap.spelled, keymap.listed(json_file(path).get("app.suspend")))) - {"ctrl+z"}:
        found.append(CostlySetting("app.suspend", str(path), "This key freezes the pane. Ctrl+Z wakes it."))
    keys = (each for each in own_keys(install.env, install.args) if each.job is not KeyJob.SUBMIT_FIELD)
    return [*found, *keymap.costs(keys)]
