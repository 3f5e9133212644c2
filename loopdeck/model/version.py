"""The version of the protocol between the keeper, the app and the commands."""

from __future__ import annotations

PROTOCOL = 1
"""Raise it when a process of the previous release would misunderstand one of this release."""


def mismatch(running: object, asking: object) -> str:
    return (
        f"The running deck speaks protocol {running} and this loopdeck speaks {asking}: they are different releases. "
        "Run `loopdeck stop`, which works across releases and ends the agents, then open the deck again."
    )
