"""An issue's body: its description, its task list of criteria, and its commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from loopdeck.board.done_when import check_lines
from loopdeck.forge.forge import unmarked
from loopdeck.formats.evidence import noted_commands
from loopdeck.model.frozen import frozen
from loopdeck.model.task import Criterion
from loopdeck.text_file import code, one_line, split_lines, unfenced, unpasted, without_controls

_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[([ xX])\]\s+(?:AC\d+[:.]?\s+)?(\S.*)")
_HEADING = re.compile(r"\s{0,3}#{1,6}\s.*|\*\*[^*]+\*\*:?")
_CRITERIA = re.compile(r"[#*\s]*acceptance criteria[\s:*#]*", re.IGNORECASE)
_UNSEEN = re.compile("[\U000e0000-\U000e01ef]")
"""A model reads these characters, and no screen shows them."""
_HIDDEN = re.compile(r"<!--.*?-->", re.DOTALL)


@frozen
class IssueBody:
    description: str
    criteria: tuple[Criterion, ...]
    checks: tuple[str, ...]

    @property
    def check(self) -> str:
        return " && ".join(f"({each})" for each in self.checks) if len(self.checks) > 1 else "".join(self.checks)

    @property
    def commands(self) -> tuple[str, ...]:
        """All that loopdeck would run."""
        return tuple(dict.fromkeys((*self.checks, *noted_commands(self.description))))


def plain(text: str) -> str:
    return without_controls(_UNSEEN.sub("", unpasted(unmarked(text))))


def _visible(lines: Sequence[str]) -> list[str]:
    """With comments blanked. A template's comments hold examples, which the forge does not show."""
    return _HIDDEN.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(map(unpasted, lines))).split("\n")


def _criteria(lines: Sequence[str]) -> tuple[int | None, dict[int, re.Match[str]]]:
    """The line of the criteria's heading, and the items under it. With no such heading, every item counts."""
    shown = list(unfenced(_visible(lines)))
    heading = next((index for index, line in shown if _CRITERIA.fullmatch(line)), None)
    if heading is not None:
        end = next((index for index, line in shown if index > heading and _HEADING.fullmatch(line)), len(lines))
        shown = [(index, line) for index, line in shown if heading < index < end]
    return heading, {index: item for index, line in shown if (item := _ITEM.match(line))}


def read_body(text: str) -> IssueBody:
    lines = split_lines(plain(text))
    heading, items = _criteria(lines)
    described = [line.rstrip() for index, line in enumerate(lines) if index not in items and index != heading]
    criteria = tuple(Criterion(item[2].strip(), item[1] != " ") for item in items.values())
    unnumbered = [items[index][2] if index in items else line for index, line in enumerate(_visible(lines))]
    checks = tuple(dict.fromkeys(command for _, command in check_lines(unnumbered)))
    return IssueBody("\n".join(described).strip("\n"), criteria, checks)


def write_body(description: str, criteria: Sequence[Criterion], check: str, safe: Callable[[str], str] = str) -> str:
    """`safe` is applied last, since `one_line` removes the invisible character that it adds."""
    description, check = safe(description), safe(check)
    items = [
        f"- [{'x' if item.checked else ' '}] AC{n} {safe(one_line(item.text))}" for n, item in enumerate(criteria, 1)
    ]
    parts = ["\n".join(["## Acceptance criteria", "", *items]) if items else ""]
    parts.insert(0, f"Done when: {code(check)}" if check else "")
    lines = [*split_lines(description), ""]
    # A code fence that the description leaves open would swallow what follows it.
    is_closed = any(index == len(lines) - 1 for index, _ in unfenced(lines))
    parts = [description, *parts] if is_closed else [*parts, "## Description" if items else "", description]
    return "\n\n".join(filter(None, (part.strip() for part in parts)))


def ticked(text: str, tick: Collection[str], untick: Collection[str]) -> str:
    """Criteria are found by their words, since the list may have changed. Nothing else in the text is touched."""
    lines = text.split("\n")
    for index, item in _criteria([line.removesuffix("\r") for line in lines])[1].items():
        words = without_controls(item[2]).strip()
        if words in tick or words in untick:
            lines[index] = re.sub(r"\[[ xX]\]", "[x]" if words in tick else "[ ]", lines[index], count=1)
    return "\n".join(lines)


def says_the_same(one: str, other: str) -> bool:
    """Ticks and white space do not count."""
    return len({tuple(re.sub(r"\[[xX]\]", "[ ]", plain(text)).split()) for text in (one, other)}) == 1
