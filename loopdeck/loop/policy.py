"""What the charter and the settings allow a loop to do."""

from __future__ import annotations

from dataclasses import field

from loopdeck.model.charter import Land
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import Autonomy

MINUTE = 60.0
HOUR = 3600.0


@frozen
class Route:
    """One way to fill a role."""

    provider: str
    model: str = ""
    effort: str = ""
    autonomy: Autonomy = Autonomy.EDIT
    group: str = "default"
    """The provider's group of limits that this model draws on, besides the default one."""


@frozen
class Policy:
    name: str
    gate: tuple[str, ...]
    routes: dict[LaneRole, tuple[Route, ...]] = field(default_factory=dict)
    """Best first. A senior with none takes the worker's. With no reviewer the owner reviews; with no scout the
    tripwire takes its default; with no route to escalate to, it parks."""
    not_ready: dict[str, str] = field(default_factory=dict)
    """The charter's providers that have no route, since they were not ready when the loop opened, and why."""
    lanes: int = 3
    land: Land = Land.LOCAL
    lane_gate: tuple[str, ...] = ()
    gates_at_once: int = 1
    red_at_base: tuple[str, ...] = ()
    """The gate commands and JUnit tests that the charter names as already red."""
    review_commands: tuple[str, ...] = ()
    watch_ci: bool = False
    max_findings: int = 5
    """How many of the lanes' findings may join this loop's queue."""
    reserve_pct: float = 10.0
    """The share of each limit that is kept for the owner."""
    budget: float | None = None
    spending_cap_usd: float | None = None
    silence_s: float = 10 * MINUTE
    background_s: float = 30 * MINUTE
    tripwire_s: float = 4 * HOUR
    review_s: float = HOUR
    slot_wait_s: float = 5 * MINUTE
    """How long a lane keeps its slot while its question waits."""
    owner_wait_s: float = 2 * HOUR
    """How long the loop stays open when only the owner can move it."""
    merge_wait_s: float = 24 * HOUR
    """The same while gated work waits to be merged, which has to last through a night."""
    auto_merge: bool = False
    attended: bool = False
    """The owner waits for the landing, as for a goal's, so a red is told at once."""
    reviewers_run_tests: bool = False
    """Each has a sandbox in which it may."""

    def routes_for(self, role: LaneRole) -> tuple[Route, ...]:
        routes = self.routes.get(role, ())
        if not routes and role is LaneRole.SENIOR:
            return self.routes.get(LaneRole.WORKER, ())
        return routes
