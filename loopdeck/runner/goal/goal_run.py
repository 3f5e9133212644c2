"""Where a goal's things are, and what is settled when it is set. This blocks."""

from __future__ import annotations

import re
import secrets
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.agents import health, sandboxing
from loopdeck.loop.goal import criteria
from loopdeck.loop.goal.rules import new_goal
from loopdeck.loop.goal.state import Goal, GoalLocation
from loopdeck.loop.policy import MINUTE, Policy, Route
from loopdeck.model.charter import Charter, LoopFacts
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalCounts
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import Autonomy
from loopdeck.model.text import typeable
from loopdeck.providers import registry
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.target import Target, find_target
from loopdeck.runner.known_gate import RunWithoutCharter, charter_for
from loopdeck.runner.record import RunRecord
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

MAX_TEXT = 20_000
STUCK_CHECKS = 6


class GoalRun(RunWithoutCharter):
    """A run with an empty charter and one worktree. Its logs are in the state folder, not in the repository."""

    @classmethod
    def of(cls, goal: Goal, paths: DeckPaths, settings: Callable[[], Settings]) -> GoalRun:
        place = goal.place
        id = "-".join(filter(None, (goal.name, place.branch.rpartition("-")[2])))
        record = RunRecord(id, Charter(paths.root.name, 0, ()), LoopFacts(), Target(place.target), place.worktree)
        return cls(record, paths, Git(paths.root), settings)

    def gated(self, goal: Goal) -> GoalRun:
        """For the merge, which runs as the repository's gate needs it."""
        if not (goal.gate and goal.gate.commands):
            return self
        return replace(self, record=replace(self.record, charter=charter_for(self.root, goal.gate)))

    @property
    def name(self) -> str:
        return self.record.id.partition("-")[0]

    @property
    def folder(self) -> Path:
        return self.paths.state / "goals"

    def worktree(self, workspace: str) -> Path:
        return Path(self.record.worktrees)


def set_goal(
    name: str,
    text: str,
    checks: Sequence[str],
    provider: str,
    confirmed: bool,
    root: Path,
    settings: Settings,
    env: Mapping[str, str],
) -> Goal:
    text, given = typeable(text), criteria.given(checks)
    if not text:
        raise Refusal('Say what the goal is, such as "make the importer skip blank lines".')
    if len(text) > MAX_TEXT:
        raise Refusal(f"A goal may have {MAX_TEXT:,} characters. Save it in a file, and name that in the goal.")
    found = registry.get(provider or health.pick(settings, env))
    health.require(settings, env, found)
    own, loop = settings.goal, settings.loop
    # Without given criteria, a read-only turn proposes some first.
    for level in (own.autonomy,) if given else (own.autonomy, Autonomy.PLAN):
        sandboxing.check_unattended(found, level, None)
    caps = GoalCounts(own.max_turns, STUCK_CHECKS, own.max_minutes * MINUTE, own.max_tokens)
    policy = Policy(
        name,
        gate=(),
        routes={LaneRole.WORKER: (Route(found.name, autonomy=own.autonomy),)},
        lanes=1,
        silence_s=loop.silence_minutes * MINUTE,
        background_s=loop.background_minutes * MINUTE,
        # The cap on time takes the tripwire's place, so it has to come first.
        tripwire_s=2 * caps.worked_s + MINUTE,
    )
    return new_goal(time.time(), text, _place(root, text, settings, env), caps, policy, given, confirmed=confirmed)


def _place(root: Path, text: str, settings: Settings, env: Mapping[str, str]) -> GoalLocation:
    git = Git(root, env)
    if not is_repository(root) or not git.resolve("HEAD"):
        return GoalLocation(str(root))
    if not git.ok("symbolic-ref", "--quiet", "HEAD"):
        raise Refusal("HEAD is detached, and a goal is merged into the branch that it starts from. Check one out.")
    target = find_target(git)
    # A branch named `loop` leaves no room for any under that name.
    prefix = "loop-goal" if git.resolve("refs/heads/loop") else "loop"
    leaf = f"{slug(text)}-{secrets.token_hex(3)}"
    worktree = settings.worktree_root(root).resolve() / f"loop-{leaf}"
    return GoalLocation(str(root), target.branch, git.resolve(target.ref), f"{prefix}/{leaf}", str(worktree))


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain)[:5])[:32].strip("-") or "goal"
