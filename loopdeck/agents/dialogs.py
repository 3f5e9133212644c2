"""Shows an agent's dialog as an inbox card, and answers it only while the screen still matches that card."""

from __future__ import annotations

import time
from collections.abc import Callable

from loopdeck.agents.feed import ConversationFeed
from loopdeck.agents.inbox import Inbox
from loopdeck.agents.screen_watcher import ScreenWatcher
from loopdeck.agents.start_up import shared_form
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Dialog, Option, Reading, Role
from loopdeck.model.signals import ToolRequest
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import squashed, typeable
from loopdeck.providers.ports import Provider

UNFINISHED_S = 0.4
"""A dialog that looks incomplete gets this long to be drawn to its end."""
UNREAD_S = 2.0
"""A CLI reports a dialog up to this long before it draws it."""
OWNERS_KEY_S = 3.0
"""On a busy machine a CLI can take this long to react to a key that the owner has pressed."""
SHOW = Option("Bring it to the front")
STALE = "The dialog has changed or closed since the card was made, so the answer is stale. Nothing was sent."


@frozen
class SeenDialog:
    """A dialog as the screen showed it."""

    state: State
    dialog: Dialog
    cols: int

    def same(self, other: SeenDialog | None) -> bool:
        if other is None or self.state is not other.state:
            return False
        mine, theirs = self._texts(), other._texts()
        # White space is ignored only after a resize, because otherwise it matters: `rm a b` is not `rm ab`.
        return mine == theirs or (self.cols != other.cols and [*map(squashed, mine)] == [*map(squashed, theirs)])

    def _texts(self) -> list[str]:
        return [self.dialog.title, self.dialog.subject, *(option.label for option in self.dialog.options)]


@frozen
class PostedDialog:
    item: InboxItem
    seen: SeenDialog
    request: ToolRequest | None

    @property
    def whole(self) -> bool:
        return self.request is not None or not self.seen.dialog.cut


