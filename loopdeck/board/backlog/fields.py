"""The YAML of front matter and config files, read one key at a time.

A whole-file parser loses a task to one unquoted colon in any key, turns the id `1.10` into a number, and cannot say
which lines an edit may touch. Here each top-level key is cut out first, and only the keys that are asked for are
parsed: plain values directly, the rest by PyYAML with every scalar a string.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from loopdeck.text_file import FileFault

MAX_VALUE_CHARS = 64 * 1024
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_KEY = re.compile(r"""(["']?)([^\W\d][\w .-]{0,80}?)\1\s*:""")
_COMMENT = re.compile(r"(?:^|\s)#.*")
# In a title a comment needs a space after the `#`, so that `Fix bug #12` stays whole.
_SPACED_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*|$)")
_AT_ITEM = re.compile(r"(?<=[\[,])\s?(@[\w./-]+)")
_NULLS = frozenset({"~", "null", "Null", "NULL"})
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}


@dataclass(slots=True)
class YamlField:
    key: str
    start: int
    """The index of the field's first line in the file."""
    head: str
    """The first line, up to and including the colon."""
    lines: list[str]
    """What follows the colon, then the lines that continue it."""

    @property
    def stop(self) -> int:
        """The index after the field's last line, not counting the blank lines and comments before the next key."""
        used = [index for index, line in enumerate(self.lines) if line.strip() and line.lstrip()[0] != "#"]
        return self.start + max(used, default=0) + 1

    def fault(self, message: str) -> FileFault:
        return FileFault(f"`{self.key}` {message}", self.start + 1)


class YamlFields:
    def __init__(self, lines: Sequence[str], offset: int = 0) -> None:
        self._fields: dict[str, list[YamlField]] = {}
        self.indent: int | None = None
        current: YamlField | None = None
        for index, line in enumerate(lines, offset):
            bare = line.lstrip()
            depth = len(line) - len(bare)
            if not bare or bare[0] in "#%" or line.rstrip() in ("---", "..."):
                if current:
                    current.lines.append(line if depth else "")
                continue
            if self.indent is None:
                self.indent = depth
            if current and (bare[0] in "-]}" or (depth > self.indent and not _is_stray(current, bare))):
                current.lines.append(line)
            elif found := _KEY.match(bare):
                key = found[2].lower().replace("-", "_").replace(" ", "_")
                current = YamlField(key, index, line[: depth + found.end()], [bare[found.end() :]])
                self._fields.setdefault(key, []).append(current)
            elif current and current.lines[0].lstrip()[:1] in ("[", "{"):
                current.lines.append(" " + line)
            else:
                raise FileFault(f"expected `key: value`, found {bare[:40]!r}.", index + 1)

    def all(self, key: str) -> list[YamlField]:
        return self._fields.get(key, [])

    def names(self) -> list[str]:
        return list(self._fields)

    def shown(self, key: str) -> str:
        """Return a value for people to read. Any shape is accepted, so an unknown key never costs the task."""
        try:
            return ", ".join(self.items(key))
        except FileFault:
            return " ".join(line.strip() for field in self.all(key) for line in field.lines).strip()

    def text(self, key: str) -> str:
        if key not in self._fields:
            return ""
        values = self._agreed(key, [(_scalar(field, field.lines),) for field in self.all(key)])
        return values[0] if values else ""

    def items(self, key: str) -> tuple[str, ...]:
        return self._agreed(key, [tuple(filter(None, _items(field))) for field in self.all(key)])

    def _agreed(self, key: str, values: list[tuple[str, ...]]) -> tuple[str, ...]:
        for field, value in zip(self.all(key), values, strict=True):
            if value != values[0]:
                raise field.fault(f"is also on line {self.all(key)[0].start + 1}, with another value. Keep one.")
        return values[0] if values else ()


