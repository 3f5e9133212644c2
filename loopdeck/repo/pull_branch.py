"""The git of a pull request's branch. It only ever grows, so that nothing is pushed with force."""

from __future__ import annotations

import threading
import time

from loopdeck.repo.compose import Composer
from loopdeck.repo.git import NO_HOOKS, Git
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import Target, fetch

_fetching = threading.Lock()
_fetched_at: dict[object, float] = {}


def fetch_tip(git: Git, target: Target, *, max_age_s: float = 0.0) -> str:
    """The remote's tip. Pull requests share one fetch, and two at once would fail on the ref's lock."""
    key, asked_at = (git.cwd, target.remote, target.branch), time.monotonic()
    with _fetching:
        if key in _fetched_at and _fetched_at[key] >= asked_at - max_age_s:
            return git.resolve(target.fetched_ref)
        began = time.monotonic()
        tip = fetch(git, target)
        if tip:
            _fetched_at[key] = began
        return tip


def take_in(composer: Composer, other: str, message: str) -> tuple[str, ...]:
    """Make the checkout's head contain `other`, and return the files that conflict."""
    git = composer.git
    if git.contains("HEAD", other):
        return ()
    if git.contains(other, "HEAD"):
        composer.checkout.switch(other, composer.log)
        return ()
    return composer.merge(other, message)


def take_in_squashed(composer: Composer, tip: str, squashed: str, message: str) -> tuple[str, ...]:
    """The same for a target that has the changes of `squashed` under other commits, which the head was built on.

    A plain merge would conflict wherever the head has changed what `squashed` added.
    """
    git = composer.git
    both = commit_tree(git, git.tree(tip), [tip, squashed], "The target, with what it has squashed")
    if conflicts := composer.merge(both, message):
        return conflicts
    git.write("reset", "--quiet", "--soft", "HEAD^", "--").checked()
    (git.own_dir / "MERGE_HEAD").write_text(f"{tip}\n")
    git.write(*NO_HOOKS, "commit", "--quiet", "-m", message, timeout_s=composer.timeout_s).checked()
    return ()
