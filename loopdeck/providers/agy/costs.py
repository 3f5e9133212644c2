"""The owner's key bindings for agy, and the settings with which some of loopdeck does not work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.agy.conversations import gemini_folder
from loopdeck.providers.common import keymap
from loopdeck.providers.common.jsonl import json_file
from loopdeck.providers.common.keymap import OwnKeys
from loopdeck.providers.ports import Install, KeyJob

_KEYS = (
    (KeyJob.SUBMIT, "enter", "prompt.submit"),
    (KeyJob.INTERRUPT, "escape", "cli.escape"),
    (KeyJob.UP, "up", "navigation.up"),
    (KeyJob.DOWN, "down", "navigation.down"),
)
_COSTLY = (
    ("editorMode", "vim", "Enter and Esc have other jobs, so sending a message or interrupting a turn can fail."),
    ("toolPermission", "always-proceed", "Commands run without asking, whatever the agent's autonomy."),
    ("toolPermission", "proceed-in-sandbox", "Commands in agy's sandbox run without asking, also at `ask`."),
    ("toolPermission", "strict", "It can ask about more than the agent's autonomy and a loop's allow-list say."),
)


def own_keys(env: Mapping[str, str]) -> Iterator[OwnKeys]:
    path = gemini_folder(env) / "antigravity-cli/keybindings.json"
    bound = json_file(path)
    for job, usual, name in _KEYS:
        if name in bound:
            yield OwnKeys(job, usual, keymap.listed(bound[name]), name, str(path))


def costly_settings(install: Install, cwd: Path) -> list[CostlySetting]:
    path = gemini_folder(install.env) / "antigravity-cli/settings.json"
    settings = json_file(path)
    found = [CostlySetting(name, str(path), cost) for name, value, cost in _COSTLY if settings.get(name) == value]
    return [*found, *keymap.costs(own_keys(install.env))]