def _is_stray(current: YamlField, bare: str) -> bool:
    """Whether an indented line is a key with a stray space before it, which could not continue the value above."""
    above = current.lines[0].strip()
    if not re.match(r"[A-Za-z_]+\s?:(\s|$)", bare):
        return False
    if not above:
        return current.key in ("labels", "dependencies", "assignee", "statuses") and len(current.lines) > 1
    return above[0] not in "|>#&" and (above[0] not in _CLOSERS or above[1:].endswith(_CLOSERS[above[0]]))


def _parse(field: YamlField, source: str) -> str | list[str]:
    """Parse one scalar or a flat list. Uses parser events, so that deep nesting is refused before it is built."""
    if len(source) > MAX_VALUE_CHARS:
        raise field.fault(f"is longer than the limit of {MAX_VALUE_CHARS // 1024} KB.")
    values: list[str] = []
    is_list = False
    for event in yaml.parse(source, Loader=_LOADER):
        if isinstance(event, yaml.ScalarEvent):
            values.append("" if not event.style and event.value in _NULLS else event.value.strip())
        elif isinstance(event, yaml.SequenceStartEvent) and not is_list:
            is_list = True
        elif isinstance(event, yaml.CollectionStartEvent | yaml.AliasEvent):
            raise field.fault("holds a nested list, a mapping or an alias. Write plain values, quoted if need be.")
    return values if is_list else "".join(values)


def _scalar(field: YamlField, lines: Sequence[str]) -> str:
    comment = _SPACED_COMMENT if field.key == "title" else _COMMENT
    plain = " ".join([(comment.sub("", line) if "#" in line else line).strip() for line in lines if line]).strip()
    if plain in _NULLS:
        return ""
    if not plain or plain[0] not in "\"'|>[{":
        if len(lines) > 1 and plain.startswith("- ") and not lines[0].strip():
            return _single(field, _items(field))
        return plain
    if len(lines) == 1 and plain[0] == plain[-1] == "'" and plain.count("'") == 2:
        return plain[1:-1].strip()
    closed = _CLOSERS.get(plain[0], "") in plain[1:]
    if field.key == "title" and plain[0] in "[{" and closed:
        return plain
    try:
        value = _parse(field, "\n".join(lines).lstrip())
    except yaml.YAMLError:
        # Accept text such as `"Quick" wins` as it is. A value that is wholly quoted is meant as YAML, so refuse that.
        if closed and plain[0] != plain[-1]:
            return plain
        raise field.fault("has a quote or bracket that is not closed, or a bad escape.") from None
    return value if isinstance(value, str) else _single(field, value)


def _single(field: YamlField, values: list[str]) -> str:
    if len(values) > 1:
        raise field.fault("takes one value, not a list.")
    return "".join(values)


def _items(field: YamlField) -> list[str]:
    lines = [line.strip() for line in field.lines]
    first = next((line for line in lines if line and line[0] != "#"), "")
    if first == "[]":
        return []
    if first.startswith("["):
        try:
            return list(_parse(field, _AT_ITEM.sub(r'"\1"', "\n ".join(lines))))
        except yaml.YAMLError:
            raise field.fault("is not a valid list. Close its brackets and quotes, as in [a, b].") from None
    if first.startswith("{"):
        raise field.fault("holds a mapping. Write a list, as in [a, b].")
    if not first.startswith("-"):
        value = _scalar(field, field.lines)
        return [value] if first[:1] in "\"'" else [part.strip() for part in value.split(",")]
    entries: list[list[str]] = []
    for line in lines:
        if line.startswith("-"):
            entries.append([line[1:]])
        elif entries and line and line[0] != "#":
            entries[-1].append("  " + line)
    return [_scalar(field, entry) for entry in entries]


def quoted(value: str) -> str:
    """The value as a YAML scalar, quoted if any reader could take it for something else."""
    plain = re.fullmatch(r"[^\W\d_][\w ./-]*(?<! )", value)
    if plain and value.lower() not in ("null", "true", "false", "yes", "no", "on", "off", "y", "n"):
        return value
    return "'" + value.replace("'", "''") + "'"
