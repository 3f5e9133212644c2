"""Merges the entries that two sides add at the same place of a list, where git sees only a conflict.

A list is a changelog, a file of names, patterns or requirements, or the bullets, table rows or index of a document. The
target's entries go first, and one that both sides add is kept once. Whatever needs a decision is left as a conflict:
code and prose, where two additions can clash in ways that no gate notices; lists whose order matters; two entries for
one thing; and two different version headings.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from loopdeck.model.frozen import frozen

_TEXT = r"\.(md|mdx|markdown|rst|txt|adoc)"
_LOG = r"(change[-_]?log|changes|news|history|release[-_]?notes|releases|whats[-_]?new)"
_CHANGELOG = re.compile(rf"(?i)(^|/){_LOG}(({_TEXT})?|/[^/]+{_TEXT})$")
_NAMES = re.compile(
    rf"(?i)(^|/)((authors|contributors|thanks|credits)({_TEXT})?|\.mailmap|\.\w*ignore|manifest\.in|\w*wordlist\.txt)$"
)
_REQUIREMENTS = re.compile(r"(^|/)([\w.-]*(requirements|constraints)[\w.-]*|requirements/[^/]+)\.(txt|in)$")
_RULES_BY_PATH = re.compile(r"(^|/)(\.gitattributes|CODEOWNERS)$")
_DOCUMENT = re.compile(rf"(?i){_TEXT}$")

_BULLET = re.compile(r"\s*[-*+•]\s+\S")
_NUMBERED = re.compile(r"\s*\d+[.)]\s")
_TABLE_ROW = re.compile(r"\s*\|([^|]*)\|")
_LINK_TARGET = re.compile(r"(\[[^\]]+\]|\.\. _[^:]+):\s")
_HASHES = re.compile(r"(#{1,6}|={1,6}) +\S")
_UNDERLINE = re.compile(r"([-=~^*+#\"'])\1{2,}\s*$")
_FENCE = re.compile(r"\s*(```|~~~)")
_INDEX = re.compile(r"\s*(\.\. (toctree|autosummary)::|(```|~~~)+\{toctree\})")
_CODE_FOLLOWS = re.compile(r"\s*\.\. (code|code-block|sourcecode)::|.*::\s*$")

Lines = Sequence[str]


class NeedsDecision(Exception):
    """The two sides cannot both be kept without understanding them."""


@dataclass(slots=True)
class _AddedSection:
    """Added lines under one added heading. The first section of an addition has no heading."""

    heading: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        """The heading's words in lower case, so that `## Unreleased` and `## [unreleased]` are the same."""
        return " ".join(re.findall(r"\w+", "".join(self.heading).lower()))

    @property
    def level(self) -> str:
        last = self.heading[-1]
        return last[0] if _UNDERLINE.match(last) else last.split()[0]


def may_hold_a_list(path: str) -> bool:
    return any(kind.search(path) for kind in (_CHANGELOG, _DOCUMENT)) or _is_line_list(path)


def _is_line_list(path: str) -> bool:
    return any(kind.search(path) for kind in (_NAMES, _REQUIREMENTS, _RULES_BY_PATH))


