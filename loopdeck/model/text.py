"""Keeps text from acting as anything else, and to a size."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each control character shown as an escape, so that it can neither hide nor drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def typeable(text: str) -> str:
    """The text as it may go into an input box: no colours, and no control character but the newline."""
    text = re.sub(r"\x1b\[[0-9;:]*m", "", re.sub(r"\r\n?", "\n", text))
    return printable(text.expandtabs(4)).strip()


def squashed(text: str) -> str:
    """Without white space, which wrapping adds and removes."""
    return "".join(text.split())


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def line(text: str, limit: int = 200) -> str:
    return clipped(" ".join(text.split()), limit)


def clip(text: str, limit: int = 3000) -> str:
    """Shorten in the middle: the start of an output says what ran, and the end what went wrong."""
    text = text.strip()
    if len(text) <= limit:
        return text
    return f"{text[: limit // 4]}\n[…]\n{text[-limit * 3 // 4 :]}"


def gist(text: str) -> str:
    """A program's message on one line, with its start and its end."""
    return line(clip(text, 1200), 1300)


def quoted(text: str) -> str:
    """As a Markdown quotation, at whose end a code block or a heading that it has begun ends too."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())
