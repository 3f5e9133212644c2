"""One repository on a forge, and what its issues and pull requests both need: people, comments and safe text."""

from __future__ import annotations

import hashlib
import re
import threading
import time
from functools import cached_property
from typing import Any
from urllib.parse import quote

from loopdeck.forge.address import GITHUB, ForgeAddress, find_address
from loopdeck.forge.api import ForgeApi
from loopdeck.forge.errors import ForgeRefused
from loopdeck.forge.outgoing import safe_text
from loopdeck.forge.transport import GhTransport, GiteaTransport
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo.git import Git
from loopdeck.sandbox import credentials
from loopdeck.store.paths import state_home

ACCESS_KEPT_S = 600
"""How long it is remembered who may write."""
_MARK = re.compile(r"<!-- loopdeck:[0-9a-f]{16} -->")


@frozen
class ForgeComment:
    id: int
    author: str
    body: str
    created_at: str
    updated_at: str

    @classmethod
    def of(cls, item: dict[str, Any]) -> ForgeComment:
        return cls(
            item["id"], login_of(item.get("user")), item.get("body") or "", item["created_at"], item["updated_at"]
        )


def login_of(user: dict[str, Any] | None) -> str:
    """Empty for an account that was deleted."""
    return str((user or {}).get("login") or "")


def mark(key: str) -> str:
    """A hidden line by which loopdeck knows, after a crash, that it has already posted the text for `key`."""
    return f"<!-- loopdeck:{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]} -->"


def is_marked(text: str) -> bool:
    """Whether loopdeck posted the text. It posts under the owner's name, so the author does not tell."""
    # Only at the start: a reply that quotes such a text has its mark too.
    return bool(_MARK.match(text))


def unmarked(text: str) -> str:
    return _MARK.sub("", text).strip()


class Forge:
    """Every method blocks, and raises `ForgeUnavailable` or `ForgeRefused`."""

    def __init__(self, address: ForgeAddress, git: Git) -> None:
        self.address, self._git = address, git
        self.is_github = address.kind == GITHUB
        self._transport = GhTransport(address, git.environment) if self.is_github else GiteaTransport(address, git)
        self.api = ForgeApi(self._transport, address.host, {"per_page": 100} if self.is_github else {"limit": 50})
        self.path = f"/repos/{address.repository}"
        """The start of the API's paths for this repository."""
        self._access: dict[str, tuple[float, bool]] = {}
        self._posting = threading.Lock()

    @cached_property
    def me(self) -> str:
        """The owner's login."""
        return login_of(self.api.get("/user"))

    def repository(self) -> dict[str, Any]:
        """The forge's description of the repository, with the owner's `permissions`."""
        found: dict[str, Any] | None = self.api.find(self.path)
        if found is None:
            raise Refusal(f"{self.address.url} does not exist, or your login cannot see it. Check the remote's URL.")
        return found

    def missing_scopes(self) -> list[str]:
        """What a Gitea token lacks. Gitea checks that first, so an edit of number 0, which never exists, tells."""
        missing = []
        for scope, kind in () if self.is_github else (("write:issue", "issues"), ("write:repository", "pulls")):
            try:
                self.api.send("PATCH", f"{self.path}/{kind}/0", {})
            except ForgeRefused as refused:
                missing += [scope] if refused.status == 403 and "scope" in refused.said else []
        return missing

    def can_write(self, login: str) -> bool:
        """Whether this person may push. Being a member, a past contributor or able to set labels is not enough."""
        asked_at, allowed = self._access.get(login, (0, False))
        if login and time.time() - asked_at > ACCESS_KEPT_S:
            allowed = self._ask_access(login)
            self._access[login] = time.time(), allowed
        return allowed

    def _ask_access(self, login: str) -> bool:
        try:
            found = self.api.find(f"{self.path}/collaborators/{quote(login, safe='')}/permission")
        except ForgeRefused as refused:
            if refused.status != 403 or self.is_github:
                raise
            # Gitea tells only an admin. Those who can be assigned are the writers, except in an organisation,
            # where the list has readers too: there nobody else is trusted.
            if self.is_owned_by_organisation():
                return False
            return login in map(login_of, self.api.get(f"{self.path}/assignees"))
        return found is not None and found["permission"] in ("write", "admin", "owner")

    def is_owned_by_organisation(self) -> bool:
        """For Gitea only."""
        try:
            self.api.get(f"{self.path}/teams")
        except ForgeRefused as refused:
            # This call needs no scope beyond the repository, and 405 is its answer for a person's repository.
            return refused.status != 405
        return True

    def comments(self, number: int) -> list[ForgeComment]:
        """Everybody's comments on an issue or a pull request, oldest first. Trust only those who `can_write`."""
        path = f"{self.path}/issues/{number}/comments"
        return [ForgeComment.of(item) for item in (self.api.pages(path) if self.is_github else self.api.get(path))]

    def comment_once(self, number: int, key: str, text: str) -> bool:
        """Post `text`, made safe, unless the comment for `key` is there. Returns whether it was posted now."""
        hidden = mark(key)
        with self._posting:
            # A stranger can copy the mark, so only the owner's own comments count.
            if any(hidden in comment.body and comment.author == self.me for comment in self.comments(number)):
                return False
            # The mark goes first, where a code fence that the text leaves open cannot show it.
            self.api.send("POST", f"{self.path}/issues/{number}/comments", {"body": f"{hidden}\n{self.safe(text)}"})
        return True

    def safe(self, text: str) -> str:
        """For any text that an agent or a gate had a hand in. Add a `Closes #N` of loopdeck's own afterwards."""
        env = self._git.environment
        secrets = [env[name] for name in credentials.variables(env, models=True)]
        secrets += [self._transport.secret] if isinstance(self._transport, GiteaTransport) else []
        folders = [str(state_home()), env.get("HOME", ""), env.get("TMPDIR", ""), str(self._git.cwd.parent)]
        return safe_text(text, root=self._git.cwd, folders=folders, secrets=secrets)


_opened: dict[object, Forge] = {}


def open_forge(git: Git, remote: str = "", *, kind: str = "", repository: str = "") -> Forge:
    """The forge of a remote. It asks no server yet. Callers share one, and with it the waits and what it remembers."""
    address = find_address(git, remote, kind=kind, repository=repository)
    key = (address, git.cwd, frozenset(git.environment.items()))
    return _opened.get(key) or _opened.setdefault(key, Forge(address, git))
