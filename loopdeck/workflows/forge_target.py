"""The target of pull requests, which is the remote's branch and not the local one. This blocks."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.model.errors import Refusal
from loopdeck.model.text import gist
from loopdeck.repo.git import Git
from loopdeck.repo.pull_branch import fetch_tip
from loopdeck.repo.target import Target


def on_forge(git: Git, local: Target) -> tuple[Target, list[str]]:
    """The same branch on the remote, freshly fetched, and what the owner should know of it."""
    # It brings an HTTP client with it, which a deck without pull requests should not wait for.
    from loopdeck.forge.address import find_address

    find_address(git, local.remote)
    target, name, notices = replace(local, on_forge=True), f"{local.remote}/{local.branch}", []
    try:
        tip = fetch_tip(git, target)
    except Refusal as refusal:
        if not (tip := git.resolve(target.ref)):
            raise Refusal(f"Pull requests start from {name}, which cannot be fetched: {gist(str(refusal))}") from None
        notices.append(f"{name} cannot be fetched, so work starts from the last fetch: {gist(str(refusal))}")
    if not tip:
        raise Refusal(f"{local.remote} has no branch {local.branch} to open pull requests into. Push it first.")
    if not git.contains(target.ref, local.ref):
        notices.append(f"Your {local.branch} has commits that {name} lacks. Lanes start without them.")
    return target, notices


def refuse_owners_commits(git: Git, work: str, local: Target, target: Target) -> None:
    """Work that began on commits which the owner has not pushed would publish them too."""
    start = git.run("merge-base", work, local.ref).text
    if start and (theirs := git.out("log", "--format=%h %s", "-5", start, "--not", target.ref, "--")):
        raise Refusal(
            f"This work began on commits of {local.branch} that {local.remote} lacks, and its pull request would "
            f"publish them. Get them onto {local.remote}/{local.branch} first:\n{theirs}"
        )
