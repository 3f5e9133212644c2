"""The colours of the owner's terminal: learning its palette, and doing without true colour where it has none."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from rich.color import Color, ColorSystem

from loopdeck.terminal.emulator.palette import OWNER_PALETTE

PALETTE_QUERY = "".join(f"\x1b]{name};?\x1b\\" for name in ("10", "11", *(f"4;{index}" for index in range(16))))

_REPORT = re.compile(rb"\x1b\](10|11|4;\d{1,3});rgba?:" + rb"/".join([rb"([0-9a-fA-F]{1,4})"] * 3))
_SGR = re.compile(r"\x1b\[[0-9:;]+m")
_EXTENDED = re.compile(r"(?<=[\[;])(?:([345]8);(?:2;(\d+);(\d+);(\d+)|5;\d+)|4:\d)")
_TRUE_COLOUR_TERMS = ("tmux", "direct", "kitty", "ghostty", "alacritty", "wezterm", "foot")


def learn(report: bytes) -> None:
    if match := _REPORT.match(report):
        red, green, blue = (int(channel, 16) * 255 // (16 ** len(channel) - 1) for channel in match.groups()[1:])
        if match[1] == b"10":
            OWNER_PALETTE.foreground = red, green, blue
        elif match[1] == b"11":
            OWNER_PALETTE.background = red, green, blue
        else:
            OWNER_PALETTE.indexed[int(match[1][2:])] = red, green, blue


def has_true_colour(environment: Mapping[str, str]) -> bool:
    """Also true inside tmux, which takes any colour and reduces it to what its own terminal can show."""
    term = environment.get("TERM", "")
    claimed = environment.get("COLORTERM") in ("truecolor", "24bit")
    return claimed or bool(environment.get("TMUX")) or any(name in term for name in _TRUE_COLOUR_TERMS)


def reduced(output: str) -> str:
    """The same output in 256 colours and with plain underlines."""
    return _SGR.sub(lambda match: _reduced_sgr(match[0]), output)


@lru_cache(4096)
def _reduced_sgr(sequence: str) -> str:
    return _EXTENDED.sub(_reduced_parameter, sequence)


def _reduced_parameter(match: re.Match[str]) -> str:
    if match[1] is None:
        return "4"
    if match[1] == "58":
        return "59"
    if match[2] is None:
        return match[0]
    return f"{match[1]};5;{Color.from_rgb(*map(int, match.groups()[1:])).downgrade(ColorSystem.EIGHT_BIT).number}"
