"""What `doctor` and `rehearse` say about the forge. This blocks."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import urlsplit

from loopdeck.board.offers import waiting
from loopdeck.board.sources import task_source
from loopdeck.model.charter import Tracker
from loopdeck.model.errors import Refusal
from loopdeck.model.rehearsal import RehearsalStep, StepResult
from loopdeck.repo.git import Git


def check_forge(git: Git, tracker: Tracker, remote: str = "") -> list[RehearsalStep]:
    """With a `tracker` that is no forge, only what pull requests need is checked."""
    try:
        return list(_steps(git, tracker, remote))
    except Refusal as refusal:
        return [RehearsalStep("forge", StepResult.FAILED, str(refusal))]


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
