"""Which key does what, after the owner's settings, and how that is told to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from textual.binding import Binding
from textual.content import Content

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.ui import look

HELP_COLS = 48


@frozen
class Shortcut:
    name: str
    """The `keys` setting uses it, so it never changes."""
    key: str
    """The default key; empty for an action that is only in the palette and menus."""
    label: str


class Keymap:
    def __init__(
        self, groups: Mapping[str, Sequence[Shortcut]], chosen: Mapping[str, str], leave_keys: Sequence[str]
    ) -> None:
        self._groups = groups
        self.labels = {each.name: each.label for group in groups.values() for each in group}
        if unknown := sorted(set(chosen) - set(self.labels)):
            raise Refusal(f"keys.{unknown[0]} in the settings names no action. There are: {', '.join(self.labels)}.")
        self.leave = " or ".join(map(look.key_name, leave_keys))
        self._actions: dict[str, str] = {}
        # The owner's choices come last, so that they take a key from the action that has it by default.
        defaults = {each.name: each.key for group in groups.values() for each in group if each.name not in chosen}
        for name, keys in {**defaults, **chosen}.items():
            for binding in Binding.make_bindings([Binding(keys, name)] if keys else []):
                self._actions[binding.key] = name

    def action(self, key: str) -> str | None:
        return self._actions.get(key)

    def key(self, name: str) -> str:
        return next((key for key, action in self._actions.items() if action == name), "")

    def shown(self, name: str) -> str:
        return look.key_name(key) if (key := self.key(name)) else ""

    def hint(self, name: str, label: str, gap: str = " ") -> Content:
        """Empty for an action that has no key."""
        return look.hint(key, label, gap) if (key := self.key(name)) else Content()

    def help(self, width: int) -> Content:
        moving = [
            ("j k", "Move; tab changes the list"),
            ("enter", "Type in the selected pane"),
            *((key, "Stop typing in it") for key in self.leave.split(" or ")),
            ("1-9", "Choose a card's option by its number"),
            (self.shown("palette"), "Find an action by name; some have no key"),
        ]
        groups = {"Moving": moving} | {
            title: [(self.shown(action.name), action.label) for action in actions]
            for title, actions in self._groups.items()
        }
        count = max(width // HELP_COLS, 1)
        key_cols = max(len(key) for entries in groups.values() for key, _ in entries)

        def row(key: str, label: str) -> Content:
            return look.hanging(look.text(f"{key:>{key_cols}}  ", look.KEY), label, width // count - 1)

        blocks = [
            look.joined([look.line(title, "bold"), *(row(key, label) for key, label in entries if key)], "\n")
            for title, entries in groups.items()
        ]
        return look.columns(blocks, count, width // count)
