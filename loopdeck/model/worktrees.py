"""What loopdeck has left on disk, for the owner to read."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen


class DiskState(StrEnum):
    IN_USE = "in use"
    UNMERGED = "unmerged"
    SPARE = "spare"
    """It holds nothing that the owner's checkout lacks, so clearing removes it."""
    DISCARDED = "discarded"


@frozen
class DiskEntry:
    name: str
    kind: str
    """Whose it is: `agent`, `loop`, `goal` or `gate`."""
    state: DiskState
    path: str
    branch: str
    bytes: int
    note: str
    agents: tuple[str, ...] = ()
    """The panes that are open in it."""


def size(count: int) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6)):
        if count >= factor:
            return f"{count / factor:.{1 if count < 10 * factor else 0}f} {unit}"
    return f"{count / 1e3:.0f} kB"
