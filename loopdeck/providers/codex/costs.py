"""The owner's key bindings for Codex, and the settings with which some of loopdeck does not work."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.codex import config
from loopdeck.providers.common import keymap
from loopdeck.providers.common.jsonl import as_record
from loopdeck.providers.common.keymap import OwnKeys
from loopdeck.providers.common.options import costly_flags
from loopdeck.providers.ports import Install, KeyJob

_KEYS = (
    (KeyJob.SUBMIT, "enter", ("composer.submit", "global.submit")),
    (KeyJob.SUBMIT_FIELD, "enter", ("composer.submit", "global.submit")),
    (KeyJob.INTERRUPT, "escape", ("chat.interrupt_turn",)),
    (KeyJob.UP, "up", ("list.move_up",)),
    (KeyJob.DOWN, "down", ("list.move_down",)),
    (KeyJob.ACCEPT, "enter", ("list.accept",)),
    (KeyJob.CANCEL, "escape", ("list.cancel",)),
)
_NO_HOOKS = (
    "loopdeck's hooks do not run. A loop's allow-list is ignored, a sandboxed lane asks about commands such as "
    "`rm -f`, and a request that Codex's dialog shortens can be approved only in the pane."
)
_REVIEWED = "A model answers Codex's requests for approval, so most never reach the inbox."
_COSTLY = (
    ("features.hooks", (False,), _NO_HOOKS),
    ("features.codex_hooks", (False,), _NO_HOOKS),
    ("tui.raw_output_mode", (True,), "loopdeck cannot read that layout, so its panes show the usual one."),
    ("approvals_reviewer", ("auto_review", "guardian_subagent"), _REVIEWED),
)
_NO_LEVEL = "An autonomy that needs a value outside this list does not start, or asks more than it should."
_REQUIRED = {
    "allow_managed_hooks_only": _NO_HOOKS,
    "allowed_approval_policies": _NO_LEVEL,
    "allowed_sandbox_modes": _NO_LEVEL,
    "mcp_servers": "The agent gets the deck's tools only if this lists the server `loopdeck`.",
}
_TWICE = "loopdeck sets this from the agent's autonomy, and Codex does not start with both. Remove it."
_FLAGS = {
    **dict.fromkeys(("--sandbox", "-s", "--ask-for-approval", "-a"), _TWICE),
    **dict.fromkeys(("--dangerously-bypass-approvals-and-sandbox", "--yolo"), _TWICE),
}


def usual_list_keys(env: Mapping[str, str], args: Sequence[str]) -> Iterator[str]:
    """Arguments that put a list's usual keys before the owner's, where the owner has no other use for them.

    A menu is recognised by the keys that it names, and a question has its own use for keys such as Ctrl+N.
    """
    settings = config.load(env, args)
    lists = [as_record(as_record(as_record(each.get("tui")).get("keymap")).get("list")) for _, each in settings.layers]
    taken = {keymap.spelled(key) for bound in lists for keys in bound.values() for key in keymap.listed(keys)}
    for _, usual, (name, *_) in _KEYS:
        own = settings.get("tui", "keymap", *name.split("."))
        if name.startswith("list.") and own is not None and usual not in taken:
            yield from ("-c", f"tui.keymap.{name}={json.dumps([usual, *keymap.listed(own)])}")


def own_keys(env: Mapping[str, str], args: Sequence[str]) -> Iterator[OwnKeys]:
    settings = config.load(env, (*args, *usual_list_keys(env, args)))
    for job, usual, names in _KEYS:
        for name in (f"tui.keymap.{name}" for name in names):
            value, source = settings.find(*name.split("."))
            if value is not None:
                yield OwnKeys(job, usual, keymap.listed(value), name, source)
                break


def costly_settings(install: Install, cwd: Path) -> list[CostlySetting]:
    settings = config.load(install.env, install.args)
    found = []
    for name, costly, cost in _COSTLY:
        value, source = settings.find(*name.split("."))
        found += [CostlySetting(name, source, cost)] if value in costly else []
    profile, source = settings.find("profile")
    if profile:
        move = f'Move its settings to {profile}.config.toml, and give loopdeck `args = ["--profile", "{profile}"]`.'
        found.append(CostlySetting("profile", source, f"Recent versions of Codex do not start with it. {move}"))
    path = config.SYSTEM / "requirements.toml"
    required = config.read(path)
    found += [CostlySetting(name, str(path), cost) for name, cost in _REQUIRED.items() if required.get(name)]
    keys = (each for each in own_keys(install.env, install.args) if each.job is not KeyJob.SUBMIT_FIELD)
    return [*found, *costly_flags(install.args, _FLAGS), *keymap.costs(keys)]