@frozen
class ListConflict:
    """One conflict in a file, with the lines that both sides have around it."""

    path: str
    above: Lines
    below: Lines

    def merge(self, base: Lines, ours: Lines, theirs: Lines) -> list[str]:
        """Our entries, then those of theirs that we lack. Raises `NeedsDecision`."""
        if base:
            return self._beside_an_edit(base, ours, theirs)
        merged, added = self._sections(ours), self._sections(theirs)
        self._check_headings(merged, added)
        for section in added:
            if same := next((each for each in merged if each.title == section.title), None):
                same.body = self._join(same.body, section.body)
            else:
                merged.append(section)
        for section, _ in pairwise(merged):
            if section.body and section.body[-1].strip():
                section.body.append(_blank_like(section.body[-1]))
        return [line for section in merged for line in (*section.heading, *section.body)]

    def _beside_an_edit(self, base: Lines, ours: Lines, theirs: Lines) -> list[str]:
        """Merge where one side changed some entries, and the other kept them and added new ones next to them."""
        for adder, editor in ((ours, theirs), (theirs, ours)):
            starts = [n for n in range(len(adder) - len(base) + 1) if adder[n : n + len(base)] == base]
            if len(starts) != 1:
                continue
            before, after = adder[: starts[0]], adder[starts[0] + len(base) :]
            # A changed heading may be a new release, and a new entry must not end up under that.
            if any(len(self._sections(lines)) > 1 or any(map(_UNDERLINE.match, lines)) for lines in (base, editor)):
                raise NeedsDecision
            # An edit that continues the entry above must not be separated from it by a new entry.
            for lines in (before, after, editor if before and not _indent(base[0]) else ()):
                self._check_starts_an_entry(lines)
            self._check_subjects([*before, *after], [*base, *editor])
            if {line for line in editor if line.strip()} & {*before, *after}:
                raise NeedsDecision
            return [*before, *editor, *after]
        raise NeedsDecision

    def _sections(self, lines: Lines) -> list[_AddedSection]:
        """Split added lines at their headings. Raises `NeedsDecision` unless they are entries of a list."""
        is_log = bool(_CHANGELOG.search(self.path))
        if any(map(_NUMBERED.match, lines)):
            raise NeedsDecision
        if not is_log:
            self._check_entries(lines)
            return [_AddedSection(body=list(lines))]
        sections, rest, fenced = [_AddedSection()], list(lines), False
        while rest:
            if size := 0 if fenced else _heading_size(rest):
                sections.append(_AddedSection(rest[:size]))
            else:
                fenced ^= bool(_FENCE.match(rest[0]))
                sections[-1].body.append(rest[0])
            del rest[: size or 1]
        if fenced or self._open_fence():
            raise NeedsDecision
        return sections

    def _check_entries(self, lines: Lines) -> None:
        written = [line for line in lines if line.strip()]
        if _is_line_list(self.path):
            # Negations and continued lines depend on their position, so they cannot be reordered.
            if any(line.startswith(("!", "exclude", "prune")) or line.rstrip().endswith("\\") for line in written):
                raise NeedsDecision
        elif written and not self._is_index(written[0]):
            depth = min(map(_indent, written))
            in_code = self._open_fence() or _CODE_FOLLOWS.match(self._parent(written[0]))
            outermost = [line for line in written if _indent(line) == depth]
            is_list = all(_BULLET.match(line) or _TABLE_ROW.match(line) for line in outermost)
            if in_code or not (is_list or _BULLET.match(self._parent(outermost[0]))):
                raise NeedsDecision
        elif any(_indent(line) != _indent(written[0]) or _FENCE.match(line) for line in written):
            raise NeedsDecision

    def _check_headings(self, ours: list[_AddedSection], theirs: list[_AddedSection]) -> None:
        titles = [[section.title for section in side] for side in (ours, theirs)]
        if any(len(set(each)) < len(each) for each in titles):
            raise NeedsDecision
        only_ours = [section for section in ours if section.title not in titles[1]]
        only_theirs = [section for section in theirs if section.title not in titles[0]]
        if only_ours and only_theirs:
            names_a_version = any(re.search(r"\d", section.title) for section in (*only_ours, *only_theirs))
            # If a list continues below, a second new heading would separate its entries from their own heading.
            splits_a_list = _BULLET.match(next((line for line in self.below if line.strip()), ""))
            if names_a_version or splits_a_list or ours[-1].level != only_theirs[0].level:
                raise NeedsDecision

    def _join(self, ours: list[str], theirs: list[str]) -> list[str]:
        (lead, first, trail), (_, second, their_trail) = _trimmed(ours), _trimmed(theirs)
        if not (first and second):
            return list(theirs if second else ours or theirs)
        # Put the more indented side first, since it continues the entry above and has to stay next to it.
        if _indent(second[0]) > _indent(first[0]):
            first, second = second, first
        self._check_starts_an_entry(second)
        known = self._entries(first, _indent(second[0]))
        new = [entry for entry in self._entries(second, _indent(second[0])) if _words(entry) not in map(_words, known)]
        self._check_subjects(first, [line for entry in new for line in entry])
        added = _trimmed([line for entry in new for line in entry])[1]
        gap = [_blank_like(first[-1])] if added and (lead or trail) and self._is_spaced(added[0]) else []
        return [*lead, *first, *gap, *added, *(trail or their_trail)]

    def _entries(self, lines: Lines, depth: int) -> list[list[str]]:
        entries: list[list[str]] = []
        one_a_line, fenced = _is_line_list(self.path) or self._is_index(lines[0]), False
        for above, line in pairwise(["", *lines]):
            marked = any(kind.match(line) for kind in (_BULLET, _TABLE_ROW, _LINK_TARGET))
            starts = line.strip() and _indent(line) <= depth and (one_a_line or marked or not above.strip())
            if not entries or (starts and not fenced and not _FENCE.match(line)):
                entries.append([])
            fenced ^= bool(_FENCE.match(line))
            entries[-1].append(line)
        return entries

    def _check_starts_an_entry(self, lines: Lines) -> None:
        first = next((line for line in lines if line.strip()), "")
        self._sections(lines)
        if _indent(first) and not (_BULLET.match(first) or self._is_index(first)):
            raise NeedsDecision

    def _check_subjects(self, ours: Lines, theirs: Lines) -> None:
        """Raise `NeedsDecision` if both sides add an entry about the same package, path, link or table row."""
        if set(map(self._subject, ours)) & set(map(self._subject, theirs)) - {""}:
            raise NeedsDecision

    def _subject(self, line: str) -> str:
        if _REQUIREMENTS.search(self.path):
            name = re.match(r"\w[\w.-]*|--[\w-]+", line)
            return re.sub(r"[-_.]+", "-", name[0].lower()) if name else ""
        if _RULES_BY_PATH.search(self.path):
            return line.split()[0] if line.strip() and not line.startswith("#") else ""
        found = _TABLE_ROW.match(line) or _LINK_TARGET.match(line)
        return found[1].strip().lower() if found else ""

    def _is_spaced(self, entry: str) -> bool:
        """Whether such entries have blank lines between them in this file."""
        if not _BULLET.match(entry):
            return not (self._is_index(entry) or self._subject(entry))
        lines = ["", "", *self.above, *self.below]
        bullets = [n for n, line in enumerate(lines) if _BULLET.match(line)]
        spaced = sum(not lines[n - 1].strip() and _is_in_a_list(lines[n - 2]) for n in bullets)
        return spaced > sum(_is_in_a_list(lines[n - 1]) for n in bullets)

    def _is_index(self, line: str) -> bool:
        """Whether the line is an entry of a Sphinx table of contents, and not one of its options."""
        return bool(_INDEX.match(self._open_fence() or self._parent(line))) and not line.lstrip().startswith(":")

    def _parent(self, line: str) -> str:
        return next((each for each in reversed(self.above) if each.strip() and _indent(each) < _indent(line)), "")

    def _open_fence(self) -> str:
        """The first line of the Markdown code block that the conflict is in."""
        fences = [line for line in self.above if _FENCE.match(line)] if not self.path.endswith(".rst") else []
        return fences[-1] if len(fences) % 2 else ""


def _heading_size(lines: Lines) -> int:
    """How many of the first lines are a heading."""
    if _HASHES.match(lines[0]):
        return 1
    over, title, under = [*lines[:3], "", ""][:3]
    if _UNDERLINE.match(over) and title.strip() and _UNDERLINE.match(under):
        return 3
    return 2 if over.strip() and not _BULLET.match(over) and _UNDERLINE.match(title) else 0


def _trimmed(lines: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The blank lines at the start, the rest, and the blank lines at the end."""
    written = [n for n, line in enumerate(lines) if line.strip()]
    start, end = (written[0], written[-1] + 1) if written else (0, 0)
    return lines[:start], lines[start:end], lines[end:]


def _is_in_a_list(line: str) -> bool:
    return bool(_BULLET.match(line) or _indent(line))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 0


def _words(entry: Lines) -> list[str]:
    return "".join(entry).split()


def _blank_like(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n"
