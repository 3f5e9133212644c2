"""Pull requests on Gitea and Forgejo."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from loopdeck.forge.errors import ForgeRefused
from loopdeck.forge.pulls.port import MAX_LOG_BYTES, ForgePulls
from loopdeck.model.pulls import CiCheck, MergeAnswer, PullFacts

_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commits",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}
_NEWEST = 50
"""How many of the newest closed pull requests are looked through."""


class GiteaPulls(ForgePulls):
    def find(self, branch: str) -> PullFacts | None:
        # Gitea finds one by its head only together with its base, which may have changed.
        closed = self.api.pages(f"{self.path}/pulls", state="closed", sort="recentupdate")
        listed = itertools.chain(self.api.pages(f"{self.path}/pulls", state="open"), itertools.islice(closed, _NEWEST))
        ours = (each for each in listed if each["head"]["repo_id"] == each["base"]["repo_id"])
        return next((self._facts(each) for each in ours if each["head"]["label"] == branch), None)

    def required_checks(self, branch: str) -> tuple[str, ...]:
        found = self.api.get(f"{self.path}/branches/{quote(branch)}")
        return tuple(found["status_check_contexts"] or ()) if found["enable_status_check"] else ()

    def checks(self, commit: str) -> list[CiCheck]:
        return self._statuses(commit, "status")

    def log(self, check: CiCheck, commit: str) -> str:
        """Only Gitea's own Actions keep their logs there. No other address that a check names is ever fetched."""
        page = urlsplit(check.url).path
        if "/actions/runs/" not in page:
            return ""
        with suppress(ForgeRefused):
            failed = self.api.pages(f"{self.path}/actions/jobs", inside="jobs", status="failure")
            for job in failed:
                if job["head_sha"] == commit and urlsplit(job["html_url"]).path == page:
                    whole = self.api.request("GET", f"{self.path}/actions/jobs/{job['id']}/logs").body
                    return whole[-MAX_LOG_BYTES:].decode(errors="replace")
        return ""

    def merge(self, pull: PullFacts, head: str, title: str, message: str) -> tuple[MergeAnswer, str]:
        repository = self.forge.repository()
        allowed = [method for method, flag in _METHODS.items() if repository.get(flag)]
        if not allowed:
            return MergeAnswer.REFUSED, "the repository allows no way of merging"
        usual = repository["default_merge_style"]
        asked = {
            "Do": usual if usual in allowed else allowed[0],
            "head_commit_id": head,
            "MergeTitleField": title,
            "MergeMessageField": message,
            "delete_branch_after_merge": repository["default_delete_branch_after_merge"],
        }
        try:
            self.api.send("POST", f"{self.path}/pulls/{pull.number}/merge", asked)
        except ForgeRefused as refused:
            return MergeAnswer.MOVED if "out of date" in refused.said else MergeAnswer.REFUSED, refused.said
        return MergeAnswer.MERGED, ""

    def _line_comments(self, number: int, reviews: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
        for review in reviews:
            if review["comments_count"]:
                listed = self.api.get(f"{self.path}/pulls/{number}/reviews/{review['id']}/comments")
                yield from (each for each in listed if not each.get("resolver"))

    def _conflicts(self, item: dict[str, Any]) -> bool:
        return item.get("mergeable") is False
