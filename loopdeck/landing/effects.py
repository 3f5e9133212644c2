"""What the landing queue asks the runner to do. Each is stored until it is answered, and may be repeated."""

from __future__ import annotations

from typing import Literal

from loopdeck.landing.values import Candidate, CheckPurpose
from loopdeck.model.frozen import frozen


@frozen
class RunCheck:
    """Run each command, once, in a clean checkout of the commit. Answered by `Checked`."""

    id: str
    purpose: CheckPurpose
    commands: tuple[str, ...]
    commit: str
    key: str
    """What the rules remember the result under."""
    tasks: tuple[str, ...] = ()
    workspace: str = ""
    """The lane folder that takes the log; empty for a batch."""
    batch: int = 0
    type: Literal["run_check"] = "run_check"


@frozen
class Compose:
    """Commit the candidates in order on `onto`, or on the target when that is empty. Answered by `Composed`.

    A loop's tasks become one commit each, and a goal's or an agent's branch is merged.
    With `merge_remote` there are no candidates: fetch, and merge the remote's branch with the target.
    """

    id: str
    batch: int
    candidates: dict[str, Candidate]
    onto: str = ""
    merge_remote: bool = False
    type: Literal["compose"] = "compose"


@frozen
class StageCommit:
    """Point the staging ref at a gated commit."""

    id: str
    commit: str
    type: Literal["stage"] = "stage"


@frozen
class MoveTarget:
    """Move the target from `base` to the gated `commit`.

    Answered by `Done` (also when the target already holds the commit), `TargetMoved` or `Collided`.
    """

    id: str
    base: str
    commit: str
    type: Literal["move_target"] = "move_target"


@frozen
class Push:
    """Push exactly this gated commit, without force. Answered by `Done` or `PushRefused`."""

    id: str
    commit: str
    approved: tuple[str, ...] = ()
    """Commits that loopdeck did not make and that the owner has agreed to push."""
    type: Literal["push"] = "push"


@frozen
class WatchCi:
    """Read `ci-status` until it ends or its time is up. Answered by `CiEnded`."""

    id: str
    commit: str
    type: Literal["watch_ci"] = "watch_ci"


LandingEffect = RunCheck | Compose | StageCommit | MoveTarget | Push
"""Those whose answers go back to the queue. What CI says is for the submitter."""
