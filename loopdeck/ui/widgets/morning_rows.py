"""The words of the morning's page."""

from __future__ import annotations

import time
from collections.abc import Sequence

from textual.content import Content

from loopdeck.model import figures
from loopdeck.model.morning import LandedTask, Morning, Need, NeedKind
from loopdeck.model.pulls import PullView
from loopdeck.ui import look
from loopdeck.ui.screens.list_page import paragraphs, spread
from loopdeck.ui.widgets.pull_rows import check_marks, pull_look

GLYPHS = {
    NeedKind.PUSH: ("✗", look.BAD),
    NeedKind.FAILURE: ("✗", look.BAD),
    NeedKind.QUESTION: ("?", look.WARN),
    NeedKind.DECISION: ("?", look.WARN),
    NeedKind.PARKED: ("‖", look.WARN),
    NeedKind.COMMIT: ("?", look.WARN),
}
TITLES = {
    NeedKind.PUSH: "Did not happen",
    NeedKind.FAILURE: "Did not happen",
    NeedKind.QUESTION: "A question",
    NeedKind.DECISION: "Decided for you",
    NeedKind.PARKED: "Stopped",
    NeedKind.COMMIT: "The board",
}
KEYS_COLS = 64
"""A narrower row has no room for its keys, or for the evidence. The footer and the text below have them."""
GRANTS = {"command": "run", "host": "reach", "service": "reach this machine's port"}


def heading(morning: Morning) -> tuple[Content, Content]:
    now = time.time()
    times = [figures.moment(at, now) for at in (morning.started, morning.ended) if at]
    left = look.joined([Content.styled(morning.name, "bold"), Content(" to ".join(times))])
    failed = sum(need.kind in (NeedKind.PUSH, NeedKind.FAILURE) and not need.outcome for need in morning.needs)
    trouble = Content.styled(f"{failed} did not happen" if failed else "", look.BAD)
    return left, look.joined([trouble, *map(look.line, morning.figures)])


def grant(text: str) -> str:
    kind, _, value = text.partition(" ")
    return f"{GRANTS[kind]} {value}"


def need_keys(need: Need) -> dict[str, str]:
    match need.kind:
        case NeedKind.QUESTION | NeedKind.DECISION if need.outcome:
            return {"r": "change"}
        case _ if need.outcome:
            return {}
        case NeedKind.PUSH:
            return {"enter": "push again"}
        case NeedKind.QUESTION:
            return ({"y": "agree"} if need.advice else {}) | {"r": "answer"}
        case NeedKind.DECISION:
            return {"y": "keep", "r": "change"}
        case NeedKind.PARKED:
            return {"y": "allow and retry" if need.grants else "retry", "r": "retry with a note"}
        case NeedKind.COMMIT:
            return {"y": "commit"}
    return {"y": "noted"} if need.item else {}


def _gist(need: Need) -> str:
    if need.outcome:
        return need.outcome
    if need.grants:
        return f"needed to {', '.join(map(grant, need.grants))}"
    return f"{need.text} → {need.advice}" if need.kind is NeedKind.QUESTION and need.advice else need.text


def need_row(need: Need, width: int) -> Content:
    glyph, style = ("✓", look.GOOD) if need.outcome else GLYPHS[need.kind]
    # The footer has the second key of a parked task. A row's keys cannot be clicked, since it may not be selected.
    keys = [] if need.outcome else list(need_keys(need).items())[: 1 if need.kind is NeedKind.PARKED else 2]
    right = look.joined([look.keyed(*pair) for pair in keys if width >= KEYS_COLS], "  ")
    mark, gist = Content.styled(f"{glyph} ", style), look.line(_gist(need), look.MUTED if need.outcome else "")
    if not need.task:
        return spread(mark + gist, right, width)
    name = Content.styled(f"{need.task} ", look.MUTED) + look.line(need.title, "bold")
    return look.joined([spread(mark + name, right, width), spread(Content("  ") + gist, Content(), width)], "\n")


