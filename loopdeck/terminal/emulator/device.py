"""The parts of a terminal beyond its screen: replies to queries, the title, links, status reports, the bell."""

from __future__ import annotations

import re
from collections.abc import Callable
from urllib.parse import quote

from loopdeck import __version__
from loopdeck.model.screen import ProgramStatus
from loopdeck.terminal.emulator.palette import OWNER_PALETTE, Rgb
from loopdeck.terminal.emulator.pen import with_link
from loopdeck.terminal.emulator.screen import ALTERNATE_MODES, ANSI_MODES, ORIGIN, PRIVATE_MODES, EmulatorScreen
from loopdeck.terminal.emulator.status import apply_report, decode_base64
from loopdeck.terminal.emulator.text import without_unsafe

_MAX_TITLE = 512
_MAX_TITLE_STACK = 10
_MAX_LINK = 2083
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


class Device(EmulatorScreen):
    def __init__(self, columns: int, lines: int, scrollback: int, reply: Callable[[bytes], None]) -> None:
        self._reply = reply
        self.bells = 0
        self.calls, self.call_text = 0, ""
        """How often the program has rung or sent a notification, and the words of the last one."""
        self.on_copy: Callable[[str], None] | None = None
        """Called with text that the program wants on the clipboard. A program can never read the clipboard."""
        super().__init__(columns, lines, scrollback)

    def reset(self) -> None:
        super().reset()
        self.records: dict[str, ProgramStatus] = {}
        self.progress = 0
        self._titles: list[str] = []

    def bell(self, *args: object) -> None:
        self.bells += 1
        self._call("")

    def _call(self, text: str) -> None:
        self.calls, self.call_text = self.calls + 1, without_unsafe(text[:_MAX_TITLE])

    def write_process_input(self, data: str) -> None:
        self._reply(data.encode())

    def report_device_attributes(self, mode: int = 0, **kwargs: bool) -> None:
        if mode == 0:
            self.write_process_input("\x1b[?62;22c")

    def report_secondary_attributes(self, mode: int = 0) -> None:
        if mode == 0:
            self.write_process_input("\x1b[>1;10;0c")

    def report_version(self) -> None:
        self.write_process_input(f"\x1bP>|loopdeck {__version__}\x1b\\")

    def report_device_status(self, mode: int = 0) -> None:
        if mode == 5:
            self.write_process_input("\x1b[0n")
        elif mode == 6:
            self.write_process_input(f"\x1b[{self._position()}R")

    def report_private_status(self, mode: int = 0) -> None:
        if mode == 6:
            self.write_process_input(f"\x1b[?{self._position()}R")
        elif mode == 996:
            self.write_process_input(f"\x1b[?997;{1 if OWNER_PALETTE.dark else 2}n")

    def _position(self) -> str:
        top = self.margins.top if self.margins and self.has(ORIGIN) else 0
        return f"{max(self.cursor.y - top, 0) + 1};{min(self.cursor.x + 1, self.columns)}"

    def report_mode(self, mode: int = 0) -> None:
        self.write_process_input(f"\x1b[{mode};{2 - (mode in self.mode) if mode in ANSI_MODES else 0}$y")

    def report_private_mode(self, mode: int = 0) -> None:
        known = mode in PRIVATE_MODES or mode in ALTERNATE_MODES
        on = self.alternate if mode in ALTERNATE_MODES else self.has(mode)
        self.write_process_input(f"\x1b[?{mode};{2 - on if known else 0}$y")

    def report_kitty_flags(self) -> None:
        self.write_process_input(f"\x1b[?{self.kitty_flags}u")

    def window_operation(self, operation: int = 0) -> None:
        if operation == 18:
            self.write_process_input(f"\x1b[8;{self.lines};{self.columns}t")
        elif operation == 22:
            self._titles = [*self._titles, self.title][-_MAX_TITLE_STACK:]
        elif operation == 23 and self._titles:
            self.title = self._titles.pop()

    def operating_system_command(self, command: str, terminator: str) -> None:
        code, _, argument = command.partition(";")
        match code:
            case "0" | "2":
                self.set_title(without_unsafe(argument)[:_MAX_TITLE])
            case "8":
                link = quote(without_unsafe(argument.partition(";")[2][: _MAX_LINK + 1]), safe=_URL_PUNCTUATION)
                self.pen = with_link(self.pen, link if len(link) <= _MAX_LINK else "")
            case "9" if progress := re.match(r"4;([0-4])(?:;|$)", argument):
                self.progress = int(progress[1])
            # After a number, OSC 9 is one of ConEmu's other commands.
            case "9" if not re.match(r"\d+(?:;|$)", argument):
                self._call(argument)
            case "777" if argument.startswith("notify;"):
                self._call(argument.removeprefix("notify;").replace(";", ": ", 1))
            case "7501" if argument == "?":
                self.write_process_input("\x1b]7501;?\x1b\\")
            case "7501":
                apply_report(self.records, argument)
            case "10" | "11" | "12":
                for number, value in zip(range(int(code), 13), argument.split(";", 3), strict=False):
                    if value == "?":
                        colour = OWNER_PALETTE.background if number == 11 else OWNER_PALETTE.foreground
                        self._report_colour(str(number), colour, terminator)
            case "4":
                fields = argument.split(";", 512)
                for index, value in zip(fields[::2], fields[1::2], strict=False):
                    if value == "?" and index.isdecimal() and len(index) <= 3 and int(index) < 256:
                        self._report_colour(f"4;{int(index)}", OWNER_PALETTE.colour(int(index)), terminator)
            case "52":
                if self.on_copy and (text := decode_base64(argument.partition(";")[2])):
                    self.on_copy(text)

    def end_link(self) -> None:
        if " " in self.pen:
            self.pen = with_link(self.pen, "")

    def _report_colour(self, name: str, colour: Rgb, terminator: str) -> None:
        channels = "/".join(f"{channel * 257:04x}" for channel in colour)
        self.write_process_input(f"\x1b]{name};rgb:{channels}{terminator}")
