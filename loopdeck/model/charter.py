"""A loop's charter and a repository's LOOP.md, as they were read."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Opening
from loopdeck.model.states import Autonomy
from loopdeck.model.task import Task

NEEDS_OWNER = "needs-owner"


class Land(StrEnum):
    LOCAL = "local"
    PUSH = "push"
    ASK = "ask"
    PR = "pr"


TRACKERS = ("backlog", "github", "gitea")


@frozen
class Tracker:
    """Where a repository keeps its tasks."""

    kind: str = ""
    """One of `TRACKERS`. Empty means Backlog.md."""
    repository: str = ""
    """`OWNER/NAME`, if the issues are not in the remote's own repository."""

    @property
    def is_forge(self) -> bool:
        return self.kind in ("github", "gitea")


@frozen
class Selector:
    kind: str
    """`label`, `milestone`, `status`, `priority`, `type` or `id`."""
    value: str


@frozen
class WaveRow:
    task: str
    title: str = ""
    scope: str = ""
    route: str = "worker"
    """`worker` or `senior`."""
    why: str = ""
    """Why the task needs a senior lane."""
    note: str = ""


@frozen
class Charter:
    repo: str
    number: int
    gate: tuple[str, ...]
    """One or more commands. Each is run and judged separately, so that one of them may already fail on the base."""
    lanes: int = 3
    aim: str = ""
    harness: str = ""
    root: str = ""
    provider: str = ""
    """The provider for roles that have none in the settings. It defaults to the charter's harness."""
    routes: tuple[str, ...] = ()
    """The providers that those roles may use, best first after `provider`."""
    autonomy: Autonomy | None = None
    """The autonomy of lanes that write. With None the settings decide, and their default is `edit`."""
    network: bool = False
    land: Land | None = None
    """With None, the loop pushes if there is a remote."""
    target: str = ""
    """The branch to land on; empty for the repository's default."""
    priorities: tuple[Selector, ...] = ()
    """Highest priority first. If empty, the loop takes every task."""
    exclude_ids: tuple[str, ...] = ()
    exclude_labels: tuple[str, ...] = ()
    """Lower-case. `needs-owner` is excluded whether it is here or not."""
    lane_gate: str = ""
    """A quicker command that checks a single candidate in place of the gate."""
    setup: str = ""
    gate_route: str = "local"
    """Free text. `runner_command` is the part of it that can be run."""
    runner_command: str = ""
    """What gates are sent through, such as `ssh builder`; empty for this machine."""
    junit: str = ""
    """A glob, relative to the checkout, of the JUnit reports that the gate writes."""
    red_commands: tuple[str, ...] = ()
    """The commands of `gate` that fail at base."""
    red_tests: tuple[str, ...] = ()
    """The JUnit tests that fail at base, as `classname::name`."""
    guarded_paths: tuple[str, ...] = ()
    """Globs, in addition to the default ones."""
    standing_path: str = ""
    standing_sha256: str = ""
    authority: tuple[str, ...] = ()
    live: str = ""
    overnight: str = ""
    host: str = ""
    budget: float | None = None
    """When the loop admits nothing more and closes out, in seconds since the epoch."""
    first_wave: tuple[WaveRow, ...] = ()
    decisions: tuple[str, ...] = ()
    unhonoured: tuple[str, ...] = ()
    """A sentence for each key or value that loopdeck cannot honour, to be shown before the run."""
    path: str = ""
    sha256: str = ""
    sandbox: bool = False
    openings: tuple[Opening, ...] = ()
    """What the loop's sandboxes allow in addition to the settings."""
    tracker: str = ""
    """One of `TRACKERS`; empty to go by LOOP.md."""
    auto_merge: bool = False
    """With `land: pr`, loopdeck merges a pull request that is green. Otherwise that is left to people."""

    @property
    def name(self) -> str:
        return f"loop{self.number}"


def excluded_label(charter: Charter, task: Task) -> str:
    for label in task.labels:
        if (name := label.lower()) == NEEDS_OWNER or name in charter.exclude_labels:
            return label
    return ""


@frozen
class LoopFacts:
    """The contents of LOOP.md. A repository without that file gets the defaults."""

    guarded: bool = False
    """`tier: guarded`: all work here is guarded."""
    gate: str = ""
    guarded_paths: tuple[str, ...] = ()
    ci_status: str = ""
    """A command with `{sha}` in it."""
    ci_max_minutes: int = 30
    landing_branch: str = ""
    release_on_push: bool = False
    deploy_on_push: bool = False
    lane_brief: str = ""
    lands_by_pull: bool = False
    ci_required: tuple[str, ...] | None = None
    """The checks that a pull request needs besides those of the forge's rules. None when the key is missing."""
    unhonoured: tuple[str, ...] = ()
    traps: str = ""
    tracker: Tracker = Tracker()

    def tracker_for(self, charter: Charter) -> Tracker:
        return Tracker(charter.tracker or self.tracker.kind, self.tracker.repository)


def by_pull(charter: Charter, facts: LoopFacts) -> bool:
    return charter.land is Land.PR if charter.land else facts.lands_by_pull


def uses_forge(charter: Charter, facts: LoopFacts) -> bool:
    return facts.tracker_for(charter).is_forge or by_pull(charter, facts)
