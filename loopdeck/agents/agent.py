"""One running agent CLI: reads its screen whenever output pauses, and acts on what the screen shows."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from loopdeck.agents import notices, records, start_up, summary, turns
from loopdeck.agents.dialogs import STALE, DialogCards
from loopdeck.agents.feed import ConversationFeed
from loopdeck.agents.inbox import choose
from loopdeck.agents.outbox import FIRST_PROMPT, OWNER_FIRST_S, MessageSender, MessageStage, Outbox, takes_text
from loopdeck.agents.pane import Pane, PaneServices
from loopdeck.agents.records import AgentRecord
from loopdeck.agents.screen_watcher import ScreenWatcher
from loopdeck.agents.turns import Turn, TurnPhase
from loopdeck.model.agent import AgentTurnEnded, AgentView, Delivered, DeliveryFailed, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Reading
from loopdeck.model.states import DIALOG_STATES, Autonomy, State
from loopdeck.providers.ports import Provider, Script, Session
from loopdeck.terminal.host import Child
from loopdeck.terminal.terminal import Terminal

log = logging.getLogger(__name__)

SECOND_LOOKS_S = (0.45, 0.6, 0.6, 0.6, 3.0, 5.0, 21.0, 30.0)
"""Pauses between reads of a quiet screen, for rules that need time to pass.

After the last, only new output causes a read.
"""
FLICKER_S = 0.4
"""An unknown screen that is gone within this time was a repaint."""
START_S = 30.0
GREETING_S = 5.0
"""Output that flows for this long at the start is taken for the CLI's greeting, and not for work."""
FEED_EVERY_S = 1.0
BUSY_FEED_S = 2.5
TALL_ROWS = 200


