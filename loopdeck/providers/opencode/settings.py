"""The owner's settings of OpenCode with which some of loopdeck does not work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.common.jsonl import as_number, json_file
from loopdeck.providers.opencode import config
from loopdeck.providers.ports import Install

_NO_PLUGINS = "loopdeck's plugins would not load, so commands would run unasked."
_LEVEL_SETS_IT = "An agent's autonomy sets this."
REFUSED_FLAGS = {
    "--pure": _NO_PLUGINS,
    "--mini": "loopdeck cannot read that interface.",
    **dict.fromkeys(("--agent", "--auto", "--yolo", "--dangerously-skip-permissions"), _LEVEL_SETS_IT),
}
_NOT_SENT = "A message that does not fit the input box cannot be checked, so it is left there for you to send."
_USUAL_BOX_ROWS = 6


def obstacles(install: Install, args: Sequence[str]) -> list[CostlySetting]:
    """The settings with which no agent is started."""
    flags = dict.fromkeys(arg.partition("=")[0] for arg in args)
    found = [(flag, "args", REFUSED_FLAGS[flag]) for flag in flags if flag in REFUSED_FLAGS]
    found += [("OPENCODE_PURE", "the environment", _NO_PLUGINS)] if config.is_on(install.env, "OPENCODE_PURE") else []
    return [CostlySetting(name, source, f"{why} No agent starts until it is removed.") for name, source, why in found]


def costly(install: Install, cwd: Path) -> list[CostlySetting]:
    return [*obstacles(install, install.args), *_in_files(install.env, cwd)]


def _in_files(env: config.Env, cwd: Path) -> Iterator[CostlySetting]:
    main, toggles = config.settings(env, cwd), config.folder(env, "STATE") / "kv.json"
    folds = json_file(toggles).get("paste_summary_enabled")
    source, value = config.latest(main, "experimental", "disable_paste_summary")
    if folds is False:
        yield CostlySetting("Disable paste summary", str(toggles), _NOT_SENT)
    elif value is True and folds is None:
        yield CostlySetting("experimental.disable_paste_summary", source, f"{_NOT_SENT} Lanes are not affected.")
    interface = config.interface_settings(env, cwd)
    source, value = config.latest(interface, "keybinds", "terminal_suspend")
    if value not in (None, False, "none", "ctrl+z"):
        yield CostlySetting("keybinds.terminal_suspend", source, "That key freezes the pane until you press Ctrl+Z.")
    source, value = config.latest(interface, "prompt", "max_height")
    if (as_number(value) or _USUAL_BOX_ROWS) < _USUAL_BOX_ROWS:
        yield CostlySetting("prompt.max_height", source, _NOT_SENT)
    for name in ("bash", "edit"):
        for keys in (("permission", name), ("permission", name, "*"), ("tools", name)):
            source, value = config.latest(main, *keys)
            if value == "deny" or value is False:
                cost = "The denial holds at every autonomy, so a lane may be unable to do its task."
                yield CostlySetting(".".join(keys), source, cost)
    if env.get("OPENCODE_DB") == ":memory:":
        yield CostlySetting("OPENCODE_DB", "the environment", "There is no chat, no usage and no resume.")
