"""What a keeper is started with."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class KeeperPlan:
    deck_id: str
    root: str
    state: str
    socket: str
    control_socket: str
    lock: str
    log: str
    app: str
    """The module to run."""
    cols: int
    rows: int
