"""Parses what a lane returns: the `lane-return` block, a reviewer's verdict, a question, findings.

Models format these in many ways, so parsing is tolerant of form. It is strict in meaning: an ambiguous verdict is not a
pass.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from loopdeck.model.runfiles import LaneReturn, ReviewFinding, Verdict
from loopdeck.text_file import one_line, split_lines, unfenced, without_controls

MAX_BLOCK_UNITS = 1800
MAX_TAIL_LINES = 40
_STATUSES = ("complete", "partial", "blocked", "failed")
_OPENING = re.compile(r"``` ?lane-return\s*", re.I)
_DECORATION = re.compile(r"^(?:[\s#•●⏺✅❌✓✗-]|[*+](?=\s)|\d+[.)]\s)+")
_VERDICT = re.compile(
    r"(?i:(?:final |overall |review )?(?:verdict|result)\s?[:=–—-]?\s?(pass|fail)(?:ed)?\b(?! or | ?[/|]).*)"
    r"|(PASS|FAIL)(?:ED)?(?:[.!]?|\s?[:,.(–—-].*)|(?i:(pass|fail)\.?)"
)
_REMARK = re.compile(r"[\[(]?(critical|blocker|major|minor|nit)(?:[\])]\s?[:–—-]?|\s?[:–—·|(]|\s-)\s?(.*)", re.I)
_WHERE = re.compile(r"(?<!\S)\(?([\w./@+-]+:\d+)")
_CRITERION = re.compile(
    r"(?:acceptance )?(?:criterion|AC) ?#?(\d{1,4})\b(?: \([^)]*\))?[\s:.)=|–—✅❌-]*(?:is )?"
    r"(unmet|not met|partially met|partly met|fail|met|pass)",
    re.I,
)
_NOTHING = re.compile(r"(?:none|n/a|0|no(?: \w+)? (?:findings?|issues?))(?: found)?\.?", re.I)


def render_return(result: LaneReturn) -> str:
    """Write the `lane-return` block, dropping the oldest output if it is too long.

    The lane's folder has the whole log.
    """
    fields: dict[str, Any] = {
        "v": 3,
        "lane": result.lane,
        "task": result.task,
        "status": result.status,
        "base": result.base,
        "worktree": result.worktree,
        "patch": result.patch if result.status == "complete" else None,
        "patch_sha256": result.patch_sha256 if result.status == "complete" else None,
        "check": one_line(result.check, 400),
        "exit": result.exit,
        "tail": "\n".join(without_controls(result.tail).rstrip().split("\n")[-MAX_TAIL_LINES:])[-MAX_BLOCK_UNITS:],
        "coderabbit": None,
        "dsreview": None,
        "questions": [one_line(question, 200) for question in result.questions[:3]],
    }
    while True:
        block = f"```lane-return\n{json.dumps(fields, ensure_ascii=False, separators=(',', ':'))}\n```"
        excess = len(block.encode("utf-16-le", errors="replace")) // 2 - MAX_BLOCK_UNITS
        if excess <= 0 or not fields["tail"]:
            break
        fields["tail"] = fields["tail"][excess // 2 + 1 :]
    # A file may have only one such block, so relabel any that the lane's own text contains.
    text = _OPENING.sub("```json\n", without_controls(result.text).strip())
    return f"{block}\n{text}\n" if text else f"{block}\n"


def parse_return(text: str) -> LaneReturn | None:
    if not (opening := _OPENING.search(text)):
        return None
    try:
        fields, end = json.JSONDecoder(strict=False).raw_decode(text, opening.end())
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None

    def string(key: str) -> str:
        value = fields.get(key)
        return value if isinstance(value, str) else ""

    if (status := string("status").strip().lower()) not in _STATUSES:
        return None
    questions = fields.get("questions")
    return LaneReturn(
        lane=string("lane"),
        task=string("task").upper(),
        status=status,
        base=string("base"),
        worktree=string("worktree"),
        patch=string("patch") or None,
        patch_sha256=string("patch_sha256") or None,
        check=string("check"),
        exit=fields["exit"] if type(fields.get("exit")) is int else None,
        tail=string("tail"),
        questions=tuple(
            item
            for item in (questions if isinstance(questions, list) else [questions])
            if item and isinstance(item, str)
        ),
        text=text[end:].lstrip().removeprefix("```").strip(),
    )


def _bare(line: str) -> str:
    return _DECORATION.sub("", one_line(line[:4000].replace("**", "").replace("`", "").strip("|"))).strip()


def _own_lines(text: str) -> Iterator[str]:
    """The lines outside code fences and quotes, since a diff or a test's output can say PASS too."""
    return (_bare(line) for _, line in unfenced(split_lines(text)) if not line.lstrip().startswith(">"))


