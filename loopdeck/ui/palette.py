"""The command palette's entries: the actions that apply, in the order of the help, each after its key."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from loopdeck.ui import answering, look
from loopdeck.ui.actions import ACTIONS
from loopdeck.ui.main_screen import MainScreen

KEY_COLS = len("space ")


class PaletteEntries(Provider):
    def _entries(self) -> Iterator[tuple[Content, str, Callable[[], object]]]:
        if isinstance(screen := self.screen, MainScreen):
            for name, action in ACTIONS.items():
                if name not in (*answering.LETTERS, "palette") and action.applies(screen):
                    key = look.text(f"{screen.keymap.shown(name)} ".rjust(KEY_COLS), look.KEY)
                    yield key, action.label, partial(screen.perform, name)
        yield Content(" " * KEY_COLS), "Change the theme, until the deck stops", self.app.action_change_theme

    async def discover(self) -> Hits:
        for key, label, run in self._entries():
            yield DiscoveryHit(key + label, run, text=label)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key, label, run in self._entries():
            if score := matcher.match(label):
                yield Hit(score, key + matcher.highlight(label), run, text=label)
