"""One table of actions feeds the keys, the menus, the help and the palette."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopdeck.ui.main_screen import MainScreen

Run = Callable[["MainScreen"], Awaitable[object] | None]


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    """Stable: the `keys` setting uses it."""
    key: str
    """The default key; empty for an action that is only in the palette and menus."""
    label: str
    run: Run
    """A coroutine runs in the background, where it can wait for a popup. A `Refusal` is shown to the owner."""
    applies: Callable[[MainScreen], bool] = lambda screen: True
