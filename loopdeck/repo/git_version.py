"""Whether this machine's git is new enough."""

from __future__ import annotations

import re
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.text import line
from loopdeck.repo.git import Git, GitError

OLDEST = (2, 30)
"""Before it, `rev-parse` has no `--end-of-options`, so no commit would be found."""
COMPLETE = (2, 36)
_FIX = "Install a newer one: on macOS with `xcode-select --install` or `brew install git`."


@frozen
class GitVersion:
    version: str
    usable: bool
    advice: str = ""


def find() -> GitVersion:
    try:
        said = Git(Path("/")).run("--version")
    except GitError:
        return GitVersion("", False, "git is not on PATH. Install it.")
    # Without Apple's developer tools, /usr/bin/git only says that they are missing.
    if said.code or not (found := re.search(r"(\d+)\.(\d+)(\.\d+)?", said.text)):
        return GitVersion("", False, f"git does not work: {line(said.reason).rstrip('.')}. {_FIX}")
    version, numbers = found[0], (int(found[1]), int(found[2]))
    if numbers < OLDEST:
        return GitVersion(version, False, f"git {version} is too old: loopdeck needs {_dotted(OLDEST)}. {_FIX}")
    if numbers < COMPLETE:
        lacks = "sparse checkouts, git-crypt with hooks, and hiding git's logins from lanes may not work"
        return GitVersion(version, True, f"Before git {_dotted(COMPLETE)}, {lacks}.")
    return GitVersion(version, True)


def require(root: Path) -> None:
    """Outside a repository, a deck needs no git."""
    if (root / ".git").exists() and not (found := find()).usable:
        raise Refusal(found.advice)


def _dotted(numbers: tuple[int, int]) -> str:
    return ".".join(map(str, numbers))
