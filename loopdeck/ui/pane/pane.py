"""The widget that shows a terminal and, when it has the keyboard, types into it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widget import Widget

from loopdeck.terminal import keys
from loopdeck.terminal.emulator.screen import FOCUS_REPORTS
from loopdeck.terminal.input import Input
from loopdeck.terminal.terminal import Terminal
from loopdeck.ui.pane import frame, outer_terminal
from loopdeck.ui.pane.browser import ScrollbackBrowser
from loopdeck.ui.pane.pointer import WHEEL_LINES, MouseHandler
from loopdeck.ui.pane.surface import CellGrid
from loopdeck.ui.pane.view import Viewport, inverted

_FRAME_S = 1 / 60
_WATCHED_FRAME_S = 1 / 30
_ECHO_S = 0.03
"""Output this soon after a key is painted at once."""
PAUSE_S = 0.5
"""After `wait_for_pause`, text and Enter are dropped until the keyboard has been still for this long."""


class TerminalPane(CellGrid):
    """It takes no border or padding: give those to a container around it."""

    @dataclass
    class Resized(Message):
        pane: TerminalPane
        cols: int
        rows: int

    @dataclass
    class KeyboardChanged(Message):
        pane: TerminalPane

    class TypingDropped(Message):
        """Posted once for each `wait_for_pause` that drops a key."""

    def __init__(
        self,
        terminal: Terminal | None = None,
        *,
        leave_keys: Iterable[str] = keys.DEFAULT_LEAVE_KEYS,
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.has_keyboard = False
        self._leave_keys = keys.leave_keys(leave_keys)
        self._browser: ScrollbackBrowser | None = None
        self._focus_before: Widget | None = None
        self._unsubscribe: Callable[[], None] | None = None
        self._draw_timer: asyncio.TimerHandle | None = None
        self._drawn_at = 0.0
        self._room = (0, 0)
        self._to_copy = ""
        self.on_typed: Callable[[], None] = lambda: None
        self._drops_until, self._has_dropped = 0.0, False
        self._adopt(terminal)

    @property
    def browsing(self) -> bool:
        return self._browser is not None

    def show(self, terminal: Terminal | None) -> None:
        if terminal is not self.terminal:
            # Keys meant for one agent must never run on into another.
            self.release_keyboard()
            self._stop_watching()
            self._adopt(terminal)
            self.change_with_next_frame()
            self._watch_terminal()
        self._draw()

    def _adopt(self, terminal: Terminal | None) -> None:
        self.terminal = terminal
        self._view = Viewport(terminal.emulator.screen) if terminal else None
        self._pointer = MouseHandler(terminal, self._view) if terminal and self._view else None
        self._bells = 0

    # Drawing

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, lambda screen: self._draw(), immediate=True)

    def on_resize(self) -> None:
        self._watch_terminal()
        self._draw()

    def on_show(self) -> None:
        self.on_resize()

    def on_hide(self) -> None:
        self.release_keyboard()
        self._stop_watching()

    def on_unmount(self) -> None:
        self._let_go()
        self._stop_watching()

    def _watch_terminal(self) -> None:
        size = self.size if self.is_attached else None
        if size and (size != self._room or not self._unsubscribe):
            self._room = size
            self.post_message(self.Resized(self, *size))
            if self.terminal and not self._unsubscribe:
                self._unsubscribe = self.terminal.show_to(self._output_arrived)

    def _stop_watching(self) -> None:
        if self._unsubscribe:
            self._unsubscribe()
        self._unsubscribe, self._room = None, (0, 0)

    def _output_arrived(self) -> None:
        if not self.terminal or self.terminal.in_frame:
            return
        now = time.monotonic()
        wait_s = self._drawn_at + (_FRAME_S if self.has_keyboard else _WATCHED_FRAME_S) - now
        if wait_s <= 0 or now - self.terminal.typed_at < _ECHO_S:
            self._draw()
        elif not self._draw_timer:
            self._draw_timer = asyncio.get_running_loop().call_later(wait_s, self._draw_when_due)

    def _draw_when_due(self) -> None:
        self._draw_timer = None
        self._output_arrived()

    def _draw(self) -> None:
        if self._draw_timer:
            self._draw_timer.cancel()
        self._draw_timer, self._drawn_at = None, time.monotonic()
        width, height = self._room
        if not width or not self.is_showing:
            return
        if not self._view:
            rows, caret = frame.empty(height)
        elif self._browser:
            rows, caret = frame.browsing(self._view, self._browser, width, height - 1)
        else:
            rows, caret = frame.live(self._view, width, height)
            caret = caret if self.has_keyboard else None
            if self.has_keyboard and self._bells != self._view.screen.bells:
                self._bells = self._view.screen.bells
                self.app.bell()
        if caret and not self.driver:
            rows[caret.y] = inverted(rows[caret.y], caret.x, caret.x + 1)
        self.present(rows, width, caret)

    # The keyboard

    def take_keyboard(self) -> None:
        if self.terminal and self._view and not self.has_keyboard:
            self._take_focus()
            self._stop_browsing()
            self.has_keyboard = True
            self._bells, self._view.screen.on_copy = self._view.screen.bells, self._copy
            if self.driver:
                self.driver.router.holder = self
            self.receive(Input("focus", b"\x1b[I"))
            self._keyboard_moved()

    def wait_for_pause(self) -> None:
        """For when a dialog comes under the owner's fingers, which what they are typing must not answer."""
        self._drops_until, self._has_dropped = time.monotonic() + PAUSE_S, False

    def _drops(self, item: Input) -> bool:
        now = time.monotonic()
        if now >= self._drops_until or not _is_text(item):
            return False
        self._drops_until = now + PAUSE_S
        if not self._has_dropped:
            self._has_dropped = True
            self.post_message(self.TypingDropped())
        return True

    def browse(self, search: bool = False, instead: str = "") -> None:
        """`instead` is text to browse in place of the scrollback, for a full-screen program, which has none."""
        if self._view and not self._browser:
            self._take_focus()
            self._let_go()
            if instead:
                self._view = Viewport.of_text(instead, self._room[0], max(self._room[1] - 1, 1))
                self._pointer = None
            self._browser = ScrollbackBrowser(self._view, max(self._room[1] - 1, 1), search=search)
            self._keyboard_moved()

    def browse_instead(self, text: str) -> None:
        """Replace the text that is being browsed. A search goes on in the new text."""
        if self._browser:
            height = max(self._room[1] - 1, 1)
            self._view, self._pointer = Viewport.of_text(text, self._room[0], height), None
            self._browser = self._browser.moved_to(self._view, height)
            self._draw()

    def release_keyboard(self) -> None:
        if self.has_keyboard or self._browser:
            self._let_go()
            if self._view:
                self._view.scrolled_to = self._view.selection = None
            if self.screen.focused is self:
                before = self._focus_before
                self.screen.set_focus(before if before and before.is_attached and before.focusable else None)
            self._keyboard_moved()

    def _take_focus(self) -> None:
        for other in self.screen.query(TerminalPane):
            if other is not self:
                other.release_keyboard()
        if self.screen.focused is not self:
            self._focus_before = self.screen.focused
        self.can_focus = True
        self.screen.set_focus(self, scroll_visible=False)

    def _let_go(self) -> None:
        if self.has_keyboard and self._view:
            self.receive(Input("focus", b"\x1b[O"))
            self._view.screen.on_copy = None
        if self.driver and self.driver.router.holder is self:
            self.driver.router.holder = None
        self.has_keyboard, self._drops_until = False, 0.0
        self._stop_browsing()

    def _stop_browsing(self) -> None:
        self._browser = None
        if self.terminal and self._view and self._view.screen is not self.terminal.emulator.screen:
            self._adopt(self.terminal)

    def _keyboard_moved(self) -> None:
        self.can_focus = self.has_keyboard or self.browsing
        self._draw()
        self.post_message(self.KeyboardChanged(self))

    def receive(self, item: Input) -> None:
        """Input from the owner while this pane has the keyboard."""
        if not (self.terminal and self._view):
            return
        screen = self._view.screen
        if item.kind == "focus":
            if screen.has(FOCUS_REPORTS):
                self.terminal.type(item.data)
        elif item.kind == "key" and keys.plain(item.data) in self._leave_keys:
            self.release_keyboard()
        elif not self._drops(item):
            self.terminal.type((keys.paste if item.kind == "paste" else keys.for_program)(item.data, screen))
            self.on_typed()
            if self._view.scrolled_to is not None or self._view.selection:
                self._view.scrolled_to = self._view.selection = None
                self._draw()

    def pressed_at(self, x: int, y: int) -> None:
        if not self.region.contains(x, y):
            self.release_keyboard()

    def on_blur(self) -> None:
        # Textual also drops the focus when the owner turns to another window, and that is not leaving the pane.
        if self.app.app_focus and self.screen.focused is not self:
            self.release_keyboard()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.has_keyboard or self.browsing

    def on_key(self, event: events.Key) -> None:
        """With the raw driver, keys for the program bypass Textual, so only those for the scrollback arrive here."""
        if not (self.has_keyboard or self._browser):
            return
        event.stop().prevent_default()
        typed = event.character if event.is_printable and "+" not in event.key else None
        key = typed.encode() if typed else keys.named(event.key)
        if not self._browser:
            self.receive(Input("key", key))
            return
        outcome = self._browser.press(event.key, typed, max(self._room[1] - 1, 1))
        if outcome == "copy" and self._view:
            self._copy(self._view.selected_text())
        if outcome != "stay" or keys.plain(key) in self._leave_keys:
            self.release_keyboard()
        self._draw()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self._browser:
            self._browser.paste(event.text)
            self._draw()
        elif self.has_keyboard:
            self.receive(Input("paste", event.text.encode(errors="replace")))

    def _copy(self, text: str) -> None:
        # One at a time, so that a program that copies in a loop cannot start processes without end.
        if text:
            idle, self._to_copy = not self._to_copy, text
            if idle:
                self.run_worker(self._copy_and_tell())

    async def _copy_and_tell(self) -> None:
        copied = ""
        while copied != self._to_copy:
            copied = self._to_copy
            message = await outer_terminal.copy(self.app, copied)
        self._to_copy = ""
        self.app.notify(message, markup=False)

    # The mouse

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self._pointer:
            self.capture_mouse()
            self._pointer.press(event, self._room[1], self.has_keyboard)
            self._draw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pointer:
            self._pointer.move(event, self._room[1], self.has_keyboard)
            if event.button:
                self._draw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        outcome = self._pointer and self._pointer.release(event, self._room[1])
        if outcome == "clicked" and not self._browser:
            self.take_keyboard()
        elif outcome == "selected" and self._view:
            self._copy(self._view.selected_text())
            self._view.selection = None
            self._draw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, up=True)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, up=False)

    def _wheel(self, event: events.MouseEvent, up: bool) -> None:
        event.stop()
        if self._browser:
            self._browser.scroll(-WHEEL_LINES if up else WHEEL_LINES, max(self._room[1] - 1, 1))
        elif self._pointer:
            self._pointer.wheel(event, up, self._room[1], self.has_keyboard)
        self._draw()


def _is_text(item: Input) -> bool:
    key = keys.plain(item.data) if item.kind == "key" else b"text"
    return key in (b"\r", b"\n") or key[:1] >= b" "
