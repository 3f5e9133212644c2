"""The sections of a task's body, found by their markers or, in older files, by their headings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence

from loopdeck.board.done_when import check_lines
from loopdeck.model.frozen import frozen
from loopdeck.model.task import commands_proposed
from loopdeck.text_file import unfenced, unpasted, without_controls

DESCRIPTION, CRITERIA, DONE, PLAN, NOTES = "SECTION:DESCRIPTION", "AC", "DOD", "SECTION:PLAN", "SECTION:NOTES"
COMMENTS, SUMMARY = "COMMENTS", "SECTION:FINAL_SUMMARY"
HEADINGS = {
    DESCRIPTION: "Description",
    CRITERIA: "Acceptance Criteria",
    DONE: "Definition of Done",
    PLAN: "Implementation Plan",
    NOTES: "Implementation Notes",
    COMMENTS: "Comments",
    SUMMARY: "Final Summary",
}
OUR_MARK = "<!-- loopdeck:"
"""Starts the hidden comment by which loopdeck recognises a task that it has made."""
_KINDS = {name.lower(): kind for kind, name in HEADINGS.items()} | {"notes": NOTES, "notes & comments": NOTES}
_MARKER = re.compile(rf"<!--\s*({'|'.join(HEADINGS)}):(BEGIN|END)\s*-->", re.I)
ITEM = re.compile(r"(\s*)[-*+]\s+\[([ xX])\]\s+(?:#\d+\s+)?(\S.*)")


@frozen
class BodySection:
    kind: str
    """The name in the section's marker; empty for text under an unknown heading, or under none."""
    start: int
    stop: int
    marked: bool


def find_sections(lines: Sequence[str], start: int) -> list[BodySection]:
    """Split the lines from `start` on into sections. Only markers and known headings belong to no section."""
    markers = [
        (index, found[1].upper(), found[2].upper())
        for index in range(start, len(lines))
        if "<!--" in lines[index] and (found := _MARKER.fullmatch(lines[index].strip()))
    ]
    ends: dict[str, list[int]] = {}
    for index, kind, edge in markers:
        if edge == "END":
            ends.setdefault(kind, []).append(index)
    sections: list[BodySection] = []
    position = start
    for index, kind, edge in markers:
        closers = ends.get(kind, [])
        if edge == "BEGIN" and index >= position and (after := bisect_right(closers, index)) < len(closers):
            sections += _by_heading(lines, position, index)
            sections.append(BodySection(kind, index + 1, closers[after], marked=True))
            position = closers[after] + 1
    return sections + _by_heading(lines, position, len(lines))


def _by_heading(lines: Sequence[str], start: int, stop: int) -> list[BodySection]:
    sections, kind = [], ""
    for index, line in unfenced(lines[start:stop], start):
        if "##" in line and (words := line.split())[0] == "##":
            sections.append(BodySection(kind, start, index, marked=False))
            kind = _kind_of(" ".join(words[1:]))
            start = index + 1 if kind else index
    return [*sections, BodySection(kind, start, stop, marked=False)]


def _kind_of(heading: str) -> str:
    return _KINDS.get(heading.lower().removesuffix("(optional)").strip(" :#"), "")


def of_kind(sections: Sequence[BodySection], kind: str) -> list[BodySection]:
    """The sections of one kind. Those with markers win over those with only a heading, as in Backlog.md."""
    found = [section for section in sections if section.kind == kind]
    return [section for section in found if section.marked] or found


def text_of(lines: Sequence[str], sections: Sequence[BodySection]) -> str:
    parts = (
        "\n".join(
            [line.rstrip() for line in lines[section.start : section.stop] if not line.startswith(OUR_MARK)]
        ).strip("\n")
        for section in sections
    )
    return "\n\n".join(filter(None, parts))


def checklist(lines: Sequence[str], sections: Sequence[BodySection], kind: str) -> list[tuple[int, re.Match[str]]]:
    """The checklist items of one kind of section, each with the index of its line."""
    items = []
    for section in of_kind(sections, kind):
        found = [
            (index, item)
            for index, line in unfenced(lines[section.start : section.stop], section.start)
            if (item := ITEM.match(line))
        ]
        # Without markers Backlog.md skips indented items, so skip them too to number the items as it does.
        items += [(index, item) for index, item in found if section.marked or not item[1]]
    return items


def beside_checklist(lines: Sequence[str], sections: Sequence[BodySection], kind: str) -> str:
    """Return the text under a checklist's heading that is not one of its items."""
    items = {index for index, _ in checklist(lines, sections, kind)}
    spans = (range(section.start, section.stop) for section in sections if section.kind == kind)
    rest = (lines[index].rstrip() for span in spans for index in span if index not in items)
    return "\n".join(line for line in rest if line and not (line.startswith(OUR_MARK) or _MARKER.fullmatch(line)))


def find_check(lines: Sequence[str], sections: Sequence[BodySection]) -> str:
    parts = [lines[section.start : section.stop] for section in sections]
    found = [check_lines(part) for part in parts if "`" in "".join(part)]
    commands = dict.fromkeys(command for checks in found for _, command in checks)
    return " && ".join(f"({command})" for command in commands) if len(commands) > 1 else "".join(commands)


def escaped(text: str, *, by_owner: bool = False) -> list[str]:
    """Escape text for a task file, so that it cannot open or close a section, or set a check unless `by_owner`."""
    text = without_controls(unpasted(text)).strip().replace("<!--", "&lt;!--")
    if not by_owner:
        text = commands_proposed(text)
    return [re.sub(r"^(\s*)##(?=\s|$)", r"\1###", line.rstrip()) for line in text.split("\n")]


def between_markers(text: str) -> list[str]:
    """The owner's text for a marked section, where headings and comments are safe, and only a marker is escaped."""
    text = without_controls(unpasted(text)).strip()
    return _MARKER.sub(lambda found: "&lt;" + found[0][1:], text).split("\n") if text else []


def marked_section(kind: str, lines: Sequence[str]) -> list[str]:
    gap = [""] if kind.startswith("SECTION:") else []
    return [f"## {HEADINGS[kind]}", *gap, f"<!-- {kind}:BEGIN -->", *lines, f"<!-- {kind}:END -->"]
