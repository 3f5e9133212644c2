"""A loop's charter and a repository's LOOP.md, as they were read."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from loopdeck.model.sandbox import Opening
from loopdeck.model.states import Autonomy


class Land(StrEnum):
    LOCAL = "local"
    PUSH = "push"
    ASK = "ask"


@dataclass(frozen=True, slots=True)
class Selector:
    kind: str
    """`label`, `milestone`, `status`, `priority`, `type` or `id`."""
    value: str


@dataclass(frozen=True, slots=True)
class WaveRow:
    task: str
    title: str = ""
    scope: str = ""
    route: str = "worker"
    """`worker` or `senior`."""
    why: str = ""
    """Why it takes a senior."""
    note: str = ""


@dataclass(frozen=True, slots=True)
class Charter:
    repo: str
    number: int
    gate: tuple[str, ...]
    """One or more commands. Each is run and judged by itself, so that one may be red at base."""
    lanes: int = 3
    aim: str = ""
    harness: str = ""
    root: str = ""
    provider: str = ""
    """For the roles that the settings give no provider. It is the harness when the charter names none."""
    routes: tuple[str, ...] = ()
    """The providers that those roles may use, best first after `provider`."""
    autonomy: Autonomy | None = None
    """Of implementation lanes. None leaves it to the settings, and then it is `edit`."""
    network: bool = False
    land: Land | None = None
    """None pushes when there is a remote."""
    target: str = ""
    """The branch to land on; empty for the repository's default."""
    priorities: tuple[Selector, ...] = ()
    """Best first. With none, every task is admitted."""
    exclude_ids: tuple[str, ...] = ()
    exclude_labels: tuple[str, ...] = ()
    """Lower-case. `needs-owner` is excluded whether it is here or not."""
    lane_gate: str = ""
    """A quicker command that proves candidates in the gate's place."""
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
    """What its sandboxes let through, besides what the settings do."""

    @property
    def name(self) -> str:
        return f"loop{self.number}"


@dataclass(frozen=True, slots=True)
class LoopFacts:
    """LOOP.md. A repository without one has the defaults."""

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
    unhonoured: tuple[str, ...] = ()
