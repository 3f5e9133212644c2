"""Finds the `Done when:` lines that give a task its check."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.text_file import unfenced

_CHECK = re.compile(
    r"(?:[-*+]\s+|\d+[.)]\s+)?(?:\[[ x]\]\s+)?(?:#\d+\s+)?[*_]{0,2}done\s+when[*_]{0,2}\s*:[*_]{0,2}\s*(`{1,4})(?!`)",
    re.I,
)
# "Done when: `parse()` returns None" is prose that happens to begin with code.
_AFTER_CHECK = re.compile(
    r"[\s.;!*_]*|\s*\([^`]*\)\.?|\s+(?:pass|succeeds|exits? (?:with )?(?:0|zero)|is green)[^`]*", re.I
)


def check_lines(lines: Sequence[str]) -> list[tuple[int, str]]:
    """The command of each `Done when:` line, with the index of that line."""
    checks = []
    for index, line in unfenced(lines):
        if "`" in line and (found := _CHECK.match(line := line.strip())):
            command, closed, rest = line[found.end() :].partition(found[1])
            if closed and command.strip() and _AFTER_CHECK.fullmatch(rest):
                checks.append((index, command.strip()))
    return checks
