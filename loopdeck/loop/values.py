"""A task, as the runner gives it to the rules."""

from __future__ import annotations

from loopdeck.model.frozen import frozen
from loopdeck.model.loop import LaneRole


@frozen
class Ticket:
    """What the rules need to know of an unfinished task."""

    id: str
    title: str
    check: str = ""
    criteria: tuple[str, ...] = ()
    role: LaneRole = LaneRole.WORKER
    guarded: bool = False
    """Known to be guarded before any file has changed, by the repository's tier or the task's scope."""
    hold: str = ""
    """Why the board keeps it from starting."""
    waits_for: tuple[str, ...] = ()
    started: bool = False
    parked: bool = False
    admitted: bool = True
    """The charter's priorities match it and its exclusions do not."""
    verify_on: str = ""
    """The date of its `verify:` label: it lands now, and its evidence comes then."""
    revision: str = ""
    """Changes with every edit of the owner's."""
    origin: str = ""
    """Tells it from another task that has had, or will have, the same id."""
    gone: bool = False
    """It is Done on the board, but its work is no longer on the target."""
    excluded_by: str = ""
    """A label of its that the charter excludes, such as `needs-owner`."""

    @property
    def text_digest(self) -> str:
        return self.revision.partition(".")[0]

    def is_other_than(self, earlier: Ticket) -> bool:
        """A renamed file with the same text is still the same task."""
        return bool(earlier.origin) and self.origin != earlier.origin and self.revision != earlier.revision
