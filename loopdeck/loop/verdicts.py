"""Reading what review commands and scouts return."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from loopdeck.model.runfiles import ReviewFinding, Verdict

_BLOCKING = ("critical", "major")
_STREAM_EVENTS = ("review_context", "status", "heartbeat", "finding", "complete", "error")
_VERDICT_LINE = re.compile(r"^\s*(PASS|FAIL)\b", re.MULTILINE)
_DISPUTE = re.compile(r"^\W*DISPUTE\W*:", re.MULTILINE | re.IGNORECASE)

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


class ScoutSubtask(BaseModel, frozen=True):
    title: _Text
    description: str = ""


class ScoutProposal(BaseModel, frozen=True):
    outcome: Literal["approach", "split", "escalate", "park"]
    why: _Text
    tasks: tuple[ScoutSubtask, ...] = Field(default=(), max_length=5)


def proposal(reply: str) -> ScoutProposal | None:
    """A scout's last proposal, if it is valid."""
    found = [value for value in objects(reply) if "outcome" in value]
    try:
        proposed = ScoutProposal.model_validate(found[-1]) if found else None
    except ValidationError:
        return None
    return None if proposed and proposed.outcome == "split" and len(proposed.tasks) < 2 else proposed


def disputes(reply: str) -> bool:
    return bool(_DISPUTE.search(reply))


def from_commands(results: Sequence[tuple[int | None, str]]) -> Verdict | None:
    """One verdict from each command's exit status and output. Any that fails decides; otherwise all must pass."""
    verdicts = [_from_command(status, output) for status, output in results]
    given = [verdict for verdict in verdicts if verdict]
    passed = all(verdict.passed for verdict in given)
    if not given or (passed and len(given) < len(verdicts)):
        return None
    findings = tuple(remark for verdict in given for remark in verdict.findings)
    return Verdict(passed, findings, text="\n".join(verdict.text for verdict in given if verdict.text))


def _from_command(status: int | None, output: str) -> Verdict | None:
    if events := [value for value in objects(output) if value.get("type") in _STREAM_EVENTS]:
        return _from_coderabbit(status, events)
    if status is not None and "FAIL" in _VERDICT_LINE.findall(output):
        return Verdict(False, text=output[-3000:])
    # Any other failure may be the command's own, such as a lost sign-in, and is no judgement of the work.
    return Verdict(True) if status == 0 else None


def _from_coderabbit(status: int | None, events: list[dict[str, Any]]) -> Verdict | None:
    ends = [event for event in events if event["type"] == "complete" and event.get("status") != "review_skipped"]
    if not ends or any(event["type"] == "error" for event in events):
        return None
    findings = tuple(
        ReviewFinding(
            event["severity"] if event.get("severity") in _BLOCKING else "minor",
            str(event.get("codegenInstructions") or event.get("comment") or ""),
            str(event.get("fileName", "")),
        )
        for event in events
        if event["type"] == "finding"
    )
    if any(remark.grade in _BLOCKING for remark in findings):
        return Verdict(False, findings)
    return Verdict(True, findings) if status == 0 else None


def objects(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that begin a line."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"^[ \t`]*(?=\{)", text, re.MULTILINE):
        if start.end() >= end:
            try:
                value, end = decoder.raw_decode(text, start.end())
            except (ValueError, RecursionError):
                continue
            yield value