class Agent(Pane):
    def __init__(
        self,
        record: AgentRecord,
        child: Child | None,
        terminal: Terminal,
        folder: Path,
        services: PaneServices,
        provider: Provider,
        session: Session,
        *,
        adopted: bool = False,
    ) -> None:
        super().__init__(record, child, terminal, folder, services)
        self.provider = provider
        self.reading = Reading(State.STARTING, "nothing is drawn yet")
        self._reader = start_up.StartUpReader(provider.screen.read)
        self.watcher = ScreenWatcher(
            terminal, self._reader.read, adopted=adopted, with_cues=provider.screen.knows_little, rebound=record.keys
        )
        self.feed = ConversationFeed(provider, folder, session, lambda: terminal.emulator.screen.title)
        self.outbox = Outbox(services.db, self.name)
        self.dialogs = DialogCards(record.spec, provider, self.watcher, self.feed, services.inbox)
        self._began_at = self._read_since = self._phase_since = time.monotonic()
        self._announced: StateChanged | None = None
        self._tall = terminal.rows == TALL_ROWS
        if self._tall:
            self.size = (terminal.cols, 40)
        self._delivering = False
        self._given_full = record.spec.autonomy is Autonomy.FULL
        self._level_seen: Autonomy | None = None
        """The last autonomy level that the screen showed, kept because a dialog hides it."""
        self._saved_pokes = -1
        self._shown: object = None

    @property
    def session(self) -> Session:
        return self.feed.session

    async def _watch(self) -> None:
        await self.feed.refresh()
        pauses = iter(SECOND_LOOKS_S)
        reading = await self.watcher.read_frame()
        while True:
            pokes, looked_at = self.watcher.pokes, time.monotonic()
            self.watcher.remember_layout()
            try:
                await self._observe(reading)
            except Refusal as refusal:
                log.warning("%s: %s", self.name, refusal)
            except Exception:
                log.exception("cannot follow %s", self.name)
            # Work that the screen does not show can end without any output.
            pause_s = FEED_EVERY_S if self.feed.background else next(pauses, None)
            if self.watcher.pokes != pokes or await self.watcher.changed(pause_s):
                pauses = iter(SECOND_LOOKS_S)
                if reading.state is State.WORKING:
                    reading = await self.watcher.read_while_busy(reading, looked_at, self.services.rounds)
                    continue
            reading = await self.watcher.read_frame()

    def _is_before_first_turn(self) -> bool:
        """Whether this is an agent of a loop or goal whose current process has not begun a turn yet."""
        spec, phase, feed = self.record.spec, self.record.turn.phase, self.feed
        typed = self._delivering or any(message.stage is not MessageStage.QUEUED for message in self.outbox.waiting)
        if not spec.owner or spec.as_written or typed or feed.requests:
            return False
        return phase is TurnPhase.NONE or (phase is TurnPhase.LAUNCHED and not feed.prompts and not feed.reply_count)

    def _with_unseen(self, reading: Reading) -> Reading:
        """The reading with what only the feed knows."""
        if reading.autonomy is Autonomy.ASK and self.feed.asking_level:
            reading = replace(reading, autonomy=self.feed.asking_level)
        # Not set while the agent works, because `background` would then mean that its input box is free for a message.
        unseen = self.feed.background and reading.state is not State.WORKING
        return replace(reading, background=True) if unseen else reading

    async def _observe(self, seen: Reading) -> None:
        now, before = time.monotonic(), self.reading
        reading = self.reading = self._with_unseen(seen)
        moved = (reading.state, reading.background) != (before.state, before.background)
        ending = self.record.turn.open and reading.state is not State.WORKING
        streaming = reading.state is State.WORKING and self.watcher.quiet_s < FLICKER_S
        due = now - self.feed.read_at >= (BUSY_FEED_S if streaming else FEED_EVERY_S)
        if moved or ending or reading.dialog != before.dialog or due:
            await self.feed.refresh()
            reading = self.reading = self._with_unseen(seen)
        if moved or reading.background != before.background:
            self._read_since = now
        held_s = now - self._read_since
        starting = self.state is State.STARTING and now - self._began_at < START_S
        if reading.state is State.UNKNOWN:
            if held_s < FLICKER_S or (starting and not self.provider.screen.knows_little):
                return
        elif reading.inferred and starting and not self.record.turn.open and held_s < GREETING_S:
            return
        elif reading.state is State.IDLE and not reading.background and held_s >= turns.REPLY_LAG_S:
            self.feed.requests.clear()
        if (wait_s := start_up.holds_up_after(reading)) and self._is_before_first_turn() and self.capture().strip():
            if held_s >= wait_s:
                self._reader.take_for_trust(reading)
                self.watcher.poke()
            self.dialogs.withdraw()
            self._announce_state(Reading(State.STARTING, "a screen that may hold up the start"), again=False)
            return
        self._remember(reading)
        self.dialogs.observe(reading, now, held_s, self._make_tall)
        notices.observe(self, self.provider, self.outbox, reading, held_s, self.watcher.untouched_s)
        self._follow_turn(reading, min(held_s, now - self._phase_since))
        if self.outbox.waiting and not self._delivering and self._may_deliver(reading):
            self._delivering = True
            self.tasks.start(self._deliver())
        self._show()
        if moved or (self.watcher.quiet_s > FLICKER_S and self._saved_pokes != self.watcher.pokes):
            self._saved_pokes = self.watcher.pokes
            await self.save_screen()

    def _remember(self, reading: Reading) -> None:
        record, session = self.record, self.session
        before = replace(record)
        record.session, record.transcript = session.id, session.transcript
        if reading.draft is not None or reading.state in DIALOG_STATES:
            record.resuming = False
        if reading.autonomy:
            self._level_seen = reading.autonomy
            if not (record.spec.owner or record.spec.command or self._fixed_at_full):
                # Some modes show as `full` but still check each action. Storing `full` would widen them on the next
                # start.
                widened = reading.autonomy is Autonomy.FULL and not self._given_full
                record.spec = replace(record.spec, autonomy=Autonomy.EDIT if widened else reading.autonomy)
        if record != before:
            records.save(self.services.db, record)

    def _set_turn(self, turn: Turn) -> None:
        if (turn.number, turn.phase) != (self.record.turn.number, self.record.turn.phase):
            self._phase_since = time.monotonic()
        if turn != self.record.turn:
            self.record.turn = turn
            self._save_record()

    def _save_record(self) -> None:
        try:
            records.save(self.services.db, self.record)
        except Refusal as refusal:
            log.warning("%s", refusal)

    def _report_end(self, words: str) -> None:
        record = self.record
        if record.turn.number > record.reported_turn:
            record.reported_turn, record.last_words = record.turn.number, summary.last_sentence(words)
            # A loop or goal reads its own agents' replies.
            record.unread = not record.spec.owner
            self._save_record()

    def mark_read(self) -> None:
        if self.record.unread:
            self.record.unread = False
            self._save_record()
            self.services.changed()

    def rename(self, name: str) -> None:
        super().rename(name)
        self.outbox.move_to(name)
        self.dialogs.rename(name)
        self.watcher.poke()

    def _follow_turn(self, reading: Reading, held_s: float) -> None:
        before, feed = self.record.turn, self.feed
        turn = before
        if not self._delivering:
            little = self.provider.screen.knows_little
            turn = turns.advance(
                before, reading, held_s, prompted=little or bool(feed.prompts), replies=feed.reply_count
            )
            turn = turns.gone_quiet(turn, reading, held_s) if little else turn
            self._set_turn(turn)
        closed = turn.phase if before.open else None
        if turn.number > before.number:
            self.mark_read()
        if closed in (TurnPhase.FAILED, TurnPhase.QUIET):
            self._report_end(reading.message)
        self._announce_state(reading, again=closed is TurnPhase.FAILED and before.phase is TurnPhase.TAKEN)
        if closed is TurnPhase.ENDED and not self.outbox.waiting:
            reply = feed.reply if feed.reply_count > turn.replies else ""
            self._report_end(reply)
            self.services.announce(AgentTurnEnded(self.name, turn.number, reply))
        elif closed is TurnPhase.DROPPED:
            self.outbox.begin_with(self.record.spec.prompt)
            self._fail(self.outbox.waiting[0].id, "The agent was never seen to take its first prompt.")
        elif turn.phase is not before.phase and reading.state is State.IDLE:
            self.watcher.poke()

    def _announce_state(self, reading: Reading, *, again: bool) -> None:
        state, phase = reading.state, self.record.turn.phase
        # Until a new prompt has an effect, the screen still shows the state of the previous turn.
        if phase is TurnPhase.LAUNCHED and state is State.IDLE:
            state = State.STARTING
        elif phase is TurnPhase.TAKEN and (state is State.IDLE or state in turns.FAILED):
            state = State.WORKING
        elif state is State.TRUST and self.record.spec.shares_start_up and not self.dialogs.start_up:
            state = State.STARTING
        message = reading.message if state is reading.state else ""
        dialog = self.dialogs.start_up if state is State.TRUST else None
        event = StateChanged(self.name, state, reading.background, message, reading.resumes_itself, dialog)
        if state is not self.state:
            self.since = time.time()
        self.state, self.message = state, message
        if event != self._announced or again:
            self._announced = event
            self.services.announce(event)

    def _show(self) -> None:
        shown = (self.view(), self.record.turn, self.feed.entry_count)
        if shown != self._shown:
            self._shown = shown
            self.services.changed()

    @property
    def takes_messages(self) -> bool:
        return self.provider.screen.finds_input_box

    def send(self, text: str, key: str = "") -> None:
        if not self.takes_messages:
            raise Refusal(
                f"loopdeck cannot tell when typing to {self.name} is safe, so it types nothing. Use its pane, "
                f"or describe the input box as `providers.{self.provider.name}.screen.input`."
            )
        self.outbox.add(text, key)
        self.watcher.poke()
        self.services.changed()

    def take_messages(self, *, only: tuple[str, ...] = ("",), but: tuple[str, ...] = ()) -> list[str]:
        """Remove the waiting messages whose keys have these prefixes, to return them in a tool's reply.

        The owner's own messages are never taken: those are always typed.
        """
        queued = [each for each in self.outbox.waiting if each.stage is MessageStage.QUEUED]
        keyed = [each for each in queued if each.key not in ("", FIRST_PROMPT)]
        taken = [each for each in keyed if each.key.startswith(only) and not each.key.startswith(but)]
        if self._delivering or not taken:
            return []
        for message in taken:
            self.outbox.mark(message, MessageStage.SENT)
            self.services.announce(Delivered(self.name, message.key))
        self.services.changed()
        return [message.text for message in taken]

    def _may_deliver(self, reading: Reading) -> bool:
        busy = self.record.turn.open and not (reading.background and self.record.turn.phase is TurnPhase.BUSY)
        untouched = self.outbox.waiting[0].stage is MessageStage.QUEUED
        clear = not (reading.draft and untouched) and self.watcher.untouched_s >= OWNER_FIRST_S
        return takes_text(reading) and clear and not busy

    async def _deliver(self) -> None:
        message = self.outbox.waiting[0]
        try:
            async with self.watcher.keyboard:
                await self.feed.refresh()
                replies = self.feed.reply_count
                if not await MessageSender(
                    self.outbox, message, self.watcher, self.provider.screen, self.feed
                ).deliver():
                    return
            self._set_turn(self.record.turn.next(TurnPhase.TAKEN, replies))
            self.mark_read()
            self._announce_state(replace(self.reading, state=State.WORKING, message=""), again=False)
            self.outbox.mark(message, MessageStage.SENT)
            self.services.announce(Delivered(self.name, message.key))
        except Refusal as refusal:
            self._fail(message.id, str(refusal))
        finally:
            self._delivering = False
        self.watcher.poke()

    def _fail(self, id: int, reason: str) -> None:
        message = next(each for each in self.outbox.waiting if each.id == id)
        self.outbox.mark(message, MessageStage.FAILED)
        notices.undelivered(self, message, reason)
        self.services.announce(DeliveryFailed(self.name, message.key, reason))

    async def refuse(self, item: InboxItem, reason: str) -> None:
        """Answer a dialog with No while the owner is away, and tell the agent why."""
        dismiss = self.provider.screen.dismiss
        if dismiss is None or item.card.kind != State.QUESTION:
            await self.services.inbox.answer(item.id, choose(item.card, "no", reason))
            return
        await asyncio.sleep(self.provider.screen.settle_s)
        async with self.watcher.keyboard:
            reading = await self.watcher.read_frame()
            self.services.inbox.open_item(item.id)
            if reading.state is not State.QUESTION or reading.dialog is None or reading.dialog.covered:
                raise Refusal(STALE)
            # Queue the reason first, so that the interrupted turn is not reported as finished.
            self.send(reason, f"refused:{item.id}")
            await self.watcher.run(dismiss(reading.dialog))

    async def leave_limit_menu(self) -> None:
        """Close the menu that a CLI shows at a usage limit without choosing anything, since it hides the input box."""
        async with self.watcher.keyboard:
            reading, dismiss = await self.watcher.read_frame(), self.provider.screen.dismiss
            if dismiss and reading.state is State.LIMITED and reading.dialog:
                await self.watcher.run(dismiss(reading.dialog))

    async def command(self, name: str) -> None:
        script = self.provider.commands.get(name)
        if script is None:
            raise Refusal(f"{self.provider.label} has no `{name}`.")
        if name == "interrupt":
            await self._play(partial(self._interrupt, script), at_empty_box=False)
        else:
            await self._play(script, at_empty_box=True)

    def _interrupt(self, script: Callable[[Reading], Script], reading: Reading) -> Script:
        if reading.state is not State.WORKING and not reading.resumes_itself:
            raise Refusal(f"{self.name} is {reading.state}, so there is no turn to interrupt.")
        return script(reading)

    @property
    def _fixed_at_full(self) -> bool:
        return self.provider.full_is_fixed and self.record.spec.autonomy is Autonomy.FULL

    async def set_autonomy(self, level: Autonomy) -> None:
        change = self.provider.autonomy
        if change is None or self._fixed_at_full:
            raise Refusal(f"{self.provider.label} cannot change its autonomy while it runs. Start a new agent.")
        if level in (Autonomy.ASK, Autonomy.EDIT) and self.feed.asking_level not in (None, level):
            raise Refusal(f"{self.provider.label} cannot change to `{level}` while it runs. Start a new agent.")
        await self._play(lambda reading: change(reading, level), at_empty_box=False)
        self.record.spec = replace(self.record.spec, autonomy=level)
        self._given_full = level is Autonomy.FULL
        records.save(self.services.db, self.record)

    async def _play(self, script: Callable[[Reading], Script], *, at_empty_box: bool) -> None:
        if self.child is None:
            raise Refusal(f"{self.name} has exited. Resume it first.")
        async with self.watcher.keyboard:
            reading = await self.watcher.read_frame()
            if reading.state in DIALOG_STATES:
                raise Refusal(f"{self.name} has a dialog open. Answer that first.")
            if at_empty_box and (not takes_text(reading) or reading.draft):
                why = "has a draft in its input box" if reading.draft else f"is {reading.state}"
                raise Refusal(f"{self.name} {why}. This needs an idle agent with an empty input box.")
            await self.watcher.run(script(reading))

    def _make_tall(self, tall: bool) -> bool:
        """Make the terminal tall so that a cut-off dialog can be read whole, or undo that. True if the size changed."""
        if tall == self._tall:
            return False
        self._tall = tall
        self.resize(*self.size)
        return True

    def resize(self, cols: int, rows: int) -> None:
        before = (self.terminal.cols, self.terminal.rows)
        super().resize(cols, TALL_ROWS if self._tall else rows)
        self.size = (cols, rows)
        if (self.terminal.cols, self.terminal.rows) != before:
            self.watcher.resized()

    async def exited(self, message: str) -> None:
        await self.stop_reading()
        await self.feed.refresh()
        self.dialogs.withdraw()
        notices.withdraw(self)
        await super().exited(message)

    def retire(self, successor: Pane | None) -> None:
        super().retire(successor)
        # Break the reference cycle, so that the scrollback and chat are freed now and not at the next full collection.
        self.watcher.close()

    @property
    def progress(self) -> int:
        return self.feed.entry_count

    def is_in(self, state: State) -> bool:
        if state is State.IDLE and (self.outbox.waiting or self.record.turn.open or self.reading.background):
            return False
        if state is self.state and state in DIALOG_STATES:
            return bool(self.services.inbox.find(f"dialog:{self.name}") or self.dialogs.start_up)
        return state is self.state

    def view(self) -> AgentView:
        # loopdeck sets no autonomy on the owner's own command line, so assume `full` unless the screen shows less.
        # The same goes for a level that the provider cannot set.
        spec = self.record.spec
        launched = Autonomy.FULL if spec.as_written or spec.autonomy not in self.provider.levels else spec.autonomy
        shown = Autonomy.FULL if self._fixed_at_full else self.reading.autonomy or self._level_seen or launched
        return replace(
            super().view(),
            # A sandboxed CLI always runs at `full`, so show the level that the agent was started for.
            autonomy=launched if self.record.spec.sandbox else shown,
            abilities=abilities(self.provider),
            background=self.reading.background and self.child is not None,
            queued=len(self.outbox.waiting),
            context=self.feed.context,
            unread=self.record.unread,
            last_words=self.record.last_words,
            doing=summary.activity(self.feed.entries) if self.state is State.WORKING else "",
        )


def abilities(provider: Provider) -> frozenset[str]:
    transcript = provider.transcript
    has = {"chat": transcript.resumes, "resume": transcript.resumes, "fork": transcript.forks}
    return frozenset(name for name, there in (has | {"autonomy": bool(provider.autonomy)}).items() if there).union(
        provider.commands
    )
