"""What loopdeck needs of a forge's pull requests, and the part of it that is the same on every forge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from loopdeck.forge.forge import Forge, is_marked, login_of
from loopdeck.model.pulls import CiCheck, CiState, MergeAnswer, PullFacts, PullReviews, ReviewerComment

MAX_LOG_BYTES = 200_000
_STATUSES = {
    "success": CiState.PASSED,
    "failure": CiState.FAILED,
    "error": CiState.FAILED,
    "skipped": CiState.SKIPPED,
    "warning": CiState.SKIPPED,
}
_ASKS_FOR_CHANGES = ("CHANGES_REQUESTED", "REQUEST_CHANGES")


class ForgePulls(ABC):
    """Every method blocks, and raises `ForgeUnavailable` or `ForgeRefused`. Titles and bodies are sent as given."""

    def __init__(self, forge: Forge) -> None:
        self.forge, self.api, self.path = forge, forge.api, forge.path

    @abstractmethod
    def find(self, branch: str) -> PullFacts | None:
        """The newest pull request from this branch, open or not."""

    @abstractmethod
    def required_checks(self, branch: str) -> tuple[str, ...]: ...

    @abstractmethod
    def checks(self, commit: str) -> list[CiCheck]:
        """The newest result of each check that has been reported."""

    @abstractmethod
    def log(self, check: CiCheck, commit: str) -> str:
        """The end of its output; empty when the forge does not have it."""

    @abstractmethod
    def merge(self, pull: PullFacts, head: str, title: str, message: str) -> tuple[MergeAnswer, str]:
        """Merge exactly `head`, by the repository's own method and past none of its rules. Also gives the reason."""

    @abstractmethod
    def _line_comments(self, number: int, reviews: list[dict[str, Any]]) -> Iterable[dict[str, Any]]: ...

    @abstractmethod
    def _conflicts(self, item: dict[str, Any]) -> bool: ...

    def create(self, branch: str, base: str, title: str, body: str) -> PullFacts:
        asked = {"head": branch, "base": base, "title": title, "body": body}
        return self._facts(self.api.send("POST", f"{self.path}/pulls", asked))

    def read(self, number: int) -> PullFacts:
        return self._facts(self.api.get(f"{self.path}/pulls/{number}"))

    def retarget(self, number: int, base: str) -> PullFacts:
        return self._facts(self.api.send("PATCH", f"{self.path}/pulls/{number}", {"base": base}))

    def rerun(self, job: int) -> None:
        self.api.send("POST", f"{self.path}/actions/jobs/{job}/rerun")

    def reviews(self, number: int) -> PullReviews:
        """Only what people with write access have said. loopdeck's own comments are left out."""
        may_write = self.forge.can_write
        listed = list(self.api.pages(f"{self.path}/pulls/{number}/reviews"))
        # A review that is still pending is a draft, which only its writer can see.
        submitted = [each for each in listed if each["state"] != "PENDING" and may_write(login_of(each.get("user")))]
        comments = [
            ReviewerComment(f"comment-{each.id}", each.author, each.body)
            for each in self.forge.comments(number)
            if each.body.strip() and not is_marked(each.body) and may_write(each.author)
        ]
        verdicts: dict[str, str] = {}
        for review in submitted:
            author, state = login_of(review["user"]), "DISMISSED" if review.get("dismissed") else review["state"]
            if state in ("APPROVED", "DISMISSED", *_ASKS_FOR_CHANGES):
                verdicts[author] = state
            if state not in ("APPROVED", "DISMISSED") and (review.get("body") or "").strip():
                comments.append(ReviewerComment(f"review-{review['id']}", author, review["body"]))
        for each in self._line_comments(number, submitted) if submitted else ():
            if may_write(author := login_of(each.get("user"))):
                at = each.get("line") or each.get("original_line") or each.get("position")
                where = f"{each['path']}:{at}" if at else each["path"]
                comments.append(ReviewerComment(f"line-{each['id']}", author, each["body"], where))
        return PullReviews(
            tuple(comments),
            approved_by=tuple(name for name, state in verdicts.items() if state == "APPROVED"),
            changes_wanted_by=tuple(name for name, state in verdicts.items() if state in _ASKS_FOR_CHANGES),
        )

    def _facts(self, item: dict[str, Any]) -> PullFacts:
        # Before the merge, GitHub's `merge_commit_sha` is that of a trial merge.
        merged_as = (item.get("merge_commit_sha") or item["head"]["sha"]) if item.get("merged_at") else ""
        return PullFacts(
            item["number"],
            item["html_url"],
            item["head"]["sha"],
            item["base"]["ref"],
            is_open=item["state"] == "open",
            merged_as=merged_as,
            merged_by=login_of(item.get("merged_by")),
            draft=bool(item.get("draft")),
            conflicts=self._conflicts(item),
            merged_at=datetime.fromisoformat(item["merged_at"]).timestamp() if merged_as else 0.0,
        )

    def _statuses(self, commit: str, state_field: str) -> list[CiCheck]:
        return [
            CiCheck(
                each["context"],
                _STATUSES.get(each[state_field], CiState.PENDING),
                each.get("target_url") or "",
                each.get("description") or "",
            )
            for each in self.api.pages(f"{self.path}/commits/{commit}/status", inside="statuses")
        ]
