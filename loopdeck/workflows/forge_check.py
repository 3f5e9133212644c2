"""What `doctor` and `rehearse` say about the forge. This blocks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from loopdeck.board.offers import waiting
from loopdeck.board.sources import find_tracker, task_source
from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model.charter import Charter, LoopFacts, Tracker, by_pull
from loopdeck.model.errors import Refusal
from loopdeck.model.rehearsal import RehearsalStep, StepResult
from loopdeck.repo.git import Git
from loopdeck.repo.target import Target, find_target


def check_forge(git: Git, tracker: Tracker, remote: str = "") -> list[RehearsalStep]:
    """With a `tracker` that is no forge, only what pull requests need is checked."""
    try:
        return list(_steps(git, tracker, remote))
    except Refusal as refusal:
        return [RehearsalStep("forge", StepResult.FAILED, str(refusal))]


def check_pulls(git: Git, target: Target, facts: LoopFacts, *, auto_merge: bool) -> list[RehearsalStep]:
    """Access to the target's repository, and the checks that its pull requests will wait for."""
    from loopdeck.forge.forge import open_forge
    from loopdeck.forge.pulls import pulls_of

    steps = check_forge(git, Tracker(), target.remote)
    if steps[0].result is StepResult.FAILED:
        return steps
    try:
        ruled = pulls_of(open_forge(git, target.remote)).required_checks(target.branch)
    except Refusal as refusal:
        return [*steps, RehearsalStep("pulls", StepResult.FAILED, str(refusal))]
    if names := dict.fromkeys((*ruled, *(facts.ci_required or ()))):
        step = RehearsalStep("pulls", StepResult.OK, f"Pull requests into {target.branch} need: {', '.join(names)}.")
    elif auto_merge and facts.ci_required is None:
        detail = f"No check is required on {target.branch}, so one that starts over a minute late may miss the merge."
        fix = "Require your checks on the forge, or write `ci-required:` with their names or `none` in LOOP.md."
        step = RehearsalStep("pulls", StepResult.WARNING, detail, fix)
    else:
        step = RehearsalStep("pulls", StepResult.OK, f"No check is required on {target.branch}.")
    return [*steps, step]


def check_needs(git: Git, charter: Charter, facts: LoopFacts, tracker: Tracker) -> list[RehearsalStep]:
    """Nothing, for a repository that uses no forge."""
    steps = check_forge(git, tracker) if tracker.is_forge else []
    if by_pull(charter, facts):
        try:
            target = find_target(git, charter.target or facts.landing_branch)
            steps += check_pulls(git, target, facts, auto_merge=charter.auto_merge)
        except Refusal as refusal:
            steps.append(RehearsalStep("pulls", StepResult.FAILED, str(refusal)))
    return list(dict.fromkeys(steps))


def check_repository(root: Path) -> list[RehearsalStep]:
    """The same, by the newest charter and LOOP.md. A mistake in either is for `lint` to name."""
    charter, facts = Charter(root.name, 0, ()), LoopFacts()
    with suppress(Refusal):
        facts = read_loopmd(root)
    with suppress(Refusal):
        charter = read_charter(newest) if (newest := layout.newest_charter(root)) else charter
    return check_needs(Git(root), charter, facts, find_tracker(root))


def _steps(git: Git, tracker: Tracker, remote: str) -> Iterator[RehearsalStep]:
    from loopdeck.forge.forge import open_forge  # Imported late: most repositories need no HTTP client.

    if tracker.is_forge:
        forge = open_forge(git, kind=tracker.kind, repository=tracker.repository)
    else:
        forge = open_forge(git, remote)
    found, address = forge.repository(), forge.address
    rights = found.get("permissions") or {}
    if not rights.get("push") or found.get("archived"):
        detail = f"{forge.me} may not write to {address.url}."
        yield RehearsalStep("forge", StepResult.FAILED, detail, "Ask for write access, or log in as someone else.")
        return
    if missing := forge.missing_scopes():
        detail = f"The token for {address.site} lacks {' and '.join(missing)}."
        yield RehearsalStep("forge", StepResult.FAILED, detail, "Make one that may write issues and repositories.")
        return
    yield RehearsalStep("forge", StepResult.OK, f"{forge.me} may write to {address.url}.")
    url = urlsplit(git.run("config", "--get", f"remote.{address.remote}.url").text)
    if url.scheme.startswith("http") and (url.password or len(url.username or "") >= 20):
        detail = f"The URL of {address.remote} has a token in it, which lanes and gates can read."
        yield RehearsalStep("forge", StepResult.WARNING, detail, "Move the token to git's credential helper.")
    if not tracker.is_forge:
        return
    if not found.get("has_issues"):
        detail = f"{address.url} has issues turned off."
        yield RehearsalStep("issues", StepResult.FAILED, detail, "Turn them on, or set `tracker-repo` in LOOP.md.")
        return
    if not (forge.is_github or rights.get("admin")) and forge.is_owned_by_organisation():
        detail = "Gitea tells only an admin who has write access, so everybody else counts as a stranger."
        yield RehearsalStep("issues", StepResult.WARNING, detail, "Accept their issues, or use an admin's token.")
    board = task_source(git.cwd, tracker).read()
    if board.stale:
        yield RehearsalStep("issues", StepResult.FAILED, board.stale)
    elif board.offers:
        yield RehearsalStep("issues", StepResult.WARNING, waiting(board.offers))
    else:
        ready = sum(task.status == board.config.default_status for task in board.tasks)
        yield RehearsalStep("issues", StepResult.OK, f"Open issues labelled ready: {ready}.")