class DialogCards:
    def __init__(
        self, spec: AgentSpec, provider: Provider, watcher: ScreenWatcher, feed: ConversationFeed, inbox: Inbox
    ) -> None:
        self._name, self._provider, self._watcher, self._feed, self._inbox = spec.name, provider, watcher, feed, inbox
        self._key, self._spec = f"dialog:{spec.name}", spec
        self.start_up: StartUpDialog | None = None
        """The dialog that is kept out of the inbox, because the agent `shares_start_up`."""
        self._seen: SeenDialog | None = None
        self._seen_at = 0.0
        self._posted: PostedDialog | None = None
        self._answering = False
        self._answered_at = 0.0

    def rename(self, name: str) -> None:
        """An open dialog gets a new card when the screen is next read."""
        self.withdraw()
        self._name, self._key = name, f"dialog:{name}"

    def _see(self, reading: Reading) -> SeenDialog | None:
        dialog = reading.dialog if reading.state in DIALOG_STATES else None
        seen = SeenDialog(reading.state, dialog, self._watcher.terminal.cols) if dialog else None
        if seen and not (self._seen and seen.same(self._seen) and seen.dialog.covered == self._seen.dialog.covered):
            self._seen_at = time.monotonic()
        self._seen = seen
        return seen

    def observe(self, reading: Reading, read_at: float, held_s: float, make_tall: Callable[[bool], bool]) -> None:
        """Post, update or withdraw the card to match the screen. `held_s` is how long the state has been the same."""
        # A reading from before an answer would bring the answered card back.
        if self._answering or read_at < self._answered_at:
            return
        seen = self._see(reading)
        if seen is None:
            if reading.state in DIALOG_STATES and held_s >= UNREAD_S:
                self._posted = None
                self._post(self._unread_card(reading), None)
            else:
                self.withdraw()
            if reading.state not in DIALOG_STATES:
                make_tall(False)
            return
        request, posted = self._request(seen.dialog), self._posted
        if posted and seen.same(posted.seen) and not self._settled(posted):
            adds = request and not posted.request and (request.diff or not posted.whole)
            if not adds and (posted.whole or seen.dialog.cut):
                return
        elif posted:
            self.withdraw()
        if seen.dialog.cut or len(seen.dialog.options) < 2:
            if time.monotonic() - self._seen_at < UNFINISHED_S:
                return
            if seen.dialog.cut and not (request and request.diff) and make_tall(True):
                self._seen = None
                return
        item = self._post(self._card(seen, request), None if seen.dialog.cut else seen.dialog)
        self._posted = PostedDialog(item, seen, request)

    def _post(self, card: Card, whole: Dialog | None) -> InboxItem:
        if card.kind != State.TRUST or not self._spec.shares_start_up:
            self.start_up = None
            return self._inbox.post(self._key, card)
        self._inbox.withdraw(self._key)
        self.start_up = shared_form(card, whole, self._spec.cwd)
        return InboxItem("", self._key, card, time.time())

    async def answer_start_up(self, wording: str, option: int) -> None:
        if self._posted is None or self.start_up is None or self.start_up.wording != wording:
            raise Refusal(STALE)
        await self.answer(self._posted.item, Choice((option,)))

    def _settled(self, posted: PostedDialog) -> bool:
        """Whether the card's tool call is over. A dialog that looks the same is then about another call."""
        return posted.request is not None and self._feed.requests.get(posted.request.id) != posted.request

    def withdraw(self) -> None:
        self._posted = self.start_up = None
        self._inbox.withdraw(self._key)

    def _request(self, dialog: Dialog) -> ToolRequest | None:
        matches = self._provider.events.matches
        found = {
            (each.tool, each.text, each.diff): each for each in self._feed.requests.values() if matches(dialog, each)
        }
        return next(iter(found.values())) if len(found) == 1 else None

    def _card(self, seen: SeenDialog, request: ToolRequest | None) -> Card:
        dialog = seen.dialog
        options, note = dialog.options, ""
        if dialog.cut and not request:
            note = "Part of this is not on the agent's screen, so it can only be approved in the pane."
        if dialog.covered and not options:
            options, note = (SHOW,), f"The dialog is hidden ({dialog.covered})."
        text, diff = (request.text, request.diff) if request else (dialog.subject, "")
        takes_reason = any(option.role is Role.NO for option in options) and seen.state is not State.TRUST
        return Card(seen.state, self._name, dialog.title, text, options, diff, dialog.multiple, takes_reason, note)

    def _unread_card(self, reading: Reading) -> Card:
        note = "loopdeck cannot read this dialog's options. Answer it in the pane."
        return Card(reading.state, self._name, "Waiting for you", reading.message, note=note)

    async def answer(self, item: InboxItem, choice: Choice) -> str:
        """Press the keys for a choice. Returns the words that have to follow as a message, if any."""
        async with self._watcher.keyboard:
            await self._feed.refresh()
            posted = self._posted
            if posted is None or posted.item != item or self._settled(posted):
                raise Refusal(STALE)
            chosen = [item.card.options[index] for index in choice.options]
            refuses = all(option.role is Role.NO for option in chosen)
            if not (posted.whole or refuses or chosen == [SHOW]):
                raise Refusal("Part of this request is not on the screen, so it is not approved unseen. Open the pane.")
            self._answering = True
            try:
                await self._uncover(posted)
                follows = "" if chosen == [SHOW] else await self._press(posted, choice, chosen)
                self.withdraw()
            finally:
                self._answering, self._answered_at, self._seen = False, time.monotonic(), None
                self._watcher.poke()
            return follows

    async def _uncover(self, posted: PostedDialog) -> None:
        reading = await self._watcher.read_frame()
        if not (reading.dialog and reading.dialog.covered):
            return
        uncover = self._provider.screen.uncover
        if uncover is None:
            raise Refusal(f"The dialog is hidden ({reading.dialog.covered}). Answer it in the pane.")
        await self._watcher.run(uncover(reading))

    async def _press(self, posted: PostedDialog, choice: Choice, chosen: list[Option]) -> str:
        screen = self._provider.screen
        while True:
            seen = self._see(await self._watcher.read_frame())
            if seen is None or not seen.same(posted.seen) or seen.dialog.covered:
                raise Refusal(STALE)
            stood_s, untouched_s = time.monotonic() - self._seen_at, self._watcher.untouched_s
            early_s = screen.settle_s - stood_s
            # The owner's last key may still be on its way to closing this dialog, and ours would reach the next.
            if untouched_s < stood_s + screen.settle_s:
                early_s = max(early_s, OWNERS_KEY_S - untouched_s)
            if early_s <= 0:
                break
            await self._watcher.changed(early_s)
        text, roles = typeable(choice.text), {option.role for option in chosen}
        within = Role.TEXT in roles or (Role.NO in roles and seen.dialog.takes_reason)
        await self._watcher.run(screen.answer(seen.dialog, Choice(choice.options, text if within else "")))
        if posted.request:
            self._feed.requests.pop(posted.request.id, None)
        return "" if within else text
