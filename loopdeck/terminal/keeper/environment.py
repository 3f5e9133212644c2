"""The variables that describe one login, and so go stale in a deck that outlives it."""

from __future__ import annotations

import os
from collections.abc import Mapping

REFRESHED = (
    "COLORFGBG",
    "COLORTERM",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "FORCE_COLOR",
    "GPG_TTY",
    "ITERM_SESSION_ID",
    "KITTY_WINDOW_ID",
    "KRB5CCNAME",
    "LC_TERMINAL",
    "NO_COLOR",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "STY",
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "VTE_VERSION",
    "WAYLAND_DISPLAY",
    "WINDOWID",
    "WT_SESSION",
    "XAUTHORITY",
    "XDG_SESSION_TYPE",
)


def of_this_login() -> dict[str, str | None]:
    return {name: os.environ.get(name) for name in REFRESHED}


def refresh(login: Mapping[str, str | None]) -> None:
    """Take over a new login's variables.

    Missing ones are removed, since they would point at a dead agent or display.
    """
    for name, value in login.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
