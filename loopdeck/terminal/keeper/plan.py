"""What a keeper is started with."""

from __future__ import annotations

from loopdeck.model.frozen import frozen


@frozen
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
