"""What is left on disk, with its size, and what can be done about it."""

from __future__ import annotations

from collections.abc import Awaitable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Resize

from loopdeck.model.figures import plural
from loopdeck.model.worktrees import DiskEntry, DiskState, size
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.screens.base import ReadOnlyPopup, frame
from loopdeck.ui.screens.prompts import Confirm
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import Text

LOOKS = {
    DiskState.IN_USE: ("▶", look.GOOD),
    DiskState.UNMERGED: ("●", look.WARN),
    DiskState.SPARE: ("○", ""),
    DiskState.DISCARDED: ("✗", look.MUTED),
}
MEANINGS = {
    DiskState.IN_USE: "In use {}.",
    DiskState.UNMERGED: "Clearing leaves it. It holds {}.",
    DiskState.SPARE: "Can be cleared: {}.",
    DiskState.DISCARDED: "Discarded {}.",
}
NONE = "Nothing is left on disk. Each agent that you start gets a worktree, which stays when you close the agent."
WIDEST_NAME = 32


async def confirm_discard(app: DeckApp, name: str, closes: list[str]) -> bool:
    words = f"This closes {', '.join(closes)}, and removes" if closes else "This removes"
    words += " the worktree and its branch. The work is saved first, and the list of worktrees can bring it back."
    return bool(await app.ask(Confirm(f"Discard the work of {name}?", words)))


class WorktreesScreen(ReadOnlyPopup[str]):
    """Ends with the name of a pane to show."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("c", "clear"), Binding("x,X", "remove"), Binding("R", "reload")]

    def __init__(self) -> None:
        super().__init__()
        self._entries: dict[str, DiskEntry] = {}
        self._rows, self._about = Rows(empty="Measuring…"), Text(classes="status")
        self._box = frame("Worktrees", {"esc": "back"}, self._rows, self._about)
        self._busy = False

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.action_reload()

    def action_reload(self) -> None:
        self.run_worker(self.app.guarded(self._load()), exclusive=True)

    async def _load(self) -> None:
        entries = await self.app.deck.worktrees.entries()
        self._entries = {f"{each.state is DiskState.DISCARDED}:{each.name}": each for each in entries}
        self._rows.when_empty(NONE)
        self._draw()

    def on_resize(self, event: Resize) -> None:
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        entries = self._entries.values()
        room = max(min(self._rows.size.width - 23, WIDEST_NAME), 8)
        width = min(max((look.line(each.name).cell_length for each in entries), default=0), room)
        self._rows.show({key: _row(each, width, self._rows.size.width > 60) for key, each in self._entries.items()})
        total = size(sum(each.bytes for each in entries)) if entries else ""
        self._box.border_title = look.joined([Content("Worktrees"), Content(total)])
        self._describe()

    @property
    def _entry(self) -> DiskEntry | None:
        return self._entries.get(self._rows.selected or "")

    @property
    def _spare(self) -> list[DiskEntry]:
        return [each for each in self._entries.values() if each.state is DiskState.SPARE]

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def _describe(self) -> None:
        entry, keys = self._entry, {}
        self._about.display = entry is not None
        if entry is None:
            return
        if entry.state is DiskState.DISCARDED:
            keys = {"enter": "bring back", "x": "delete"}
        elif entry.kind != "gate":
            keys = {"enter": "open", "x": "remove" if entry.state is DiskState.SPARE else "discard"}
        elif entry.state is DiskState.SPARE:
            keys = {"x": "remove"}
        where = "" if entry.state is DiskState.DISCARDED else _from_home(entry.path)
        meaning = look.line(MEANINGS[entry.state].format(entry.note.removesuffix(".")))
        self._about.show(look.joined([meaning, look.line(where, look.MUTED), look.hints(keys)], "\n"))
        clear = {"c": f"clear {size(sum(each.bytes for each in self._spare))} spare"} if self._spare else {}
        self._box.show_keys(clear | {"esc": "back"})

    def _change(self, work: Awaitable[None]) -> None:
        async def run() -> None:
            try:
                await work
            finally:
                self._busy = False
                if self.is_attached:
                    self.action_reload()

        self._busy = True
        self.app.attempt(run())

    def _say(self, words: str) -> None:
        self._about.show(look.line(words, look.MUTED))

    def on_option_list_option_selected(self) -> None:
        if (entry := self._entry) and entry.kind != "gate" and not self._busy:
            self._change(self._open(entry))

    async def _open(self, entry: DiskEntry) -> None:
        worktrees = self.app.deck.worktrees
        if entry.state is DiskState.DISCARDED:
            self._say(f"Bringing {entry.name} back…")
            started = await worktrees.restore(entry.name)
            self.app.warn(started.warning)
            name = started.name
        else:
            name = entry.agents[0] if entry.agents else (await worktrees.open_shell(entry.name)).name
        if self.is_active:
            self.dismiss(name)

    def action_clear(self) -> None:
        if self._spare and not self._busy:
            self._change(self._clear(self._spare))

    async def _clear(self, entries: list[DiskEntry]) -> None:
        names = tuple(each.name for each in entries)
        words = f"{', '.join(names)}\n\nNo work is lost. Dependencies, caches and build output in them are deleted."
        if await self.app.ask(Confirm(f"Remove {plural(len(names), 'spare folder')}?", words)):
            self._say("Removing…")
            cleared = await self.app.deck.worktrees.clear(names)
            self.app.tell(f"{size(sum(each.bytes for each in cleared.removed))} freed.")
            for each in cleared.kept:
                self.app.warn(f"{each.name} stays. {MEANINGS[each.state].format(each.note)}")

    def action_remove(self) -> None:
        if (entry := self._entry) and not self._busy:
            self._change(self._remove(entry))

    async def _remove(self, entry: DiskEntry) -> None:
        worktrees = self.app.deck.worktrees
        if entry.state is DiskState.SPARE:
            await self._clear([entry])
        elif entry.state is DiskState.DISCARDED:
            if await self.app.ask(Confirm(f"Delete {entry.name} for good?", "Its work cannot be brought back then.")):
                await worktrees.forget(entry.name)
        elif entry.kind != "gate" and await confirm_discard(self.app, entry.name, list(entry.agents)):
            self._say(f"Discarding {entry.name}…")
            await worktrees.discard(entry.name)


def _from_home(path: str) -> str:
    return f"~/{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else path


def _row(entry: DiskEntry, name_width: int, with_branch: bool) -> Content:
    glyph, style = LOOKS[entry.state]
    name = entry.name
    if len(name) > name_width:
        # The names of compared agents differ only at their ends.
        name = f"{name[: name_width // 3]}…{name[name_width // 3 + 1 - name_width :]}"
    # Discarded work is in git, and "0 kB" would read as if it were gone.
    taken = size(entry.bytes) if entry.bytes else ""
    return Content.assemble(
        (f"{glyph} ", style),
        look.line(name).truncate(name_width, ellipsis=True, pad=True),
        (f"  {entry.state:9}", style),
        f" {taken:>7}  ",
        look.line(entry.branch if with_branch else "", look.MUTED),
    )
