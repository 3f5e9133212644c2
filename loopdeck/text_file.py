"""Reads text files with any byte-order mark and line endings, and edits them without changing either."""

from __future__ import annotations

import codecs
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

MAX_BYTES = 1024 * 1024
_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_LINE_END = re.compile(r"\r\n|\n|\r")
_PASTED = re.compile(r"\x1b\[[0-9;]*m|[\u200b\u2060\ufeff]")
_FENCE = re.compile(r"\s*(?:(`{3,})[^`]*|(~{3,}).*)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


class FileFault(Exception):
    """A mistake in a file. The caller that knows the file's name turns it into a `Refusal` or a `Problem`."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.message, self.line = message, line

    def refusal(self, path: Path | str) -> Refusal:
        return Refusal(f"{path}:{self.line}: {self.message}" if self.line else f"{path}: {self.message}")


@frozen
class TextFile:
    data: bytes
    mark: bytes
    encoding: str
    text: str

    @classmethod
    def decode(cls, data: bytes) -> TextFile:
        mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
        body = data[len(mark) :]
        try:
            text = body.decode(encoding)
        except UnicodeDecodeError as error:
            raise FileFault(
                "this is not UTF-8. Save the file as UTF-8.", body.count(b"\n", 0, error.start) + 1
            ) from None
        if "\0" in text:
            raise FileFault("it holds NUL bytes, so it is not text. Save the file as UTF-8.")
        return cls(data, mark, encoding, text)

    @classmethod
    def read(cls, path: Path | str, limit: int = MAX_BYTES) -> TextFile:
        try:
            # Refuse anything but a regular file, since opening a pipe would block for ever.
            if not stat.S_ISREG((found := os.stat(path)).st_mode):
                raise FileFault("it is not a regular file.")
            with open(path, "rb", buffering=0) as file:
                data = file.read(limit + 1 if found.st_size > limit else -1)
        except OSError as error:
            raise FileFault(f"it cannot be read: {error.strerror}.") from None
        if len(data) > limit:
            raise FileFault(f"it is larger than the limit of {limit // 1024:,} KB. Move long logs to another file.")
        return cls.decode(data)

    def lines(self) -> list[str]:
        return split_lines(unpasted(self.text))

    def splice(self, start: int, stop: int, new: Sequence[str]) -> TextFile:
        """Replace lines. Every other line keeps its own ending, and the new ones take their neighbour's."""
        lines, ends = split_lines(self.text), [*_LINE_END.findall(self.text), ""]
        usual = next((end for end in reversed(ends[: start + 1]) if end), "\n")
        lines[start:stop] = new
        ends[start:stop] = [usual] * len(new)
        ends = [end or usual for end in ends[:-1]] + [""]
        text = "".join(line + end for line, end in zip(lines, ends, strict=True))
        return TextFile(self.mark + text.encode(self.encoding), self.mark, self.encoding, text)


def read_document(path: Path) -> TextFile:
    try:
        return TextFile.read(path)
    except FileFault as fault:
        raise fault.refusal(path) from None


def unpasted(text: str) -> str:
    """Remove the invisible characters that pasting adds: colour codes, zero-width marks and no-break spaces."""
    if text.isascii() and "\x1b" not in text:
        return text  # Nearly every task file is so, and a large board has thousands.
    return _PASTED.sub("", text).replace("\xa0", " ")


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, leaves form feeds and Unicode separators inside their line."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


def unfenced(lines: Iterable[str], start: int = 0) -> Iterator[tuple[int, str]]:
    """The lines outside code fences, each with its index."""
    fence = ""
    for index, line in enumerate(lines, start):
        found = _FENCE.fullmatch(line) if "```" in line or "~~~" in line else None
        if fence:
            if found and line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif found:
            fence = found[1] or found[2]
        else:
            yield index, line


def without_controls(text: str) -> str:
    """Without the characters that a terminal or a parser would act on. Newlines and tabs stay."""
    return _CONTROLS.sub(" ", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 0) -> str:
    line = " ".join(without_controls(unpasted(text)).split())
    return line[: limit - 1].rstrip() + "…" if limit and len(line) > limit else line


def keyword(text: str) -> str:
    """Normalise a keyword that was typed full-width, with doubled spaces, or with a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")


def code(text: str) -> str:
    """A Markdown code span that holds `text`, whatever backticks it has."""
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def uncode(text: str) -> str:
    """The inside of `text` when all of it is one code span."""
    ticks = "`" * (len(text) - len(text.lstrip("`")))
    inside = text[len(ticks) : -len(ticks)]
    return inside.strip() if ticks and inside and text.endswith(ticks) and ticks not in inside else text


def file_name(text: str) -> str:
    """The path whose bytes are `text` in UTF-8, even if the locale cannot encode those characters."""
    return os.fsdecode(text.encode(errors="surrogateescape"))
