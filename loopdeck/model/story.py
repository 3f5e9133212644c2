"""What has happened to tasks: one task's story, the timeline of them all, and the news since the owner left."""

from __future__ import annotations

import time

from loopdeck.model.frozen import frozen
from loopdeck.model.loop import Phase

MARKS = {
    Phase.WORKING: ("▆", "working"),
    Phase.PROVING: ("▂", "proving"),
    Phase.REVIEW: ("◆", "in review"),
    Phase.TRIPPED: ("◆", "in review"),
    Phase.LANDING: ("»", "landing"),
    Phase.IN_PULL: ("»", "landing"),
    Phase.ASKING: ("?", "needs you"),
    Phase.APPROVAL: ("?", "needs you"),
    Phase.STAGED: ("?", "needs you"),
    Phase.QUEUED: ("·", "queued"),
    Phase.LANDED: ("✓", "landed"),
    Phase.PARKED: ("‖", "parked"),
}
_ENDS = (Phase.IN_PULL, Phase.LANDED, Phase.PARKED)


@frozen
class StoryEntry:
    """One thing that happened to a task."""

    at: float
    task: str
    heading: str = ""
    """Empty for an entry that only the timeline shows."""
    body: str = ""
    ok: bool | None = None
    round: bool = False
    """Set for a prompt to the task's lane, which begins a new round."""
    log: str = ""
    """A log file whose last lines are shown under `body`."""
    phase: Phase | None = None
    """The phase that begins here."""
    lane: str = ""


@frozen
class Story:
    task: str
    title: str
    facts: tuple[tuple[str, str], ...]
    beats: tuple[StoryEntry, ...]


@frozen
class TimelineRow:
    task: str
    title: str
    lanes: tuple[str, ...]
    phases: tuple[tuple[float, Phase], ...]
    """Each phase with the time at which it began."""


@frozen
class Timeline:
    loop: str
    start: float
    end: float
    tracks: tuple[TimelineRow, ...]

    def cells(self, track: TimelineRow, width: int) -> list[Phase | None]:
        """The longest phase in each slice of time. Landing or parking always gets a cell, even at the very end."""
        slice_s = max(self.end - self.start, 0.001) / width
        shares: list[dict[Phase, float]] = [{} for _ in range(width)]
        for (at, phase), until in zip(track.phases, [*(at for at, _ in track.phases[1:]), self.end], strict=True):
            begin, end = max((at - self.start) / slice_s, 0), (until - self.start) / slice_s
            first = min(int(begin), width - 1)
            if phase in _ENDS:
                shares[first][phase] = 2.0
                continue
            for cell in range(first, min(int(end), width - 1) + 1):
                shares[cell][phase] = shares[cell].get(phase, 0.0) + min(end, cell + 1) - max(begin, cell)
        return [max(share, key=share.__getitem__, default=None) for share in shares]

    def axis(self, width: int) -> str:
        form = "%H:%M:%S" if self.end - self.start < 900 else "%H:%M"
        start, end = (time.strftime(form, time.localtime(at)) for at in (self.start, self.end))
        return f"{start} {'─' * (width - len(start) - len(end) - 2)} {end}"


@frozen
class LiveOutput:
    """What a command has printed so far."""

    title: str
    text: str
    since: float


@frozen
class News:
    since: float
    landed: tuple[tuple[str, str], ...] = ()
    parked: tuple[tuple[str, str], ...] = ()
    waiting: tuple[tuple[str, str], ...] = ()
    """Each row of these three is a name and a line of detail."""

    @property
    def parts(self) -> dict[str, tuple[tuple[str, str], ...]]:
        parts = {"landed": self.landed, "parked": self.parked, "waiting for you": self.waiting}
        return {word: rows for word, rows in parts.items() if rows}
