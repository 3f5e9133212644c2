"""A charter's `host:`."""

from __future__ import annotations

import socket

from loopdeck.model.errors import Refusal


def check_host(loop: str, host: str) -> None:
    here = socket.gethostname()
    if host and host.lower() not in (here.lower(), here.lower().partition(".")[0]):
        raise Refusal(f"{loop} runs on {host}, and this is {here}. Run it there, or change `host:`.")
