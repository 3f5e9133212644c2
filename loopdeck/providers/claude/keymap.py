"""The owner's `keybindings.json`, which no launch can override."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from loopdeck.providers.claude.folders import config_folder
from loopdeck.providers.common.jsonl import as_record, as_records, json_file
from loopdeck.providers.common.keymap import OwnKeys, spelled
from loopdeck.providers.ports import KeyJob

_AT_THE_BOX = (
    (KeyJob.SUBMIT, "enter", "chat:submit"),
    (KeyJob.INTERRUPT, "escape", "chat:cancel"),
    (KeyJob.MODE, "shift+tab", "chat:cycleMode"),
    (KeyJob.STASH, "ctrl+s", "chat:stash"),
    (KeyJob.TRANSCRIPT, "ctrl+o", "app:toggleTranscript"),
)
_IN_MENUS = (
    (KeyJob.UP, "up", ("select:previous", "confirm:previous")),
    (KeyJob.DOWN, "down", ("select:next", "confirm:next")),
    (KeyJob.ACCEPT, "enter", ("select:accept", "confirm:yes")),
    (KeyJob.CANCEL, "escape", ("select:cancel", "confirm:no")),
)


def own_keys(env: Mapping[str, str]) -> Iterator[OwnKeys]:
    path = config_folder(env) / "keybindings.json"
    blocks = as_records(json_file(path).get("bindings"))

    def bound_in(context: str) -> dict[str, object]:
        """The file gives each key's action, or null for none. A key that it leaves out keeps its usual action."""
        own = (as_record(block.get("bindings")) for block in blocks if block.get("context") == context)
        return {spelled(key): action for bindings in own for key, action in bindings.items()}

    for job, usual, action in _AT_THE_BOX:
        bound = {usual: action, **(bound_in("Global") if action.startswith("app:") else {}), **bound_in("Chat")}
        yield OwnKeys(job, usual, [key for key in bound if bound[key] == action], action, str(path))
    # The screen does not show which of the two contexts a menu has, so only a key that works in both will do.
    for job, usual, actions in _IN_MENUS:
        select, confirm = ({usual: actions[0], **bound_in(context)} for context in ("Select", "Confirmation"))
        keys = [key for key in select if select[key] in actions and confirm.get(key) in actions]
        yield OwnKeys(job, usual, keys, " and ".join(actions), str(path))
