"""A forge's issues, in the same words for GitHub and for Gitea. Every method blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from loopdeck.forge.errors import ForgeRefused
from loopdeck.forge.forge import Forge, login_of
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

_LABEL_COLOURS = {"ready": "0e8a16", "blocked": "b60205", "needs-owner": "d93f0b"}


@frozen
class Issue:
    number: int
    id: int
    title: str
    body: str
    author: str
    created_at: float
    updated_at: float
    labels: tuple[str, ...] = ()
    milestone: str = ""
    closed: bool = False
    abandoned: bool = False
    """Closed as not planned, or as a duplicate."""
    comments: int = 0
    parent: int = 0
    links: tuple[int, ...] = ()
    """GitHub's counts of blockers and sub-issues. They change when those do, which `updated_at` may not."""

    def has(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


@frozen
class IssueLink:
    """An issue that has to be finished before another."""

    number: int
    repository: str = ""
    """Empty for this one."""
    finished: bool = False
    is_part: bool = False


@frozen
class Labelling:
    id: int
    by: str
    at: float


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ForgeRefused as refused:
        if refused.status != 404:
            raise


class ForgeIssues:
    def __init__(self, forge: Forge) -> None:
        self.forge, self._api, self._path = forge, forge.api, f"{forge.path}/issues"

    def _issue(self, item: dict[str, Any]) -> Issue:
        blockers, parts = item.get("issue_dependencies_summary") or {}, item.get("sub_issues_summary") or {}
        counts = (
            blockers.get("total_blocked_by"),
            blockers.get("blocked_by"),
            parts.get("total"),
            parts.get("completed"),
        )
        where, _, parent = (item.get("parent_issue_url") or "").rpartition("/")
        return Issue(
            number=item["number"],
            id=item["id"],
            title=item["title"],
            body=item.get("body") or "",
            # Gitea shows an issue that was imported from elsewhere as the importer's own.
            author="" if item.get("original_author") else login_of(item["user"]),
            created_at=seconds(item["created_at"]),
            updated_at=seconds(item["updated_at"]),
            labels=tuple(label["name"] for label in item["labels"] or ()),
            milestone=(item["milestone"] or {}).get("title", ""),
            closed=item["state"] == "closed",
            abandoned=_is_abandoned(item),
            comments=item["comments"],
            parent=int(parent) if where == f"{item.get('repository_url')}/issues" else 0,
            links=tuple(count or 0 for count in counts),
        )

    def _listed(self, **query: str) -> list[Issue]:
        query |= {} if self.forge.is_github else {"type": "issues"}
        return [self._issue(item) for item in self._api.pages(self._path, **query) if not item.get("pull_request")]

    def labelled(self, label: str) -> list[Issue]:
        # Asked for a label that does not exist, Gitea lists every issue.
        return [issue for issue in self._listed(state="open", labels=label) if issue.has(label)]

    def changed_since(self, time: float) -> list[Issue]:
        return self._listed(state="all", since=f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}")

    def get(self, number: int) -> Issue | None:
        """None for one that was deleted, or moved to another repository."""
        item = self._api.find(f"{self._path}/{number}")
        is_issue = item and item["number"] == number and not item.get("pull_request")
        return self._issue(item) if is_issue else None

    def last_labelling(self, number: int, label: str) -> Labelling | None:
        path = f"{self._path}/{number}/{'events' if self.forge.is_github else 'timeline'}"
        # Without a page, Gitea gives the whole timeline.
        events = self._api.pages(path) if self.forge.is_github else self._api.get(path) or ()
        found = [
            Labelling(event["id"], login_of(event.get("actor") or event.get("user")), seconds(event["created_at"]))
            for event in events
            if event.get("event") == "labeled" or (event.get("type"), event.get("body")) == ("label", "1")
            if (event.get("label") or {}).get("name", "").casefold() == label
        ]
        return max(found, key=lambda each: each.id, default=None)

    def links(self, issue: Issue) -> list[IssueLink]:
        path = f"{self._path}/{issue.number}"
        blockers = parts = []
        # A 404 means that the repository has dependencies turned off.
        with _unless_gone():
            if not self.forge.is_github:
                blockers = self._gitea_dependencies(path)
            elif issue.links[0]:
                blockers = list(self._api.pages(f"{path}/dependencies/blocked_by"))
        if issue.links[2]:
            parts = list(self._api.pages(f"{path}/sub_issues"))
        return [self._link(item, is_part=False) for item in blockers] + [
            self._link(item, is_part=True) for item in parts
        ]

    def _gitea_dependencies(self, path: str) -> list[Any]:
        """This list names no next page."""
        found: dict[int, Any] = {}
        for page in range(1, 100):
            items = self._api.get(f"{path}/dependencies", limit=50, page=page) or []
            found |= {item["id"]: item for item in items}
            if len(items) < 50:
                break
        return list(found.values())

    def _link(self, item: dict[str, Any], *, is_part: bool) -> IssueLink:
        named = (
            item["repository_url"].partition("/repos/")[2] if self.forge.is_github else item["repository"]["full_name"]
        )
        elsewhere = "" if named.casefold() == self.forge.address.repository.casefold() else named
        # Work that was given up is not there to build on, but a parent need not wait for it.
        finished = item["state"] == "closed" and (is_part or not _is_abandoned(item))
        return IssueLink(item["number"], elsewhere, finished, is_part)

    def create(self, title: str, body: str) -> Issue:
        return self._issue(self._api.send("POST", self._path, {"title": title, "body": body}))

    def change(self, number: int, **fields: object) -> None:
        self._api.send("PATCH", f"{self._path}/{number}", fields)

    def set_closed(self, number: int, *, closed: bool) -> None:
        reason = {"state_reason": "completed"} if closed and self.forge.is_github else {}
        self.change(number, state="closed" if closed else "open", **reason)

    def create_labels(self, names: Iterable[str]) -> dict[str, Any]:
        """Make those that are missing. Returns every label of the repository, by its name in lower case."""
        path = f"{self.forge.path}/labels"
        known = {label["name"].casefold(): label for label in self._api.pages(path)}
        for name in names:
            if name.casefold() not in known:
                made = {"name": name, "color": _LABEL_COLOURS.get(name, "ededed")}
                known[name.casefold()] = self._api.send("POST", path, made)
        return known

    def relabel(self, issue: Issue, add: Collection[str], remove: Collection[str]) -> None:
        path = f"{self._path}/{issue.number}/labels"
        if missing := [name for name in add if not issue.has(name)]:
            # Gitea drops a label that does not exist, and says nothing.
            known = self.create_labels(missing)
            self._api.send("POST", path, {"labels": [known[name.casefold()]["name"] for name in missing]})
        if gone := [name for name in issue.labels if name.casefold() in map(str.casefold, remove)]:
            if not self.forge.is_github:
                gone = [str(label["id"]) for label in self._api.get(path) if label["name"] in gone]
            for name in gone:
                with _unless_gone():
                    self._api.send("DELETE", f"{path}/{quote(name, safe='')}")

    def milestone_id(self, title: str) -> int:
        known = list(self._api.pages(f"{self.forge.path}/milestones", state="all"))
        for milestone in known:
            if milestone["title"].casefold() == title.strip().casefold():
                return int(milestone["number" if self.forge.is_github else "id"])
        listed = ", ".join(milestone["title"] for milestone in known[:20]) or "none"
        raise Refusal(f"{self.forge.address.repository} has no milestone {title!r}. It has: {listed}.")

    def set_milestone(self, number: int, title: str) -> None:
        none = None if self.forge.is_github else 0
        self.change(number, milestone=self.milestone_id(title) if title else none)

    def set_link(self, number: int, first: Issue, *, is_part: bool = False, linked: bool = True) -> None:
        """Make `first` a blocker or a sub-issue of `number`, or undo that. Gitea has only blockers."""
        path, issue = f"{self._path}/{number}", self.get(number)
        is_part = is_part and self.forge.is_github
        links = {(link.repository, link.number, link.is_part) for link in (self.links(issue) if issue else ())}
        if (("", first.number, is_part) in links) == linked:
            return
        if not self.forge.is_github:
            owner, name = self.forge.address.repository.split("/")
            blocker = {"owner": owner, "repo": name, "index": first.number}
            self._api.send("POST" if linked else "DELETE", f"{path}/dependencies", blocker)
        elif is_part:
            method, end = ("POST", "sub_issues") if linked else ("DELETE", "sub_issue")
            self._api.send(method, f"{path}/{end}", {"sub_issue_id": first.id})
        elif linked:
            self._api.send("POST", f"{path}/dependencies/blocked_by", {"issue_id": first.id})
        else:
            self._api.send("DELETE", f"{path}/dependencies/blocked_by/{first.id}")


def _is_abandoned(item: dict[str, Any]) -> bool:
    return item["state"] == "closed" and item.get("state_reason") in ("not_planned", "duplicate")
