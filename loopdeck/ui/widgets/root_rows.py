"""What the screen says of a loop that a model runs."""

from __future__ import annotations

from textual.content import Content

from loopdeck.model.loop import LoopView
from loopdeck.ui import look

UNCHECKED = "A model runs this loop: loopdeck does not check or land this work."


def root_lane_rows(root: str, loop: LoopView | None) -> dict[str, Content]:
    """Its lanes have no panes of their own, so each row's key names the root's pane before a slash."""
    rows = {}
    for lane in loop.lanes if root and loop else ():
        parts = [
            Content.styled("◇", look.MUTED),
            look.line(f"{lane.name} {lane.task}"),
            look.line(lane.title, look.MUTED),
        ]
        rows[f"{root}/{lane.name}"] = look.joined(parts, " ")
    return rows
