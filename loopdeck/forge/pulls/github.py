"""Pull requests on GitHub."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from loopdeck.forge.errors import ForgeRefused
from loopdeck.forge.pulls.port import MAX_LOG_BYTES, ForgePulls
from loopdeck.model.pulls import CiCheck, CiState, MergeAnswer, PullFacts

_CONCLUSIONS = {
    "success": CiState.PASSED,
    "failure": CiState.FAILED,
    "timed_out": CiState.FAILED,
    "startup_failure": CiState.FAILED,
    "skipped": CiState.SKIPPED,
    "neutral": CiState.SKIPPED,
    "cancelled": CiState.CANCELLED,
    "stale": CiState.CANCELLED,
}
_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commit", "rebase": "allow_rebase_merge"}
"""GitHub has no default method, so this is the order of choice."""
_NOT_READY = {
    "blocked": "a rule of the branch is not met, such as an approval",
    "behind": "it is behind its base",
    "dirty": "it conflicts with its base",
    "draft": "it is a draft",
    "unknown": "GitHub is still working out whether it can be merged",
}
_TIME_STAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_QUEUE_LOOKS = 10


class GitHubPulls(ForgePulls):
    def find(self, branch: str) -> PullFacts | None:
        found = self.api.get(f"{self.path}/pulls", head=f"{self.forge.address.owner}:{branch}", state="all")
        return self._facts(found[0]) if found else None

    def required_checks(self, branch: str) -> tuple[str, ...]:
        protection = self.api.get(f"{self.path}/branches/{quote(branch)}").get("protection") or {}
        names = list((protection.get("required_status_checks") or {}).get("contexts") or ())
        for rule in self._rules(branch, "required_status_checks"):
            names += [each["context"] for each in rule["required_status_checks"]]
        return tuple(dict.fromkeys(names))

    def checks(self, commit: str) -> list[CiCheck]:
        runs = self.api.pages(f"{self.path}/commits/{commit}/check-runs", inside="check_runs")
        newest = {run["name"]: _check_of(run) for run in sorted(runs, key=lambda run: run["id"])}
        # A name that is both a run and a status has to pass as both.
        return [*newest.values(), *self._statuses(commit, "state")]

    def log(self, check: CiCheck, commit: str) -> str:
        if not check.job:
            return ""
        try:
            whole = self.api.request("GET", f"{self.path}/actions/jobs/{check.job}/logs").body
        except ForgeRefused:
            return ""
        text = _TIME_STAMP.sub("", whole[-MAX_LOG_BYTES:].decode(errors="replace"))
        # What follows the last error is the runner tidying up.
        failed, error, rest = text.rpartition("##[error]")
        return failed + error + rest.partition("\n")[0] if error else text

    def merge(self, pull: PullFacts, head: str, title: str, message: str) -> tuple[MergeAnswer, str]:
        path = f"{self.path}/pulls/{pull.number}"
        try:
            if self._rules(pull.base, "merge_queue"):
                return self._enqueue(path, head)
            # An administrator's merge would go past classic branch protection without being asked to.
            if why := _NOT_READY.get(self.api.get(path)["mergeable_state"]):
                return MergeAnswer.REFUSED, why
            if not (method := self._method(pull.base)):
                return MergeAnswer.REFUSED, "the repository allows no way of merging"
            asked = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": message}
            self.api.send("PUT", f"{path}/merge", asked)
        except ForgeRefused as refused:
            return MergeAnswer.MOVED if refused.status == 409 else MergeAnswer.REFUSED, refused.said
        return MergeAnswer.MERGED, ""

    def _enqueue(self, path: str, head: str) -> tuple[MergeAnswer, str]:
        try:
            result = self.api.send("PUT", f"{path}/merge-async", {"sha": head, "merge_action": "merge_queue"})
        except ForgeRefused as refused:
            # An earlier request is still being worked on.
            if refused.status == 409:
                return MergeAnswer.QUEUED, ""
            raise
        for look in range(_QUEUE_LOOKS):
            if result["status"] != "pending":
                break
            time.sleep(look)
            result = self.api.get(f"{path}/merge-async/{result['details']['uuid']}")
        answer = {"failed": MergeAnswer.REFUSED, "merged": MergeAnswer.MERGED}.get(result["status"], MergeAnswer.QUEUED)
        return answer, result["details"]["message"]

    def _method(self, branch: str) -> str:
        repository = self.forge.repository()
        methods = [method for method, flag in _METHODS.items() if repository.get(flag, True)]
        for rule in self._rules(branch, "pull_request"):
            methods = [method for method in methods if method in rule.get("allowed_merge_methods", methods)]
        if self._rules(branch, "required_linear_history"):
            methods = [method for method in methods if method != "merge"]
        return next(iter(methods), "")

    def _rules(self, branch: str, kind: str) -> list[dict[str, Any]]:
        """The parameters of each ruleset's rule of that kind."""
        try:
            rules = list(self.api.pages(f"{self.path}/rules/branches/{quote(branch)}"))
        except ForgeRefused as refused:
            # An older server, or a plan without rulesets.
            if refused.status in (403, 404):
                return []
            raise
        return [rule.get("parameters", {}) for rule in rules if rule["type"] == kind]

    def _line_comments(self, number: int, reviews: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
        submitted = {review["id"] for review in reviews}
        listed = self.api.pages(f"{self.path}/pulls/{number}/comments")
        return (each for each in listed if each["pull_request_review_id"] in submitted)

    def _conflicts(self, item: dict[str, Any]) -> bool:
        return item.get("mergeable_state") == "dirty"


def _check_of(run: dict[str, Any]) -> CiCheck:
    output = run.get("output") or {}
    return CiCheck(
        run["name"],
        _CONCLUSIONS.get(run.get("conclusion") or "", CiState.PENDING),
        run.get("html_url") or "",
        "\n".join(filter(None, map(output.get, ("title", "summary", "text")))),
        # The check run of an Actions job has that job's id.
        job=run["id"] if (run.get("app") or {}).get("slug") == "github-actions" else 0,
    )