def parse_verdict(text: str) -> Verdict | None:
    lines = [line for line in _own_lines(text) if line]
    if not any(map(_VERDICT.fullmatch, lines)):
        # The whole answer may be inside a code fence. Then only an explicit `Verdict` line counts.
        lines = [_bare(line) for line in split_lines(text)]
        lines = lines if any(line.lower().startswith("verdict") and _VERDICT.fullmatch(line) for line in lines) else []
    words = {(found[1] or found[2] or found[3]).lower() for line in lines if (found := _VERDICT.fullmatch(line))}
    if not words:
        return None
    findings = tuple(_remarks(lines))
    judged = [(int(found[1]), found[2].lower()) for line in lines if (found := _CRITERION.match(line))]
    unmet = {number for number, word in judged if word not in ("met", "pass")}
    met = {number for number, _ in judged} - unmet
    passed = words == {"pass"} and not unmet and all(finding.grade == "minor" for finding in findings)
    return Verdict(passed, findings, tuple(sorted(met)), tuple(sorted(unmet)), text.strip())


def _remarks(lines: list[str]) -> Iterator[ReviewFinding]:
    under = ""
    for line in lines:
        heading = re.fullmatch(r"(critical|blocker|major|minor|nit)s?(?: findings| issues)?:?", line, re.I)
        found = _REMARK.match(line)
        where = _WHERE.search(line)
        if heading:
            under = heading[1]
        elif (found and not _NOTHING.fullmatch(found[2])) or (under and where and not _CRITERION.match(line)):
            grade, text = (found[1], found[2]) if found else (under, line)
            grade = {"blocker": "critical", "nit": "minor"}.get(grade.lower(), grade.lower())
            yield ReviewFinding(grade, text, where[1] if where else "")


def _labelled(reply: str, label: str) -> list[str]:
    """The text after each `label:`, as it was written."""
    pattern = re.compile(rf"[*_`]{{0,2}}(?:{label})[*_]{{0,2}}\s?:(?:\*\*|__)?(.*)", re.I)
    lines = (_DECORATION.sub("", line[:4000]) for _, line in unfenced(split_lines(reply)))
    return [text for line in lines if (found := pattern.match(line)) and (text := one_line(found[1]))]


def parse_question(reply: str) -> tuple[str, str] | None:
    """The question that a turn ends in, and its recommendation."""
    advice = "".join(_labelled(reply, "(?:my )?recommendation|recommended")[-1:])
    result = parse_return(reply)
    asked = _labelled(reply, "question") or (result.questions if result and result.status != "complete" else ())
    if asked := [text for text in asked if not _NOTHING.fullmatch(text)]:
        question, *rest = re.split(r"(?i)\brecommendation:", " ".join(asked), maxsplit=1)
        return question.strip(), advice or "".join(rest).strip()
    prose = "\n".join(line.strip() for _, line in unfenced(split_lines(reply)))
    paragraphs = re.split(r"(?im)^\W{0,4}(?:my )?recommendation\W{0,2}:", prose)[0].strip().split("\n\n")
    # The options often follow the question as a list of their own.
    listed = bool(re.match(r"(?:[-*]|\w[.)])\s", paragraphs[-1]))
    for paragraph in paragraphs[-2:] if listed else paragraphs[-1:]:
        closing = paragraph.rstrip("*_) ").endswith(("?", "？"))
        # A closing "Anything else?" is only politeness, and must not hold up a finished task.
        politeness = re.search(r"(?i)anything else|(?:would you like|want) me to (?:also|commit|push)", paragraph)
        if closing and not politeness:
            return one_line(" ".join(paragraphs[paragraphs.index(paragraph) :]), 2000), advice
    return None


def parse_findings(reply: str) -> list[str]:
    return [one_line(text, 200) for text in dict.fromkeys(_labelled(reply, "finding")) if not _NOTHING.fullmatch(text)]
