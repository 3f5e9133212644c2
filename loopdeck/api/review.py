"""The control socket's methods for reading work, commenting on it and merging it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from loopdeck.deck.deck import Deck
from loopdeck.model.diff import Line
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan
from loopdeck.model.story import MARKS

PATIENCE_S = 0.3


async def diff(deck: Deck, name: str, stat: bool) -> dict[str, Any]:
    found = await deck.review.diff(name)
    keys = ("path", "old_path", "status", "added", "removed", "binary")
    files = [{key: getattr(file, key) for key in keys} for file in found.files]
    return {"title": found.title, "files": files, "patch": "" if stat else await deck.review.patch(found)}


async def comment(deck: Deck, name: str, path: str, line: int, text: str) -> str:
    found = await deck.review.diff(name)
    file = next((file for file in found.files if file.path == path), None)
    if file is None:
        raise Refusal(f"{path} is not in the diff of {name}. `loopdeck diff {name} --stat` lists its files.")
    quoted = (each for each in await deck.review.lines(file) if each.new == line)
    return await deck.review.comment(found, path, next(quoted, Line(" ", "", line, line)) if line else None, text)


async def merge_plan(deck: Deck, name: str) -> dict[str, Any]:
    return asdict(await deck.merges.plan(name))


async def merge_start(deck: Deck, plan: dict[str, Any]) -> str:
    deck.merges.start(MergePlan(**plan))
    return str(deck.merges.log(plan["agent"]))


async def merge_progress(deck: Deck, name: str) -> dict[str, Any]:
    return asdict((await deck.merges.progress(name, PATIENCE_S))[0])


async def merge_cancel(deck: Deck, name: str) -> None:
    deck.merges.cancel(name)


async def merge_send_back(deck: Deck, name: str) -> None:
    await deck.merges.send_back(name)


async def story(deck: Deck, task: str) -> dict[str, Any]:
    return asdict(await deck.review.story(task))


async def timeline(deck: Deck, width: int) -> dict[str, Any]:
    found = deck.review.timeline()
    rows = [
        (
            track.task,
            " ".join(track.lanes),
            "".join(MARKS[cell][0] if cell else " " for cell in found.cells(track, width)),
        )
        for track in found.tracks
    ]
    return {"axis": found.axis(width), "rows": rows}


async def outputs(deck: Deck) -> list[dict[str, Any]]:
    return [asdict(each) for each in await deck.review.outputs()]


async def news(deck: Deck) -> dict[str, Any]:
    found = deck.absence.news()
    return {"since": found.since, "parts": found.parts}


_ALL = (
    diff,
    comment,
    merge_plan,
    merge_start,
    merge_progress,
    merge_cancel,
    merge_send_back,
    story,
    timeline,
    outputs,
    news,
)
METHODS: dict[str, Any] = {f"review.{method.__name__}": method for method in _ALL}
