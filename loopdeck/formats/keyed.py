"""The shape that a charter and LOOP.md share: a title, `key: value` lines that are not YAML, then sections."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from loopdeck.model.frozen import frozen
from loopdeck.text_file import FileFault, keyword, uncode, unfenced

_KEY = re.compile(r"([A-Za-z][A-Za-z0-9_-]*)\s*:(?!//)")
_PUBLISHED_KEY = re.compile(r"[a-z0-9-]+:")
_HEADING = re.compile(r"\s{0,3}##\s+(\S.*)")


@dataclass(slots=True)
class KeyedEntry:
    key: str
    line: int
    published: bool
    """Whether the key is spelled as the protocol demands: in lower case, at column 0."""
    first: str
    more: list[str] = field(default_factory=list)

    @property
    def value(self) -> str:
        return _joined([self.first, *self.more])

    @property
    def word(self) -> str:
        """The value of a key that takes one of a few words."""
        return keyword(uncode(self.value.partition(" #")[0].strip()).strip("\"'")).lower()

    @property
    def items(self) -> list[str]:
        """The value after the colon, then each indented `- ` line."""
        groups = [[self.first]]
        for line in self.more:
            if line.startswith(("- ", "* ")):
                groups.append([line[2:].strip()])
            else:
                groups[-1].append(line)
        return [text for group in groups if (text := _joined(group))]

    def fault(self, expected: str) -> FileFault:
        return FileFault(f"`{self.key}` is {self.value[:60]!r}, but must be {expected}.", self.line)


def _joined(lines: Sequence[str]) -> str:
    return " ".join([*(line.removesuffix("\\").rstrip() for line in lines[:-1]), lines[-1]]).strip()


@frozen
class KeyedSection:
    heading: str
    line: int
    lines: list[str]


@frozen
class KeyedFile:
    title: str
    entries: dict[str, KeyedEntry]
    repeats: list[KeyedEntry]
    """Later entries with a key that has already been seen. Only the first one counts."""
    parts: list[KeyedSection]

    def get(self, key: str) -> KeyedEntry:
        """An empty entry for a key that is absent."""
        return self.entries.get(key) or KeyedEntry(key, 0, True, "")

    def text(self, key: str) -> str:
        """The key's value; empty if the key is absent or its value is `none`."""
        return "" if self.get(key).word == "none" else uncode(self.get(key).value)

    def items(self, key: str) -> tuple[str, ...]:
        return tuple(uncode(item) for item in self.get(key).items if uncode(item).lower() != "none")

    def choice(self, key: str, options: Collection[str]) -> str:
        entry = self.get(key)
        if entry.word and entry.word not in options:
            raise entry.fault(f"one of: {', '.join(options)}")
        return entry.word

    def flag(self, key: str) -> bool:
        return self.choice(key, ("yes", "no", "true", "false", "on", "off")) in ("yes", "true", "on")

    def count(self, key: str, default: int, most: int) -> int:
        entry = self.get(key)
        if entry.word and not (entry.word.isdecimal() and len(entry.word) < 9 and 0 < int(entry.word) <= most):
            raise entry.fault(f"a whole number from 1 to {most}")
        return int(entry.word or default)

    def part(self, heading: str) -> KeyedSection | None:
        return next((part for part in self.parts if part.heading.lower().startswith(heading)), None)


def parse_keyed(lines: Sequence[str], known: Collection[str]) -> KeyedFile:
    """Parse the lines. Keys in `known` are accepted in capitals or after a stray space; other such lines are prose."""
    lines = textwrap.dedent("\n".join(line.rstrip() for line in lines)).split("\n")
    visible = list(unfenced(lines))
    headings = [(index, found[1]) for index, line in visible if (found := _HEADING.match(line))]
    stops = [*(index for index, _ in headings), len(lines)]
    parts = [
        KeyedSection(" ".join(heading.split()), index + 1, lines[index + 1 : stop])
        for (index, heading), stop in zip(headings, stops[1:], strict=True)
    ]
    entries: dict[str, KeyedEntry] = {}
    repeats: list[KeyedEntry] = []
    current: KeyedEntry | None = None
    for index, line in visible:
        if index >= stops[0]:
            break
        if not (bare := line.strip()):
            continue
        found = _KEY.match(bare)
        key = found[1].lower().replace("_", "-") if found else ""
        published = bool(_PUBLISHED_KEY.match(line))
        stray = len(line) - len(bare) < 2 and line[0] != "\t"
        if found and (published or (key in known and (stray or current is None))):
            current = KeyedEntry(key, index + 1, published, bare[found.end() :].strip())
            if entries.setdefault(key, current) is not current:
                repeats.append(current)
        elif current and (line[0].isspace() or (bare.startswith("- ") and not current.first)):
            current.more.append(bare)
        else:
            current = None
    title = next((line.strip() for line in lines if line.lstrip().startswith("# ")), "")
    return KeyedFile(" ".join(title.split()), entries, repeats, parts)