def need_detail(need: Need) -> tuple[str, Content]:
    is_parked, is_push = need.kind is NeedKind.PARKED, need.kind is NeedKind.PUSH
    return TITLES[need.kind], paragraphs(
        look.line(f"{need.task} {need.title}", "bold"),
        need.text,
        settled=need.outcome,
        it_recommends="" if is_parked else need.advice,
        it_was_not_allowed_to="\n".join(f"· {grant(each)}" for each in need.grants),
        it_can_go_on_when=need.advice if is_parked and not need.grants else "",
        waiting_to_be_pushed="\n".join(need.lines) if is_push else "",
        files="" if is_push else "\n".join(need.lines),
    )


def pull_row(pull: PullView, width: int) -> Content:
    glyph, style = pull_look(pull)
    name = Content.assemble((f"{glyph} ", style), (f"{pull.subject} ", look.MUTED), look.line(pull.title))
    under = look.joined([check_marks(pull), look.line(pull.note, look.MUTED)]).pad_left(2)
    return look.joined([spread(name, look.line(pull.brief, style), width), spread(under, Content(), width)], "\n")


def pull_detail(pull: PullView) -> Content:
    checks = (f"· {check.name} {check.state} {check.url}".strip() for check in pull.checks)
    where = f"{pull.branch} into {pull.base}"
    return paragraphs(look.line(pull.title, "bold"), pull.url, state=pull.note, checks="\n".join(checks), branch=where)


def _counts(added: int, removed: int) -> Content:
    return Content.assemble((f"+{added}", look.GOOD), (f" −{removed}", look.BAD))


def _size(task: LandedTask) -> Content:
    added, removed = sum(file[1] for file in task.files), sum(file[2] for file in task.files)
    return _counts(added, removed) if task.files else Content()


def landed_rows(tasks: Sequence[LandedTask], width: int) -> list[Content]:
    """In columns, of which the evidence gets the room that the titles leave."""
    id_cols = max((len(task.task) for task in tasks), default=0)
    size_cols = max((_size(task).cell_length for task in tasks), default=0)
    name_cols = id_cols + 3 + max((Content(task.title).cell_length for task in tasks), default=0)
    rows = []
    for task in tasks:
        mark = Content.styled("↺ ", look.WARN) if task.is_undone else Content.styled("✓ ", look.GOOD)
        name = mark + Content.styled(f"{task.task:{id_cols}} ", look.MUTED) + look.line(task.title)
        undone = Content.styled("undone", look.WARN)
        if width < KEYS_COLS:
            rows.append(spread(name, undone if task.is_undone else _size(task), width))
            continue
        took = figures.span(task.seconds) if task.seconds is not None else ""
        cells = [
            name.truncate(min(name_cols, max(width * 2 // 5, width - 60)), ellipsis=True, pad=True),
            _size(task).pad_left(size_cols - _size(task).cell_length),
            Content.styled(f"{took:>4}", look.MUTED),
            undone if task.is_undone else look.line(" · ".join(task.evidence), look.MUTED),
        ]
        rows.append(spread(Content("  ").join(cells), Content(), width))
    return rows


def landed_detail(task: LandedTask) -> Content:
    state = f"{'undone; it had landed' if task.is_undone else 'landed'} as {task.commit[:10]}" if task.commit else ""
    took = f"took {figures.span(task.seconds)}" if task.seconds is not None else ""
    facts = look.line(" · ".join(filter(None, (state, took))), look.MUTED)
    files = [look.text(f"{path}  ") + _counts(added, removed) for path, added, removed in task.files]
    return paragraphs(
        look.joined([look.line(task.title, "bold"), facts], "\n"),
        evidence="\n".join([*(f"· {each}" for each in task.evidence), *([f"$ {task.check}"] if task.check else [])]),
        review=task.review,
        files=look.joined(files, "\n"),
        used=task.cost,
    )
